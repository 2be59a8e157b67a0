from dataclasses import replace
from decimal import Decimal

import pytest

from cashout_commit.rules.triggers import BestTerms, max_threshold_ppb, triggers
from cashout_contracts.orders import OrderState
from cashout_contracts.policies import Overround
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Book, Selection
from cashout_domain.orders import Order, Step
from cashout_pricing.terms import Terms

ORDER = Order("b", "o", OrderState.WORKING, "c", "t")
MET_AT_EVENS = max_threshold_ppb(
    Selection(Decimal(2)), Book.FAIR, BestTerms(Terms().margin, Overround.REMOVE)
)


def test_a_single_is_out_of_reach_a_cent_short():
    bet = Bet("b", "a", "EUR", 2, 1000, (Leg("m", "s", Decimal(4)),))
    [trigger] = triggers(bet, [replace(ORDER, steps=(Step(1000, 1901),))])
    assert trigger.chance_ppb > MET_AT_EVENS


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
