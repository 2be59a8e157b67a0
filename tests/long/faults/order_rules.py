"""The checker's rules for standing orders. The states are those of docs/trading.md."""

from decimal import Decimal
from itertools import pairwise

from tests.long.faults.history import is_conflict, is_final, key_of
from tests.model.records import grouped

_ONWARD = {"partially_filled", "filled", "cancel_requested", "canceled", "expired"}
_TRANSITIONS = {
    None: {"working", "canceled", "rejected", "expired"},
    "working": _ONWARD,
    "partially_filled": _ONWARD,
    "cancel_requested": {"filled", "canceled"},
}
_MAY_START_A_STEP = ("working", "partially_filled")


def steps_fill_once_in_order_and_at_their_amount(bet):
    for order_id, events in _by_order(bet).items():
        placed = bet.request_behind(("order.place", order_id))
        steps, sold, paid = placed["steps"] if placed else [], 0, []
        for event in events:
            at = f"version {event['bet_version']}"
            if event["type"] == "cashout.committed":
                stake, amount = (Decimal(event["cashout"][n]) for n in ("cashout_stake", "amount"))
                if len(paid) >= len(steps):
                    yield f"{at} fills a step that {order_id} does not have left"
                    return
                step = steps[len(paid)]
                least, most = Decimal(step.get("at_least", 0)), Decimal(step.get("at_most", amount))
                if stake != Decimal(step["cashout_stake"]) or not least <= amount <= most:
                    yield f"{at} pays {amount} for {stake}, and the next step is {step}"
                sold, paid = sold + stake, [*paid, amount]
            elif order := event.get("order"):
                fills = [Decimal(step["paid"]) for step in order["steps"] if "paid" in step]
                shown = (Decimal(order["filled_stake"]), Decimal(order["paid"]), fills)
                if shown != (sold, sum(paid), paid):
                    yield f"{at} shows {order}, and the fills are {paid} for {sold}"
                if order["state"] not in _states_that_fit(len(paid), len(steps)):
                    yield f"{at} is {order['state']} with {len(paid)} of {len(steps)} steps filled"


def orders_follow_the_listed_transitions(bet):
    for order_id, events in _by_order(bet).items():
        state, in_delay = None, False
        for event in events:
            at, kind = f"version {event['bet_version']}", event["type"]
            if kind == "order.changed":
                before, state = state, event["order"]["state"]
                if state not in _TRANSITIONS.get(before, ()):
                    yield f"{at} takes {order_id} from {before} to {state}"
                if in_delay != (state == "cancel_requested"):
                    yield f"{at} is {state} with {'a' if in_delay else 'no'} step in its delay"
            elif in_delay and kind != "cashout.pending":
                in_delay = False
            elif in_delay or kind == "cashout.rejected" or state not in _MAY_START_A_STEP:
                yield f"{at} is a {kind} out of turn, and {order_id} is {state}"
            else:
                in_delay = kind == "cashout.pending"
        for event, after in pairwise([*events, {"type": None}]):
            if event["type"] == "cashout.committed" and after["type"] != "order.changed":
                yield f"{order_id} does not show the fill of version {event['bet_version']}"
        if in_delay or (state in _TRANSITIONS and _must_have_ended(bet, order_id)):
            yield f"{order_id} is left {state}{', with a step in its delay' * in_delay}"


def order_answers_agree_with_events(bet):
    shown = grouped((e["order"] for e in bet.events if "order" in e), lambda o: o["order_id"])
    for answer in (a for a in bet.results if key_of(a)[0] in ("order.place", "order.cancel")):
        if answer["status"] == "invalid" or is_conflict(answer) or not is_final(answer):
            continue
        order = answer.get("order")
        if order not in shown.get(answer["order_id"], ()):
            yield f"{answer} shows an order that no event does"
        elif answer["command"] == "order.cancel" and order["state"] in _MAY_START_A_STEP:
            yield f"{answer['correlation_id']} cancelled an order that stays {order['state']}"
        elif answer["status"] == "rejected" and order["state"] != "rejected":
            yield f"{answer['correlation_id']} was rejected, and its order is {order['state']}"
    for order_id, orders in shown.items():
        first = "order.cancel" if orders[0]["state"] == "canceled" else "order.place"
        if (first, order_id) not in bet.finals:
            yield f"{order_id} began as {orders[0]['state']} with no answered {first}"
        # The engine gives a reason when it cancels an order by itself.
        asked = [o for o in orders if o["state"].startswith("cancel") and "reason" not in o]
        if asked and ("order.cancel", order_id) not in bet.finals:
            yield f"{order_id} is {asked[0]['state']}, and nobody cancelled it"


RULES = [
    steps_fill_once_in_order_and_at_their_amount,
    orders_follow_the_listed_transitions,
    order_answers_agree_with_events,
]


def _by_order(bet):
    """Each order's own events and those of its steps."""
    found = grouped(bet.events, lambda event: event.get("order", event).get("order_id"))
    found.pop(None, None)
    return found


def _states_that_fit(filled, steps):
    if not filled:
        return ("working", "cancel_requested", "canceled", "rejected", "expired")
    return ("filled",) if filled == steps else _ONWARD - {"filled"}


def _must_have_ended(bet, order_id):
    is_over = bet.events[-1]["bet"]["state"] in ("settled", "cashed_out")
    return is_over or ("order.cancel", order_id) in bet.finals
