/** Pure decisions. contracts/vectors/client-decisions.json holds every client to the same ones. */

import type { Answer, CashoutResult, Frame } from "./messages.js";

/** POST the command, GET its operation, or GET its bet. */
export type Step = "send" | "ask" | "check";

export type Action =
  "committed" | "rejected" | "failed" | "poll" | "wait" | "retry" | "check" | "send";

export interface RetryPolicy {
  /** Answers that settle nothing, before the outcome is called unknown. */
  attempts: number;
  baseMs: number;
  capMs: number;
  /** A longer Retry-After is not waited out: the outcome is called unknown at once. */
  maxRetryAfterMs: number;
}

export const DEFAULT_RETRY: RetryPolicy = {
  attempts: 8,
  baseMs: 500,
  capMs: 8000,
  maxRetryAfterMs: 60_000,
};

const TURNED_AWAY = [400, 401, 403, 404, 413];

/** The engine's word on this key, if the answer carries it. */
export function resultOf({ status, body }: Answer, key: string): CashoutResult | undefined {
  if (![200, 202, 409].includes(status)) return undefined;
  const result = (status === 409 ? body.result : body) as CashoutResult | undefined;
  return result?.idempotency_key === key ? result : undefined;
}

/** `sentBefore`: an earlier send of this key may have arrived. */
export function decide(step: Step, answer: Answer, key: string, sentBefore: boolean): Action {
  const { status, body } = answer;
  if (step === "check") {
    if (status !== 200 || typeof body.bet_version !== "number") return "retry";
    const pending = body.pending as { idempotency_key?: string } | undefined;
    return pending?.idempotency_key === key ? "poll" : "send";
  }
  const result = resultOf(answer, key);
  if (result?.status === "committed" || result?.status === "rejected") return result.status;
  if (result?.status === "pending") return result.due_at ? "poll" : "wait";
  if (step === "ask") {
    return status === 404 && body.reason === "operation_not_found" ? "check" : "retry";
  }
  // The key belongs to other terms, so no send of these terms can have run.
  if (status === 422 && body.reason === "idempotency_key_reused") return "failed";
  // Without a reason it may be a proxy's page, and a refusal speaks only of the send it answers.
  const turnedAway = TURNED_AWAY.includes(status) && typeof body.reason === "string";
  return turnedAway && !sentBefore ? "failed" : "retry";
}

/** Half of the doubling wait is fixed and half is random, on top of what the server asked for. */
export function backoffMs(
  policy: RetryPolicy,
  failures: number,
  random: number,
  retryAfterMs = 0,
): number {
  const ceiling = Math.min(policy.capMs, policy.baseMs * 2 ** (failures - 1));
  return retryAfterMs + (ceiling * (1 + random)) / 2;
}

export function decidePush(known: number | undefined, frame: Frame): "drop" | "apply" | "snapshot" {
  if (typeof frame.bet_id !== "string" || typeof frame.bet_version !== "number") return "drop";
  const indicative = frame.type === "bet.indicative";
  if (!(indicative ? frame.indicative : frame.bet)) return "drop";
  if (known === undefined) return "snapshot";
  const expected = indicative ? known : known + 1;
  if (frame.bet_version < expected) return "drop";
  return frame.bet_version === expected ? "apply" : "snapshot";
}

/** A slow snapshot can be overtaken by the stream or by a later snapshot. */
export function decideSnapshot(known: number | undefined, version: number): "drop" | "apply" {
  return known !== undefined && version < known ? "drop" : "apply";
}
