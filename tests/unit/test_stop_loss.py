"""A stop-loss: what is accepted, when it fills, and that its triggers never miss it."""

import json
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cashout_commit.rules.triggers import (
    ceiling_of,
    max_threshold_ppb,
    min_threshold_ppb,
    share_paid_ppb,
    triggers,
)
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.orders import OrderState
from cashout_contracts.parsing import parse
from cashout_contracts.policies import Overround
from cashout_contracts.topics import Topic
from cashout_domain.events import stored_json
from cashout_domain.markets import Void
from cashout_domain.orders import Order, Step
from cashout_domain.policies import Policy
from cashout_pricing.grace import grace_end
from cashout_pricing.policies import terms_for
from cashout_pricing.price import Price, price
from cashout_pricing.terms import Terms
from tests.support import messages
from tests.support.any_bet import ANY_BET
from tests.support.checks import expect
from tests.support.messages import order
from tests.support.pricing import bet_and_snapshot, from_vector
from tests.support.rules import Rules


@pytest.mark.parametrize(
    ("step", "field"),
    [
        (("5", "8.01", "8"), "steps.1.at_most"),
        (("5", None, "0"), "steps.1.at_most"),
        (("5", "0", None), "steps.1.at_least"),
        (("5", None, None), "steps.1.at_least"),
    ],
)
def test_a_step_that_no_amount_could_meet_is_refused_by_name(step, field):
    placed = order(messages.bet(), ("5", "8", "8"), step)
    with pytest.raises(InvalidMessageError) as refused:
        parse(Topic.COMMANDS, json.dumps(placed).encode())
    assert refused.value.field == field


class Match(Rules):
    """One bet, of which 5.00 fetches 19.00 ÷ the odds."""

    def __init__(self, **market_fields):
        super().__init__()
        self._market_fields = market_fields
        self.bet = messages.bet("m")
        self.show("m", "2.00", **market_fields)
        self.ask(self.bet)

    def move(self, odds):
        """Return all that has been paid since the start."""
        self.wait(2)
        self.show("m", odds, **self._market_fields)
        self.run([])
        return [event["cashout"]["amount"] for event in self.events if "cashout" in event]


def test_it_fills_only_between_its_two_amounts():
    match = Match()
    match.ask(order(match.bet, ("5.00", "3.80", "4.75")))
    assert match.move("3.99") == match.move("5.01") == []
    assert match.move("5.00") == ["3.80"]


@pytest.mark.parametrize("floor", [None, 0])
def test_with_no_floor_it_takes_any_amount(floor):
    match = Match()
    [step] = match.ask(order(match.bet, ("5.00", floor, "4.75")))["order"]["steps"]
    assert step == {"cashout_stake": "5.00", "at_least": "0.01", "at_most": "4.75"}
    assert match.move("1000") == ["0.01"]


def test_a_ladder_of_both_kinds_fills_in_order_beside_another_order():
    match = Match()
    match.ask(order(match.bet, ("2.00", "5.00"), ("2.00", None, "1.90")))
    match.ask(order(match.bet, ("5.00", None, "4.75")))
    assert match.move("4.00") == ["4.75"]
    assert match.move("1.50") == ["4.75", "5.06"]
    assert match.move("4.00") == ["4.75", "5.06", "1.90"]


@pytest.mark.parametrize("odds_after_delay", ["3.99", "5.01"])
def test_a_price_that_leaves_its_range_in_the_delay_pays_nothing_until_it_is_back(odds_after_delay):
    match = Match(delay_seconds=1)
    match.ask(order(match.bet, ("5.00", "3.80", "4.75")))
    assert match.move("4.00") == match.move(odds_after_delay) == []
    expect(match.events[-1], type="cashout.rejected", reason="price_changed")
    assert match.move("4.00") == []
    assert match.move("4.75") == ["4.00"]


def test_its_amount_is_part_of_the_order_and_must_fit_the_currency():
    match = Match()
    expect(match.ask(order(match.bet, ("5", None, "4.755"))), field="steps.0.at_most")
    match.ask(placed := order(match.bet, ("5", "1", "4")))
    for step, reason in [
        (("5.0", "1.0", "4.00"), None),
        (("5", "1", "3"), "order_conflict"),
        (("5", "1"), "order_conflict"),
    ]:
        expect(match.ask(order(match.bet, step, order_id=placed["order_id"])), reason=reason)


def test_nothing_that_is_stored_for_another_step_mentions_it():
    match = Match(delay_seconds=1)
    match.ask(order(match.bet, ("5.00", "9.00")))
    assert match.move("2.00") == ["9.50"]
    stored = [stored_json(event) for event, *_ in match.histories[match.bet["bet_id"]]]
    assert "at_most" not in str([stored, match.events])


def orders_of(*steps):
    return [Order("b1", "o", OrderState.WORKING, "c", "t", (step,)) for step in steps]


