import type {
  Accept,
  BetSnapshot,
  CashoutResult,
  Order,
  OrderTerms,
  QuoteOffered,
} from "./messages.js";

/** A cashout request. It is saved before it is sent, so that every resend is identical. */
export interface Command {
  key: string;
  offer: QuoteOffered;
  accept: Accept;
  minAmount?: string;
}

/**
 * - `confirming`: on its way, or the engine has not answered yet.
 * - `delayed`: accepted, and in the in-play delay.
 * - `checking`: an answer was lost, and the client is finding out what happened.
 * - `unknown`: the retries ran out. It may have been paid. The key is kept.
 * - `committed`, `rejected`: the engine's final answer.
 * - `failed`: it was not sent, or was refused before the engine started it. Nothing was paid.
 */
export type Phase =
  "confirming" | "delayed" | "checking" | "unknown" | "committed" | "rejected" | "failed";

export interface Operation extends Command {
  phase: Phase;
  /** The engine's latest answer. */
  result?: CashoutResult;
  /** Why the cashout is `rejected` or `failed`. */
  reason?: string;
}

export function isFinal({ phase }: Operation): boolean {
  return phase === "committed" || phase === "rejected" || phase === "failed";
}

/** A request to place or cancel an order. It is saved before it is sent. */
export interface OrderCommand {
  /** The key under which the request is saved. */
  key: string;
  action: "place" | "cancel";
  betId: string;
  orderId: string;
  terms?: OrderTerms;
}

/**
 * - `pending_new`, `pending_cancel`: there is no answer yet.
 * - `unknown`: the retries ran out. It may have been applied. The command is kept.
 * - `applied`, `rejected`: the engine's answer.
 * - `failed`: it never reached the engine.
 */
export type OrderPhase =
  "pending_new" | "pending_cancel" | "unknown" | "applied" | "rejected" | "failed";

export interface OrderRequest extends OrderCommand {
  phase: OrderPhase;
  /** The order when the engine answered. It may have filled before a cancel applied. */
  order?: Order;
  reason?: string;
  cause?: string;
}

export function isAnswered({ phase }: OrderRequest): boolean {
  return phase === "applied" || phase === "rejected" || phase === "failed";
}

/** `live` means that the socket is subscribed, and the bets have been read since it connected. */
export type Connection = "stopped" | "connecting" | "live" | "reconnecting" | "unauthorized";

/**
 * The client's state. It is immutable: each change makes a new one, and what did not change keeps
 * its identity.
 */
export interface State {
  /** The account's bets by id, newest first. */
  bets: ReadonlyMap<string, BetSnapshot>;
  /** Each bet's cashout, by bet id. A final one stays until it is dismissed or another starts. */
  operations: ReadonlyMap<string, Operation>;
  /** Requests by order id. Each stays until its bet shows the outcome, or it is dismissed. */
  orderRequests: ReadonlyMap<string, OrderRequest>;
  connection: Connection;
  /** When every bet was last read from the server, on the client's clock. */
  lastReconciledAt?: number;
}

export class Store {
  state: State = {
    bets: new Map(),
    operations: new Map(),
    orderRequests: new Map(),
    connection: "stopped",
  };
  private readonly listeners = new Set<(state: State) => void>();

  constructor(private readonly onError: (error: unknown) => void) {}

  subscribe(listener: (state: State) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  update(change: Partial<State>): void {
    this.state = { ...this.state, ...change };
    for (const listener of [...this.listeners]) {
      try {
        listener(this.state);
      } catch (error) {
        // An error in a listener must not interrupt a cashout.
        this.onError(error);
      }
    }
  }
}
