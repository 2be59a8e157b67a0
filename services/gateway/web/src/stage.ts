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
import { explain, type Rejection } from "./reasons.js";

export type Stage =
  | { name: "idle" | "calculating" }
  | { name: "offered" | "expired" | "outdated"; offer: Offer }
  | { name: "refused"; rejection: Rejection }
  | { name: "confirming" | "checking" | "unknown" | "finished"; operation: Operation };

export interface Message {
  className: "offer" | "notice" | "notice good" | "notice wait" | "notice bad";
  title: string;
  detail: string;
}

export type QuoteState = Quote | "calculating" | undefined;

function wasReversed({ result }: Operation, bet: BetSnapshot): boolean {
  const paid = result?.status === "committed" && result.cashout;
  return Boolean(paid && bet.changes?.some((change) => change.cashout_id === paid.cashout_id));
}

export function isOpen({ state }: BetSnapshot): boolean {
  return state === "open" || state === "partially_cashed_out";
}

export function stageOf(
  bet: BetSnapshot,
  operation: Operation | undefined,
  quote: QuoteState,
  remainingMs: number,
): Stage {
  if (operation && !wasReversed(operation, bet)) {
    const { phase } = operation;
    if (isFinal(operation)) return { name: "finished", operation };
    return { name: phase === "checking" || phase === "unknown" ? phase : "confirming", operation };
  }
  if (quote === undefined) return { name: "idle" };
  if (quote === "calculating") return { name: quote };
  if (!quote.ok) return { name: "refused", rejection: quote };
  const { offer } = quote;
  if (bet.bet_version > offer.bet_version) return { name: "outdated", offer };
  return { name: remainingMs > 0 ? "offered" : "expired", offer };
}

/** These causes are about the whole stake, so a part of it may still get an offer. */
const ABOUT_THE_STAKE = ["above_maximum", "stake_out_of_range"];
/** These causes are temporary. */
const PAUSES = ["disabled", "market_suspended", "market_unknown", "price_missing", "price_stale"];

/** Why the bet, or a part of its stake, cannot be quoted now. Undefined if it can. */
export function unavailableReason(bet: BetSnapshot, isPart = false): Rejection | undefined {
  if (bet.state === "cashed_out") return { reason: "already_cashed_out" };
  if (bet.state === "settled") return { reason: "bet_settled" };
  if (bet.pending) return { reason: "lock_conflict" };
  if (isPart && ABOUT_THE_STAKE.includes(bet.indicative.cause ?? "")) return undefined;
  return bet.indicative.reason ? bet.indicative : undefined;
}

const PERMANENT_CODES = [
  "already_cashed_out",
  "bet_settled",
  "not_eligible",
  "bet_lost",
  "bet_decided",
];

export function isPermanent(unavailable: Rejection | undefined): boolean {
  return PERMANENT_CODES.includes(unavailable?.cause ?? unavailable?.reason ?? "");
}

/** What has happened to each leg since an offer was made on it. */
export function oddsChangesSince(offer: Offer, legs: readonly Leg[]): string[] {
  return offer.legs.flatMap(({ market_id, current_odds: before }) => {
    const now = legs.find((leg) => leg.market_id === market_id);
    if (!before || !now) return [];
    const name = `${now.name ?? now.selection_id} (${now.market_name ?? market_id})`;
    if (now.result) return [`${name} has been decided`];
    if (!now.current_odds) return [`${name} has no odds now`];
    if (compare(before, now.current_odds) === 0) return [];
    return [`${name} moved from ${before} to ${now.current_odds}`];
  });
}

/** Once the bet has a value again, a pause is told in the past tense, and not as a warning. */
function refusal(title: string, rejection: Rejection, bet: BetSnapshot): Message {
  if (PAUSES.includes(rejection.cause ?? "") && bet.indicative.amount) {
    return { className: "notice", title, detail: "Cashout was paused at that moment. Try again." };
  }
  return { className: "notice bad", title, detail: explain(rejection) };
}

function outcomeOf({ phase, offer, result, reason }: Operation, bet: BetSnapshot): Message {
  const format = (amount: string) => money(amount, offer.currency);
  if (phase === "committed" && result?.cashout) {
    const { amount, cashout_stake } = result.cashout;
    const moved = compare(amount, offer.amount) ? ` The offer was ${format(offer.amount)}.` : "";
    const detail = `For ${format(cashout_stake)} of your stake.${moved}`;
    return { className: "notice good", title: `Cashed out ${format(amount)}`, detail };
  }
  if (phase === "committed") return { className: "notice good", title: "Cashed out", detail: "" };
  const message = refusal(
    "Not cashed out",
    { reason: result?.reason ?? reason, cause: result?.cause },
    bet,
  );
  const price = result?.current_amount ? ` It fell to ${format(result.current_amount)}.` : "";
  return { ...message, detail: message.detail + price };
}

function progressOf(stage: "confirming" | "checking" | "unknown", operation: Operation): Message {
  const amount = money(operation.offer.amount, operation.offer.currency);
  if (stage === "confirming") {
    const detail = operation.offer.delay_seconds
      ? "This bet is in play, so there is a short delay."
      : "We are waiting for the result.";
    return { className: "notice wait", title: `Confirming ${amount}`, detail };
  }
  const next = stage === "checking" ? "We are checking." : "We could not get an answer.";
  const detail = `Your ${amount} cashout may have gone through. ${next} It cannot be paid twice.`;
  return { className: "notice wait", title: "Outcome not known yet", detail };
}

export function messageOf(stage: Stage, bet: BetSnapshot, policy: string): Message | undefined {
  switch (stage.name) {
    case "idle":
      return undefined;
    case "calculating":
      return {
        className: "notice",
        title: "Calculating your offer",
        detail: "You will be asked to confirm it.",
      };
    case "offered": {
      const { amount, cashout_stake, currency } = stage.offer;
      const detail = `For ${money(cashout_stake, currency)} of your stake. ${policy}`;
      return { className: "offer", title: `Offer: ${money(amount, currency)}`, detail };
    }
    case "expired":
      return {
        className: "notice wait",
        title: "Offer expired",
        detail: "Get a new quote to go on.",
      };
    case "outdated":
      return {
        className: "notice wait",
        title: "Offer ended",
        detail: "This bet has changed since.",
      };
    case "refused":
      return refusal("No offer", stage.rejection, bet);
    case "finished":
      return outcomeOf(stage.operation, bet);
    default:
      return progressOf(stage.name, stage.operation);
  }
}
