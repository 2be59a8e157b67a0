/** Which stage a bet's cashout is at, and what the customer is told there. */

import {
  type BetSnapshot,
  isFinal,
  type Leg,
  type Offer,
  type Operation,
  type Quote,
} from "@cashout/client";
import { compare, money } from "./money.js";
import { explain, type Refusal } from "./reasons.js";

export type Stage =
  | { name: "idle" | "calculating" }
  | { name: "offered" | "expired" | "outdated"; offer: Offer }
  | { name: "refused"; refusal: Refusal }
  | { name: "confirming" | "checking" | "unknown" | "finished"; operation: Operation };

export interface Message {
  look: "offer" | "notice" | "notice good" | "notice wait" | "notice bad";
  title: string;
  detail: string;
}

export type Asked = Quote | "calculating" | undefined;

export function stageOf(
  bet: BetSnapshot,
  operation: Operation | undefined,
  asked: Asked,
  remainingMs: number,
): Stage {
  if (operation) {
    const { phase } = operation;
    if (isFinal(operation)) return { name: "finished", operation };
    return { name: phase === "checking" || phase === "unknown" ? phase : "confirming", operation };
  }
  if (asked === undefined) return { name: "idle" };
  if (asked === "calculating") return { name: asked };
  if (!asked.ok) return { name: "refused", refusal: asked };
  const { offer } = asked;
  if (bet.bet_version > offer.bet_version) return { name: "outdated", offer };
  return { name: remainingMs > 0 ? "offered" : "expired", offer };
}

/** Why no offer can be asked for just now, if that is so. */
export function obstacleOf(bet: BetSnapshot): Refusal | undefined {
  if (bet.state === "cashed_out") return { reason: "already_cashed_out" };
  if (bet.state === "settled") return { reason: "bet_settled" };
  if (bet.pending) return { reason: "lock_conflict" };
  return bet.indicative.reason ? bet.indicative : undefined;
}

const LASTING = ["already_cashed_out", "bet_settled", "not_eligible", "bet_lost", "bet_decided"];

export function isLasting(obstacle: Refusal | undefined): boolean {
  return LASTING.includes(obstacle?.cause ?? obstacle?.reason ?? "");
}

/** What has happened to each leg since an offer was made on it. */
export function movesSince(offer: Offer, legs: readonly Leg[]): string[] {
  return offer.legs.flatMap(({ market_id, selection_id, current_odds: before }) => {
    const now = legs.find((leg) => leg.market_id === market_id);
    const name = `${selection_id} (${market_id})`;
    if (!before || !now) return [];
    if (now.result) return [`${name} has been decided`];
    if (!now.current_odds) return [`${name} has no odds now`];
    if (compare(before, now.current_odds) === 0) return [];
    return [`${name} moved from ${before} to ${now.current_odds}`];
  });
}

function outcomeOf({ phase, offer, result, reason }: Operation): Message {
  const shown = (amount: string) => money(amount, offer.currency);
  if (phase === "committed" && result?.cashout) {
    const { amount, cashout_stake } = result.cashout;
    const moved = compare(amount, offer.amount) ? ` The offer was ${shown(offer.amount)}.` : "";
    const detail = `For ${shown(cashout_stake)} of your stake.${moved}`;
    return { look: "notice good", title: `Cashed out ${shown(amount)}`, detail };
  }
  if (phase === "committed") return { look: "notice good", title: "Cashed out", detail: "" };
  const why = explain({ reason: result?.reason ?? reason, cause: result?.cause });
  const price = result?.current_amount ? ` It fell to ${shown(result.current_amount)}.` : "";
  return { look: "notice bad", title: "Not cashed out", detail: why + price };
}

function progressOf(stage: "confirming" | "checking" | "unknown", operation: Operation): Message {
  const amount = money(operation.offer.amount, operation.offer.currency);
  if (stage === "confirming") {
    const detail = operation.offer.delay_seconds
      ? "This bet is in play, so there is a short delay."
      : "We are waiting for the result.";
    return { look: "notice wait", title: `Confirming ${amount}`, detail };
  }
  const next = stage === "checking" ? "We are checking." : "We could not get an answer.";
  const detail = `Your ${amount} cashout may have gone through. ${next} It cannot be paid twice.`;
  return { look: "notice wait", title: "Outcome not known yet", detail };
}

export function messageOf(stage: Stage, policy: string): Message | undefined {
  switch (stage.name) {
    case "idle":
      return undefined;
    case "calculating":
      return {
        look: "notice",
        title: "Calculating your offer",
        detail: "You will be asked to confirm it.",
      };
    case "offered": {
      const { amount, cashout_stake, currency } = stage.offer;
      const detail = `For ${money(cashout_stake, currency)} of your stake. ${policy}`;
      return { look: "offer", title: `Offer: ${money(amount, currency)}`, detail };
    }
    case "expired":
      return { look: "notice wait", title: "Offer expired", detail: "Get a new quote to go on." };
    case "outdated":
      return { look: "notice wait", title: "Offer ended", detail: "This bet has changed since." };
    case "refused":
      return { look: "notice bad", title: "No offer", detail: explain(stage.refusal) };
    case "finished":
      return outcomeOf(stage.operation);
    default:
      return progressOf(stage.name, stage.operation);
  }
}
