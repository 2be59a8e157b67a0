"""Judging a step's amount, and what stops do to orders, as docs/trading.md describes them."""

from fractions import Fraction
from itertools import pairwise

from tests.model.prices import NoOfferError, priced_legs
from tests.model.records import seconds


def check_step(order, paid):
    """A step pays the price of the moment, so its amount shows whether that price met it."""
    step = order["steps"][int(paid["idempotency_key"].rpartition("/")[2]) - 1]
    amount = Fraction(paid["cashout"]["amount"])
    if not Fraction(step.get("at_least", 0)) <= amount <= Fraction(step.get("at_most", amount)):
        raise NoOfferError(f"its step is {step}")


def check_not_stopped(model, bet, placed_at, paid_at):
    """No stop with `cancel_orders` may have stood since the order was placed, even briefly."""
    for hold in model.controls.stops_of_orders(_covering(model, bet, paid_at, set.intersection)):
        if placed_at + 0.001 < hold.ends_at and hold.record.in_force_at < paid_at:
            raise NoOfferError("a stop had cancelled its order")


def wrong_cancels(model, commands, events):
    """Yield a line for each order that was cancelled for a stop, and should not have been."""
    slips = [body for _, body in commands if body["type"] == "bet.register"]
    for before, event in pairwise(events):
        order, at = event.get("order", {}), seconds(event["occurred_at"])
        if (order.get("state"), order.get("cause")) != ("canceled", "disabled"):
            continue
        covering = [each for bet in slips for each in _covering(model, bet, at, set.union)]
        what = f"version {event['bet_version']} cancels {order['order_id']}"
        if not any(hold.record.at <= at for hold in model.controls.stops_of_orders(covering)):
            yield f"{what}, but no stop asked for that"
        accepted = before.get("order", {})
        is_new = (accepted.get("order_id"), accepted.get("state")) == (order["order_id"], "working")
        if is_new and before["occurred_at"] == event["occurred_at"]:
            yield f"{what}, which had to be refused"


def _covering(model, bet, at, combine):
    """`combine` picks a market's groups, from those of each version that the engine may hold."""
    found = [("all", "all"), ("account", bet["account_id"]), ("bet", bet["bet_id"])]
    groups = set(bet.get("groups", ()))
    legs = [leg for leg in priced_legs(bet) if leg]
    legs += [part for leg in legs for part in model.markets.parts(leg["market_id"], at, at)]
    for market_id in (leg["market_id"] for leg in legs):
        found.append(("market", market_id))
        if states := model.markets.states(market_id, at, at):
            groups |= combine(*(set(state.groups) for state in states))
    return found + [("group", group) for group in groups]
