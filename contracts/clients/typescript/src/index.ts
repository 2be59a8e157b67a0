export { CashoutClient, type Offer, type Options, type Quote } from "./client.js";
export type { RetryPolicy } from "./decisions.js";
export type * from "./messages.js";
export { accountOf, type Clock, type Log, type Socket } from "./platform.js";
/** Every generated type, including those of the staff's routes. */
export type * as schemas from "./schemas.js";
export {
  type Connection,
  isAnswered,
  isFinal,
  type Operation,
  type OrderPhase,
  type OrderRequest,
  type Phase,
  type State,
} from "./state.js";
export { type KeyValueStorage, memoryStorage, webStorage } from "./storage.js";
