import type { Accept, BetSnapshot, CashoutResult, QuoteOffered } from "./messages.js";

/** A cashout as it is saved before it is sent. Every resend is made from this. */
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
 * - `unknown`: the retry budget is spent. It may have been paid. The key is kept.
 * - `committed`, `rejected`: the engine's final answer.
 * - `failed`: it never became an operation, so nothing was paid.
 */
export type Phase =
  "confirming" | "delayed" | "checking" | "unknown" | "committed" | "rejected" | "failed";

export interface Operation extends Command {
  phase: Phase;
  /** The engine's latest answer. */
  result?: CashoutResult;
  /** Why it is `rejected` or `failed`. */
  reason?: string;
}

export function isFinal({ phase }: Operation): boolean {
  return phase === "committed" || phase === "rejected" || phase === "failed";
}

/** `live` means subscribed, with a snapshot taken since. */
export type Connection = "stopped" | "connecting" | "live" | "reconnecting" | "unauthorized";

/** Immutable: each change makes a new one, and what did not change keeps its identity. */
export interface State {
  /** By bet id, newest first. */
  bets: ReadonlyMap<string, BetSnapshot>;
  /** By bet id. A final one stays until it is dismissed or the next one begins. */
  operations: ReadonlyMap<string, Operation>;
  connection: Connection;
  /** When every bet was last read from the server, on the client's clock. */
  lastReconciledAt?: number;
}

export class Store {
  state: State = { bets: new Map(), operations: new Map(), connection: "stopped" };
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
        // A fault in a view must not strand a payment.
        this.onError(error);
      }
    }
  }
}
