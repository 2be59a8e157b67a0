/** Offers and attempts as one list, in plain words. */

import type { schemas } from "@cashout/client";
import { compare, money } from "../money.js";
import { explain, type Rejection } from "../reasons.js";

export interface Entry {
  at: string;
  title: string;
  details: string[];
  ids: string;
  pricing?: schemas.Evidence;
  legs?: schemas.QuotedLeg[];
}

const KINDS = new Map([
  ["cashout", "Cashout"],
  ["place", "Auto cashout"],
  ["step", "Step of an auto cashout"],
  ["cancel", "Cancel of an auto cashout"],
]);
const STATUSES = new Map([
  ["committed", "paid"],
  ["applied", "accepted"],
  ["rejected", "refused"],
  ["invalid", "refused"],
  ["pending", "not decided yet"],
]);
const WALLET_ANSWERS = new Map([
  ["confirmed", "The wallet has confirmed it."],
  ["refused", "The wallet refused it. It is still owed."],
  ["pending", "The wallet has answered that it is pending."],
]);

const lines = (...given: (string | false | undefined)[]) => given.filter(Boolean) as string[];

const why = (rejection: Rejection) =>
  rejection.reason && `${explain(rejection)} (${rejection.cause ?? rejection.reason})`;

function decided(decision: schemas.Attempt): string[] {
  const { reversal, no_pricing } = decision;
  const { at_most, current_amount } = decision.pricing ?? {};
  const hasRecovered = at_most && current_amount && compare(current_amount, at_most) > 0;
  return lines(
    hasRecovered
      ? `The price had recovered above the stop-loss. (${decision.reason})`
      : why(decision),
    reversal && `Reversed by ${reversal.actor ?? "the sportsbook"}. ${reversal.note ?? ""}`,
    no_pricing === "earlier_release" && "An earlier release decided it, and kept no prices.",
  );
}

export function offerEntry(offer: schemas.LoggedOffer): Entry {
  const { at, amount, cashout_stake = "0", currency = "", legs } = offer;
  const title = amount
    ? `Offered ${money(amount, currency)} for ${money(cashout_stake, currency)} of stake`
    : "No offer";
  const ids = `Bet ${offer.bet_id}, correlation id ${offer.correlation_id}`;
  return { at, title, details: lines(why(offer)), ids, legs };
}

export function attemptEntry(attempt: schemas.Attempt): Entry {
  const { at, bet_id, cashout, pricing, status, transfer } = attempt;
  const paid = status === "committed" && cashout && `: ${money(cashout.amount, cashout.currency)}`;
  const kind = KINDS.get(attempt.kind) ?? "Unreadable request";
  const what = attempt.replayed ? "Repeat of a request that was" : kind;
  const wallet = transfer && (WALLET_ANSWERS.get(transfer) ?? "The wallet has not answered yet.");
  return {
    at,
    title: `${what} ${STATUSES.get(status) ?? status}${paid || ""}`,
    details: [...decided(attempt), ...lines(wallet)],
    ids: `Bet ${bet_id}, key ${attempt.key ?? "none"}, correlation id ${attempt.correlation_id}`,
    pricing,
  };
}
