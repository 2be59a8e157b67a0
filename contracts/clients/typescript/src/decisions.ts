/** The client's decisions, with no I/O. contracts/vectors has the test cases for every client. */

import type { Answer, BetSnapshot, CashoutResult, Frame, OrderResult } from "./messages.js";

/** The next request. `send` POSTs the cashout, `ask` GETs its status and `check` GETs the bet. */
export type Step = "send" | "ask" | "check";

export type Action =
  "committed" | "rejected" | "failed" | "poll" | "wait" | "retry" | "check" | "send";

export interface RetryPolicy {
  /** How many requests may end without a result before the outcome is `unknown`. */
  attempts: number;
  baseMs: number;
  capMs: number;
  /** If Retry-After is longer than this, the outcome is `unknown` at once. */
  maxRetryAfterMs: number;
}

export const DEFAULT_RETRY: RetryPolicy = {
  attempts: 8,
  baseMs: 500,
  capMs: 8000,
  maxRetryAfterMs: 60_000,
};

/**
 * Whether the gateway rejected the only request that was sent. An error without a `reason` may
 * come from a proxy, and an earlier request may have arrived.
 */
function neverReachedEngine({ status, body }: Answer, sentBefore: boolean): boolean {
  const rejected = [400, 401, 403, 404, 413].includes(status) && typeof body.reason === "string";
  return rejected && !sentBefore;
}

function resultBody({ status, body }: Answer): unknown {
  if (status === 409) return body.result;
  return status === 200 || status === 202 ? body : undefined;
}

/** Returns the engine's result for this idempotency key, if the response has one. */
export function resultOf(answer: Answer, key: string): CashoutResult | undefined {
  const result = resultBody(answer) as CashoutResult | undefined;
  return result?.idempotency_key === key ? result : undefined;
}

/**
 * Decides what follows a response about a cashout. `sentBefore` is true if an earlier request
 * with this key may have arrived.
 */
export function decide(step: Step, answer: Answer, key: string, sentBefore: boolean): Action {
  const { status, body } = answer;
  if (step === "check") {
    if (status !== 200 || typeof body.bet_version !== "number") return "retry";
    const pending = body.pending as BetSnapshot["pending"];
    return pending?.idempotency_key === key && !pending.order_id ? "poll" : "send";
  }
  const result = resultOf(answer, key);
  if (result?.status === "committed" || result?.status === "rejected") return result.status;
  if (result?.status === "pending") return result.due_at ? "poll" : "wait";
  if (step === "ask") {
    return status === 404 && body.reason === "operation_not_found" ? "check" : "retry";
  }
  // The key was used for a different request, so this request can never have been applied.
  if (status === 422 && body.reason === "idempotency_key_reused") return "failed";
  return neverReachedEngine(answer, sentBefore) ? "failed" : "retry";
}

export function orderResultOf(answer: Answer, orderId: string): OrderResult | undefined {
  const result = resultBody(answer) as OrderResult | undefined;
  return result?.order_id === orderId ? result : undefined;
}

/** Decides what follows a response to a placement or a cancel. `retry` resends the request. */
export function decideOrder(
  answer: Answer,
  orderId: string,
  sentBefore: boolean,
): "applied" | "rejected" | "failed" | "retry" {
  const result = orderResultOf(answer, orderId);
  if (result?.status === "rejected") return "rejected";
  if (result?.status === "applied" && result.order) return "applied";
  return neverReachedEngine(answer, sentBefore) ? "failed" : "retry";
}

/** Whether an order in this state proves that the placement or the cancel was processed. */
export function endsRequest(action: "place" | "cancel", state: string): boolean {
  return action === "place" || (state !== "working" && state !== "partially_filled");
}

/** Exponential backoff with equal jitter, added to the server's Retry-After. */
export function backoffMs(
  policy: RetryPolicy,
  failures: number,
  random: number,
  retryAfterMs = 0,
): number {
  const ceiling = Math.min(policy.capMs, policy.baseMs * 2 ** (failures - 1));
  return retryAfterMs + (ceiling * (1 + random)) / 2;
}

export function isTransfer({ type }: Frame): boolean {
  return String(type).startsWith("transfer.");
}

export function decidePush(known: number | undefined, frame: Frame): "drop" | "apply" | "snapshot" {
  if (typeof frame.bet_id !== "string" || typeof frame.bet_version !== "number") return "drop";
  // A transfer has the version of the event that it pays, which may be old.
  if (isTransfer(frame)) return "snapshot";
  const indicative = frame.type === "bet.indicative";
  if (!(indicative ? frame.indicative : frame.bet)) return "drop";
  if (known === undefined) return "snapshot";
  const expected = indicative ? known : known + 1;
  if (frame.bet_version < expected) return "drop";
  return frame.bet_version === expected ? "apply" : "snapshot";
}

/** Drops a snapshot that is older than the version that the client already has. */
export function decideSnapshot(known: number | undefined, version: number): "drop" | "apply" {
  return known !== undefined && version < known ? "drop" : "apply";
}
