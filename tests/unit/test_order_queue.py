"""Neither one account nor one market keeps the others' orders waiting."""

from itertools import islice

import pytest

from cashout_commit.orders.queue import BetQueue
from cashout_commit.rules.triggers import Trigger

MANY = 10_000


def trigger(bet_id, account_id, market_id="hot"):
    return Trigger(str(bet_id), market_id, "home", 0, "{}", str(account_id), 1)


def queued(*triggers):
    queue = BetQueue()
    for each in triggers:
        queue.add(each, each.market_id, at_any_price=False)
    return queue


def taken(queue, count, may_be_met=lambda _: True):
    return [each.bet_id for each in islice(queue.take(may_be_met), count)]


@pytest.mark.parametrize(
    ("crowd", "market_id"),
    [
        pytest.param(lambda n: trigger(n, "whale"), "hot", id="one account on the same market"),
        pytest.param(lambda n: trigger(n, "whale", f"m{n}"), "m1", id="one account on many"),
        pytest.param(lambda n: trigger(n, n), "other", id="many accounts on another market"),
    ],
)
def test_a_late_bet_overtakes_a_crowd(crowd, market_id):
    queue = queued(*map(crowd, range(MANY)), trigger("late", "other", market_id))
    assert "late" in taken(queue, 101)


def test_a_crowds_last_bet_is_reached_though_others_keep_coming():
    queue, seen = queued(*(trigger(n, "whale") for n in range(10))), set()
    for n in range(1000):
        queue.add(trigger(f"new {n}", n, f"m{n}"), f"m{n}", at_any_price=False)
        seen.update(taken(queue, 1))
    assert "9" in seen


def test_a_fallen_price_rules_a_bet_out_only_if_nothing_else_found_it():
    queue = queued(*(trigger(n, n) for n in range(3)), trigger(0, 0), trigger(1, 1, "other"))
    queue.add(trigger(2, 2), "controls", at_any_price=True)
    assert taken(queue, 9, lambda _: False) == ["1", "2"]
