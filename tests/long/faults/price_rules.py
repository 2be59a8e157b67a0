"""The checker's rules for amounts and reversals."""

from datetime import datetime

from tests.long.faults.history import INTAKE_LIMIT_SECONDS, key_of
from tests.support import oracle

BRAND = "brand:faults"
"""The group whose margin keeps changing. Only the bets in it have their offers priced again."""
DEFAULT_MARGIN = "0.05"
DEDUCTION = {"at": "2020-01-01T00:00:00Z", "fraction": "0.15"}
"""Every market has it, and it applies to a bet that gives an earlier `placed_at`."""
PROBABILITIES = {"win": "0.40", "half_win": "0.10", "refund": "0.15", "half_lose": "0.05"}
"""Those of the selection `handicap`, which has no odds."""


def an_offer_follows_the_formula_and_the_policy_in_force(bet):
    registration = bet.request_behind(("registration", "")) or {}
    offers = (
        [q for q in bet.quotes if "amount" in q] if BRAND in registration.get("groups", ()) else []
    )
    for offer in offers:
        legs = [_as_vector(leg, "placed_at" in registration) for leg in offer["legs"]]
        case = registration | {"legs": legs, "cashout_stake": offer["cashout_stake"]}
        margins = _possible_margins(bet.policies, datetime.fromisoformat(offer["issued_at"]))
        if offer["amount"] not in (due := [oracle.amount(case | {"margin": m}) for m in margins]):
            yield f"{offer['correlation_id']} offers {offer['amount']}, not one of {due}"


def a_reversal_voids_earlier_prices(bet):
    offered_at = {quote.get("offer_token"): quote.get("bet_version") for quote in bet.quotes}
    reversed_at, delayed = 0, False
    for event in (event for event in bet.events if event["type"].startswith("cashout.")):
        at, asked = f"version {event['bet_version']}", bet.request_behind(key_of(event))
        if event["type"] == "cashout.reversed":
            reversed_at = event["bet_version"]
            if delayed:
                yield f"{at} leaves a cashout in its delay"
        elif "cashout" in event and asked and offered_at.get(asked["offer_token"], 0) < reversed_at:
            yield f"{at} pays an offer from before the reversal of version {reversed_at}"
        delayed = event["type"] == "cashout.pending"


RULES = [an_offer_follows_the_formula_and_the_policy_in_force, a_reversal_voids_earlier_prices]


def _as_vector(leg, is_deducted):
    now = {"probabilities": PROBABILITIES}
    if "current_odds" in leg:  # Any number of selections may win, so the overround is unmeasured.
        now = {"now": leg["current_odds"], "others": [], "winners": 0}
    place = {"place": _as_vector(leg["place"], is_deducted)} if "place" in leg else {}
    return leg | now | place | {"deductions": [DEDUCTION["fraction"]] if is_deducted else []}


def _possible_margins(policies, issued_at):
    """The last that Kafka had for longer than the intake limit, and any sent since."""
    at, margins = issued_at.timestamp(), [DEFAULT_MARGIN]
    for policy in (policy for policy in policies if policy.sent_at <= at):
        must_be_known = policy.acknowledged_at + INTAKE_LIMIT_SECONDS < at
        margins = [*([] if must_be_known else margins), policy.margin or DEFAULT_MARGIN]
    return set(margins)
