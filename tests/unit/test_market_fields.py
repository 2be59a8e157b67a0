"""Deductions, events and inactive selections are stored alike in whatever order updates come."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import reduce
from itertools import permutations

import pytest

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import validate
from cashout_contracts.topics import Topic
from cashout_domain.markets import Position
from cashout_quote.intake.jumps import JumpGuard
from cashout_quote.intake.markets import apply_update
from tests.support import messages

START = datetime(2026, 1, 1, tzinfo=UTC)
LATER = START + timedelta(hours=1)
GUARD = JumpGuard(10, timedelta(seconds=10))


def update(number, home=None, **fields):
    fields = {"sequence": number, "as_of": START + timedelta(seconds=number)} | fields
    selections = [{"selection_id": "home", "odds": "2.00"} | (home or {})]
    return validate(Topic.MARKETS, messages.market("m", selections=selections, **fields))


def stored(*updates):
    return reduce(lambda market, u: apply_update(market, u, GUARD, LATER, LATER), updates, None)


def in_every_order(*updates):
    return [stored(*order) for order in permutations(updates)]


def deducting(number, *fractions):
    return update(number, deductions=[{"at": START, "fraction": each} for each in fractions])


def test_an_update_that_leaves_out_the_deductions_or_the_event_keeps_them():
    updates = deducting(1, "0.1"), deducting(2, "0.1", "0.2"), update(3, event_id="e"), update(4)
    for market in in_every_order(*updates):
        assert [str(each.fraction) for each in market.deductions] == ["0.1", "0.2"]
        assert market.event_id == "e"


def test_an_empty_list_clears_the_deductions():
    assert {m.deductions for m in in_every_order(deducting(1, "0.1"), deducting(2))} == {None}


def test_a_selection_that_was_briefly_inactive_is_active_and_remembered():
    start = Position(1, START + timedelta(seconds=1))
    for market in in_every_order(update(1), update(2, {"active": False}), update(3)):
        assert not market.is_inactive("home")
        assert market.is_inactive("home", since=start)


@pytest.mark.parametrize("position", [{}, {"sequence": 0, "as_of": LATER}], ids=["tie", "later"])
def test_an_inactive_selection_wins_a_tie_and_needs_no_higher_sequence(position):
    for market in in_every_order(update(5), update(5, {"active": False}, **position)):
        assert market.is_inactive("home")


def test_a_change_of_the_refund_alone_is_stored():
    updates = [update(n, {"probabilities": {"win": "0.4", "refund": f"0.{n}"}}) for n in (1, 2)]
    assert stored(*updates).selections["home"].refund == Decimal("0.2")


def test_the_jump_guard_sees_a_half_win():
    chances = {"win": "0.01"}, {"win": "0.01", "half_win": "0.9"}
    market = stored(*(update(n, {"probabilities": each}) for n, each in enumerate(chances)))
    assert market.selections["home"].held_until > LATER


def test_probabilities_that_add_up_to_more_than_one_are_refused():
    with pytest.raises(InvalidMessageError, match="probabilities: add up to more than 1"):
        update(1, {"probabilities": {"win": "0.5", "refund": "0.500001"}})
