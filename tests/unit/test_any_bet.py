"""What holds for a bet of any kind."""

import json
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import product

import pytest
from hypothesis import assume, given, settings

from cashout_commit.rules.orders import unreachable_cause
from cashout_commit.rules.state import BatchState, Loaded
from cashout_commit.rules.triggers import ceiling_of, max_threshold_ppb, share_paid_ppb, triggers
from cashout_contracts.cashouts import Accept
from cashout_contracts.evidence import Evidence
from cashout_contracts.orders import OrderState
from cashout_contracts.policies import Overround
from cashout_domain.bets import CashoutRequest
from cashout_domain.orders import Order, Step
from cashout_operator.explain.calculation import calculation
from cashout_pricing.evidence import evidence_of, price_again
from cashout_pricing.grace import grace_end
from cashout_pricing.policies import terms_for
from cashout_pricing.price import Price, price
from cashout_pricing.terms import Terms
from tests.support import oracle
from tests.support.any_bet import ANY_BET
from tests.support.pricing import from_vector, offered
from tests.support.rules import KEYRING

MANY = settings(max_examples=250)


def priced(case):
    """Hypothesis replaces a bet that has no price, and fails if few bets have one."""
    arguments = from_vector(case)
    found = price(*arguments)
    assume(isinstance(found, Price))
    return *arguments, found.amount_minor


def test_the_price_equals_listing_every_line():
    seen = Counter()

    @settings(max_examples=2000)
    @given(ANY_BET)
    def check(case):
        found = offered(case)
        assert found == oracle.amount(case)
        if found[0].isdigit():
            seen.update({name for each in (case, *case["legs"]) for name in each if each[name]})
            uncapped = {name: value for name, value in case.items() if name != "max_payout"}
            seen["the cap bit"] += found != oracle.amount(uncapped)
            legs = [{k: v for k, v in leg.items() if k != "others"} for leg in case["legs"]]
            seen["the rest of the market counted"] += found != oracle.amount(case | {"legs": legs})
            seen["the grace period counted"] += found != oracle.amount(case | {"grace_seconds": 0})
            seen["unmeasured legs"] += sum(leg.get("winners") == 0 for leg in case["legs"]) > 1

    check()
    kinds = ("each_way", "free_bet", "system", "banker", "deductions", "probabilities", "result")
    assert min(seen[kind] for kind in (*kinds, "base_odds", "parts", "the cap bit")) > 50
    assert seen["the rest of the market counted"] > 200
    assert seen["the grace period counted"] > 20
    assert seen["unmeasured legs"] > 10


@pytest.mark.parametrize(("winners", "is_offered"), [(1, False), (2, True)])
def test_a_book_is_impossible_if_odds_of_one_leave_no_place_for_the_others(winners, is_offered):
    others = ["8.00", "8.00", "8.00", *["1.40"] * (winners - 1)]
    leg = {"odds": "2.00", "now": "1.00", "probability": "0.90", "winners": winners}
    case = {"currency": "EUR", "stake": "10.00", "margin": "0", "legs": [leg | {"others": others}]}
    assert offered(case) == oracle.amount(case) == ("18.00" if is_offered else "price_missing")


@MANY
@given(ANY_BET)
def test_no_offer_is_above_the_bets_value_before_the_margin(case):
    *_, amount_minor = priced(case)
    assert amount_minor <= 100 * oracle.value(case, margin=0)


@MANY
@given(ANY_BET)
def test_parts_never_fetch_more_than_the_whole(case):
    bet, part_minor, snapshot, terms, first_minor = priced(case)
    after = replace(bet, cashed_minor=part_minor, cashout_paid_minor=first_minor)
    rest = price(after, after.remaining_minor, snapshot, terms)
    parts_minor = first_minor + (rest.amount_minor if isinstance(rest, Price) else 0)
    whole_minor = price(bet, bet.stake_minor, snapshot, terms).amount_minor
    assert whole_minor - 1 <= parts_minor <= whole_minor


@MANY
@given(ANY_BET)
def test_no_offer_exceeds_the_best_return_or_the_cap(case):
    bet, part_minor, *_, amount_minor = priced(case)
    most = min(oracle.best_return(case), Fraction(case.get("max_payout", 10**30)))
    # With several lines, a free bet gives up only the stakes of those that return.
    not_returned_minor = part_minor if bet.free_bet and len(oracle.lines_of(case)) == 1 else 0
    assert amount_minor + not_returned_minor <= 100 * most * part_minor / bet.stake_minor


@MANY
@given(ANY_BET)
def test_a_step_that_is_just_met_is_found_from_every_market_and_is_not_ended(case):
    bet, part_minor, snapshot, terms, amount_minor = priced(case)
    order = Order("b1", "o", OrderState.WORKING, "c", "t", (Step(part_minor, amount_minor),))
    found = triggers(bet, [order], grace_end(bet, snapshot.now, terms_for(bet, snapshot, terms)))
    assert {each.market_id for each in found} == {leg.market_id for leg in bet.priced_legs}
    for trigger, overround in product(found, Overround):  # Another bet's policy may keep it.
        named = {trigger.market_id: trigger.selection_id} | json.loads(trigger.other_legs)
        legs = [ceiling_of(*each, snapshot, overround) for each in named.items()]
        for some in (legs[:1], legs):
            assert trigger.chance_ppb <= max_threshold_ppb(some, share_paid_ppb(terms.margin))
    batch = BatchState(Loaded({}, {}, {}, snapshot), Terms(), KEYRING)
    assert unreachable_cause(bet, order.steps, batch) is None


@MANY
@given(ANY_BET)
def test_stored_evidence_alone_gives_the_amount_again(case):
    bet, part_minor, snapshot, terms, amount_minor = priced(case)
    request = CashoutRequest("k", part_minor, amount_minor, Accept.QUOTED)
    own_terms = terms_for(bet, snapshot, terms)
    made = evidence_of(bet, request, snapshot, terms, own_terms, amount_minor)
    stored = Evidence.model_validate_json(made.to_json())
    again = price_again(stored)
    assert again.current_minor == again.accepted_minor == amount_minor
    assert Decimal(list(calculation(stored))[-1].split()[-1]) == bet.money(amount_minor)