def finds(trigger, snapshot, margin, overround=Overround.REMOVE):
    """Whether the search would load the bet."""
    named = {trigger.market_id: trigger.selection_id} | json.loads(trigger.other_legs)
    legs = [ceiling_of(*each, snapshot, overround) for each in named.items()]
    paid_ppb = share_paid_ppb(margin)
    return (
        trigger.chance_ppb <= max_threshold_ppb(legs[:1], paid_ppb)
        and trigger.chance_ppb <= max_threshold_ppb(legs, paid_ppb)
        and trigger.max_chance_ppb >= min_threshold_ppb(legs, paid_ppb, trigger.has_two_halves)
    )


def with_surprises(bet, snapshot, chance):
    """Some results come with the bet and not from the market, and some markets void the bet."""
    legs, markets = list(bet.legs), dict(snapshot.markets)
    for number, leg in enumerate(legs):
        market = markets[leg.market_id]
        if chance.random() < 0.3:
            legs[number] = replace(leg, result=market.selections["home"].result)
        elif chance.random() < 0.05:
            markets[leg.market_id] = replace(market, voids=(Void(),))
    return replace(bet, legs=tuple(legs)), replace(snapshot, markets=markets)


def test_a_stop_loss_that_is_just_met_is_found_from_every_market():
    seen = Counter()

    @settings(max_examples=700)
    @given(ANY_BET, st.randoms(use_true_random=True))
    def check(case, chance):
        bet, part_minor, snapshot, terms = from_vector(case)
        bet, snapshot = with_surprises(bet, snapshot, chance)
        overrounds = list(Overround)  # Another bet's policy may keep it.
        if chance.random() < 0.2:
            keep = Policy("all", "all", 1, None, None, None, overround=Overround.KEEP)
            snapshot = replace(snapshot, policies={("all", "all"): keep})
            overrounds = [Overround.KEEP]
        if not isinstance(priced := price(bet, part_minor, snapshot, terms), Price):
            return
        amount_minor = priced.amount_minor
        met = Step(part_minor, chance.choice((1, amount_minor)), amount_minor)
        unmet = [Step(part_minor, 2 * amount_minor), Step(2 * part_minor, 1, amount_minor)]
        steps = [met, *chance.sample(unmet, chance.randint(0, 2))]
        ends_at = grace_end(bet, snapshot.now, terms_for(bet, snapshot, terms))
        found = [each for each in triggers(bet, orders_of(*steps), ends_at) if each.is_stop_loss]
        assert {each.market_id for each in found} == {leg.market_id for leg in bet.priced_legs}
        for trigger, overround in product(found, overrounds):
            assert finds(trigger, snapshot, terms.margin, overround)
        seen.update({name for each in (case, *case["legs"]) for name in each if each[name]})
        seen["own result"] += any(leg.result for leg in bet.legs)

    check()
    kinds = ("each_way", "free_bet", "system", "max_payout", "deductions", "result", "own result")
    assert min(seen[kind] for kind in kinds) > 20


EVENS = {"odds": "4.00", "now": "2.00"}
WON = {"odds": "4.00", "result": {"won": True}}


@pytest.mark.parametrize(
    ("legs", "fields"),
    [
        ([EVENS], {}),
        ([EVENS] * 3, {}),
        ([EVENS, WON], {}),
        ([EVENS] * 2, {"free_bet": True}),
        ([EVENS] * 2, {"max_payout_minor": 8000}),
    ],
)
def test_a_stop_loss_is_ruled_out_just_above_its_range_and_well_below_it(legs, fields):
    bet, snapshot = bet_and_snapshot(legs, **fields)
    worth_minor = price(bet, 1000, snapshot, Terms()).amount_minor
    fallen_past = Step(1000, 3 * worth_minor, 4 * worth_minor)
    for step in (Step(1000, 1, worth_minor - 2), fallen_past):
        found = triggers(bet, orders_of(step))
        assert [finds(each, snapshot, Decimal("0.05")) for each in found] == [False] * len(legs)


def test_an_each_way_stop_loss_is_ruled_out_a_little_above_its_amount():
    leg = {"odds": "9.00", "now": "8.00", "place": {"odds": "3.00", "now": "2.50"}}
    bet, snapshot = bet_and_snapshot([leg], each_way=True)
    worth_minor = price(bet, 1000, snapshot, Terms()).amount_minor
    found = triggers(bet, orders_of(Step(1000, 1, worth_minor * 98 // 100)))
    assert [finds(each, snapshot, Decimal("0.05")) for each in found] == [False, False]


def test_a_bet_that_an_amendment_has_left_without_a_place_keeps_its_triggers():
    bet, _ = bet_and_snapshot([EVENS | {"place": EVENS}, EVENS], each_way=True, system=(1,))
    assert len(triggers(bet, orders_of(Step(1000, 1, 500)))) == 3


def test_a_bet_with_more_legs_than_a_trigger_names_is_found_at_any_price():
    bet, snapshot = bet_and_snapshot([EVENS] * 13)
    found = triggers(bet, orders_of(Step(1000, 1, 1)))
    assert [finds(each, snapshot, Decimal(0)) for each in found] == [True] * 13
