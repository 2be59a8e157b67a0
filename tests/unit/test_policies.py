"""Which policy gives each of a bet's terms."""

from dataclasses import replace
from decimal import Decimal
from itertools import combinations

import pytest

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import validate
from cashout_contracts.topics import Topic
from cashout_domain.policies import Policy
from cashout_pricing.policies import terms_for
from cashout_pricing.price import indicative_price, price
from cashout_pricing.terms import Terms
from tests.support import messages
from tests.support.pricing import bet_and_snapshot

OPEN = {"odds": "4", "now": "2", "market": {"groups": ("sport:golf",)}}
WON = {"odds": "2", "result": {"won": True}, "market": {"groups": ("sport:darts",)}}
IN_ORDER = ["account:a1", "market:m0", "group:sport:golf", "all:all"]


def with_policies(policies, legs=(OPEN,), **bet_fields):
    bet, snapshot = bet_and_snapshot(legs, **bet_fields)
    stored = {}
    for name, terms in policies.items():
        key = tuple(name.split(":", 1))
        amounts = {currency: Decimal(n) for currency, n in terms.get("max_amount", {}).items()}
        numbers = {term: Decimal(n) for term, n in terms.items() if isinstance(n, str)}
        stored[key] = Policy(*key, 1, **numbers, max_amount=amounts, shadow=terms.get("shadow"))
    return bet, replace(snapshot, policies=stored)


def terms(*arguments, **bet_fields):
    found = terms_for(*with_policies(*arguments, **bet_fields), Terms())
    return [number if number is None else str(number) for number in found[:3]]


@pytest.mark.parametrize(("first", "later"), list(combinations(IN_ORDER, 2)))
def test_the_first_scope_wins_even_if_a_later_one_is_safer(first, later):
    assert terms({later: {"margin": "0.2"}, first: {"margin": "0"}})[0] == "0"


def test_each_term_is_found_by_itself_and_the_settings_come_last():
    policies = {"account:a1": {"max_amount": {"GBP": "1"}}, "all:all": {"max_amount": {"EUR": "9"}}}
    assert terms(policies | {"market:m0": {"price_tolerance": "0"}}) == ["0.05", "0", "9"]
    assert terms({"account:another": {"margin": "0"}}) == ["0.05", "0.02", None]


def test_among_equals_each_term_is_the_safest_for_the_house():
    policies = {
        "group:sport:golf": {"margin": "0.1", "price_tolerance": "0.3", "max_amount": {"EUR": "5"}},
        "group:brand": {"margin": "0.01", "price_tolerance": "0.1", "max_amount": {"EUR": "50"}},
    }
    assert terms(policies, groups=("brand",)) == ["0.1", "0.1", "5"]


def test_a_decided_legs_market_and_groups_do_not_count_and_an_open_place_does():
    decided = {"market:m1": {"margin": "0.5"}, "group:sport:darts": {"margin": "0.5"}}
    assert terms(decided, [OPEN, WON])[0] == "0.05"
    on_place, legs = {"market:p0": {"margin": "0.3"}}, [OPEN | {"place": OPEN}]
    assert terms(on_place, legs, each_way=True)[0] == "0.3"
    assert terms(on_place, legs)[0] == "0.05"


@pytest.mark.parametrize(("most", "allowed"), [("19", True), ("18.999", False), ("0", False)])
def test_an_amount_above_the_largest_is_not_offered(most, allowed):
    bet, snapshot = with_policies({"all:all": {"max_amount": {"EUR": most}}})
    assert (price(bet, 1000, snapshot, Terms()) != "above_maximum") == allowed


@pytest.mark.parametrize(
    ("fault", "field"),
    [
        ({"scope": "bet"}, "scope"),
        ({"id": None}, "id"),
        ({"margin": "1"}, "margin"),
        ({"margin": "3%"}, "margin"),
        ({"price_tolerance": "-0.1"}, "price_tolerance"),
        ({"max_amount": "100"}, "max_amount"),
        ({"max_amount": {"GBP": "1", "gbp": "2"}}, "max_amount"),
        ({"max_amount": {"GBP": "1,000"}}, "max_amount.GBP"),
    ],
)
def test_a_bad_policy_is_refused_by_its_field(fault, field):
    with pytest.raises(InvalidMessageError) as refused:
        validate(Topic.CONTROLS, messages.policy("group", "g") | fault)
    assert refused.value.field == field


def test_a_policy_may_be_in_camel_case_with_a_currency_in_any_case():
    sent = messages.policy("ALL", None, priceTolerance=0, maxAmount={"gbp": 5})
    read = validate(Topic.CONTROLS, sent)
    assert (read.id, read.price_tolerance, read.max_amount) == ("all", 0, {"GBP": 5})


@pytest.mark.parametrize(
    ("shadows", "is_offered"),
    [
        ({"all:all": True}, False),
        ({"all:all": True, "account:a1": False}, True),
        ({"all:all": True, "account:another": False}, False),
        ({"all:all": True, "group:sport:golf": False}, True),
        ({"all:all": True, "group:sport:golf": False, "account:a1": True}, False),
        # The leg on darts is decided, and its result moves the bet to neither system.
        ({"all:all": True, "group:sport:darts": False}, True),
        ({"group:sport:golf": False, "group:sport:darts": True}, False),
    ],
)
def test_a_bet_in_shadow_has_only_an_indicative_price(shadows, is_offered):
    policies = {name: {"shadow": shadow} for name, shadow in shadows.items()}
    bet, snapshot = with_policies(policies, (OPEN, WON))
    indicative = indicative_price(bet, 1000, snapshot, Terms())
    assert indicative.amount_minor == 3800
    assert price(bet, 1000, snapshot, Terms()) == (indicative if is_offered else "disabled")
