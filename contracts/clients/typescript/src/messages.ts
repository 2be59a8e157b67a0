/**
 * The client's names for the gateway's messages, derived from the generated schemas.ts.
 * Amounts are decimal strings: never convert them to floats for arithmetic.
 */

import type * as schemas from "./schemas.js";

export type { Accept, BetSummary, Cashout } from "./schemas.js";

/** A reply without its routing fields, which the client does not read. */
type Payload<Reply> = Omit<Reply, "type" | "correlation_id" | "account_id">;

export type Leg = schemas.LegNow;

/** The value of all the remaining stake, or the reason for none. With neither, it is loading. */
export type Indicative = schemas.Indicative & Required<Pick<schemas.Indicative, "delay_seconds">>;

/** Cash out `cashout_stake` when it is worth `at_least` or more, and `at_most` or less. */
export type OrderStep = Omit<schemas.StepSummary, "paid" | "at_least"> & { at_least?: string };

export interface OrderTerms extends Omit<schemas.OrderBody, "steps"> {
  steps: OrderStep[];
}

export type Order = schemas.OrderSummary;

export type OrderResult = Payload<schemas.OrderResult>;

export interface BetSnapshot extends schemas.BetSnapshot {
  indicative: Indicative;
}

export interface QuoteOffered extends Payload<schemas.QuoteOffered> {
  legs: Leg[];
}

export type CashoutResult = Payload<schemas.CashoutResult>;

type FrameFields = Omit<CashoutResult, "status"> &
  Omit<schemas.CashoutPending, "type"> &
  Pick<schemas.CashoutReversed, "cashout_id"> &
  Pick<BetSnapshot, "outcome" | "indicative" | "legs"> &
  Pick<OrderResult, "order">;

/** A WebSocket message: an event, a price update or a signal. Its fields depend on its type. */
export interface Frame extends Partial<FrameFields> {
  type: string;
}

/** An HTTP response. Status 0 means that none came: a timeout or a broken connection. */
export interface Answer {
  status: number;
  /** Empty unless the body was a JSON object. */
  body: Record<string, unknown>;
  retryAfterMs?: number;
}
