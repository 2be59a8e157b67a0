import json
from dataclasses import replace
from decimal import Decimal

import pytest

from cashout_commit.rules.triggers import Ceiling, max_threshold_ppb, share_paid_ppb, triggers
from cashout_contracts.orders import OrderState
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Result
from cashout_domain.orders import Order, Step
from cashout_pricing.terms import Terms

ORDER = Order("b", "o", OrderState.WORKING, "c", "t")
EVENS, PAID_PPB = Ceiling(500_000_000, is_open=True), share_paid_ppb(Terms().margin)
MET_AT_EVENS = max_threshold_ppb([EVENS], PAID_PPB)


def test_a_single_is_out_of_reach_a_cent_short():
    bet = Bet("b", "a", "EUR", 2, 1000, (Leg("m", "s", Decimal(4)),))
    [trigger] = triggers(bet, [replace(ORDER, steps=(Step(1000, 1901),))])
    assert trigger.chance_ppb > MET_AT_EVENS


@pytest.mark.parametrize(("is_unmeasured", "worth_minor"), [(False, 950), (True, 857)])
def test_a_treble_is_out_of_reach_a_cent_short(is_unmeasured, worth_minor):
    bet = Bet("b", "a", "EUR", 2, 1000, tuple(Leg(m, "s", Decimal(2)) for m in "xyz"))
    met = max_threshold_ppb([EVENS._replace(is_unmeasured=is_unmeasured)] * 3, PAID_PPB)
    just, short = (
        triggers(bet, [replace(ORDER, steps=(Step(1000, worth_minor + more),))]) for more in (0, 1)
    )
    assert json.loads(just[0].other_legs) == {"y": "s", "z": "s"}
    assert just[0].chance_ppb <= met < short[0].chance_ppb


def test_a_leg_with_its_own_result_is_not_priced_from_its_market():
    legs = Leg("open", "s", Decimal(2)), Leg("won", "s", Decimal(2), Result(won=True))
    bet = Bet("b", "a", "EUR", 2, 1000, legs)
    assert triggers(bet, [replace(ORDER, steps=(Step(1000, 1900),))])[0].other_legs == "{}"


def test_a_free_bet_needs_its_stake_on_top_of_the_amount():
    bet = Bet("b", "a", "EUR", 2, 1000, (Leg("m", "s", Decimal(4)),), free_bet=True)
    [trigger] = triggers(bet, [replace(ORDER, steps=(Step(1000, 901),))])
    assert trigger.chance_ppb > MET_AT_EVENS


def test_a_place_on_its_own_legs_market_shares_a_trigger_that_every_price_meets():
    leg = Leg("m", "wins", Decimal(9), place=Leg("m", "places", Decimal(3)))
    bet = Bet("b", "a", "EUR", 2, 1000, (leg,), each_way=True)
    [trigger] = triggers(bet, [replace(ORDER, steps=(Step(1000, 5500),))])
    assert trigger.chance_ppb == 0


def test_an_unlisted_transition_is_refused_by_name():
    with pytest.raises(ValueError, match="cannot go from filled to canceled"):
        replace(ORDER, state=OrderState.FILLED).move_to(OrderState.CANCELED)
