/** The text that a customer sees for each reason and cause. See docs/reasons.md. */

const EXPLANATIONS = new Map(
  Object.entries({
    invalid_message: "We could not read the request. Reload the page and try again.",
    bet_not_found: "We cannot find this bet on your account.",
    idempotency_key_reused: "This request clashed with an earlier one. Check the figures above.",
    too_many_attempts: "There have been too many requests for this bet. Contact us for help.",
    token_invalid: "We could not verify that offer. Ask for a new one.",
    already_cashed_out: "This bet is already cashed out in full.",
    bet_settled: "This bet has been settled.",
    lock_conflict: "Another cashout of this bet is being confirmed. Wait for it to finish.",
    bet_changed: "This bet changed after the offer was made. Ask for a new one.",
    quote_expired: "The offer ran out before it reached us. Ask for a new one.",
    offer_unavailable: "There is no offer for this bet right now.",
    price_changed: "The price fell before we could confirm.",
    order_conflict: "This order clashed with an earlier one. Set it up again.",
    too_many_orders: "This bet has too many auto cashouts. Cancel one first.",
    dependency_failed: "We are having technical trouble. Try again in a moment.",

    disabled: "Cashout is switched off for this bet at the moment.",
    not_eligible: "This kind of bet cannot be cashed out.",
    bet_lost: "This bet can no longer win.",
    bet_decided: "Every result is in, and this bet is waiting to be settled.",
    related_legs: "Selections on the same event cannot be cashed out together.",
    market_unknown: "We have no odds yet for one of your selections.",
    market_suspended: "Betting has been suspended on one of your selections.",
    market_closed: "Betting has closed on one of your selections, and its result is not in yet.",
    price_missing: "One of your selections has no odds right now.",
    price_stale: "We are waiting for up-to-date odds.",
    stake_out_of_range: "That part of your stake cannot be cashed out. Choose another amount.",
    below_minimum: "The amount is below the smallest that we can pay.",
    above_maximum: "The amount is above the most that we can pay at once. Try part of your stake.",
    above_best_return: "That is more than this bet can return.",

    unauthorized: "You are signed out. Sign in again to continue.",
    rate_limited: "There were too many requests at once. Try again in a moment.",
    no_answer: "We could not reach the server. Check your connection and try again.",
    storage_failed: "This browser would not save the request, so it was not sent.",
    overloaded: "We are very busy. Try again in a moment.",
  }),
);

export interface Rejection {
  reason?: string;
  cause?: string;
}

/** Later releases may add codes, so one that is not known here still gets a sentence. */
export function explain({ reason = "", cause = "" }: Rejection): string {
  return (
    EXPLANATIONS.get(cause) ?? EXPLANATIONS.get(reason) ?? "Cashout is not available right now."
  );
}
