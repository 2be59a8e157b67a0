"""What a bet fetches: worked cases, and the recurrence held to a plain enumeration of the lines."""

import json
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from math import comb, floor, prod
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cashout_contracts.reasons import Cause
from cashout_pricing.lines import mean_of_lines
from cashout_pricing.price import price
from cashout_pricing.terms import Terms
from tests.support.pricing import bet_and_snapshot, offered

VECTORS = Path(__file__).parents[2] / "contracts/vectors/pricing.jsonl"


def fetches(legs, stake_minor=1000, *, part_minor=None, margin="0.05", **bet_fields):
    """The amount in minor units, or the cause for there being none."""
    bet, snapshot = bet_and_snapshot(legs, stake_minor, **bet_fields)
    found = price(bet, part_minor or stake_minor, snapshot, Terms(margin=Decimal(margin)))
    return found if isinstance(found, Cause) else found.amount_minor


def open_at(odds, now):
    return {"odds": odds, "now": now}


def decided(odds, won, **factors):
    return {"odds": odds, "result": {"won": won, **factors}}


def vectors():
    cases = map(json.loads, VECTORS.read_text().splitlines())
    return [pytest.param(case, id=case["name"]) for case in cases]


@pytest.mark.parametrize("case", vectors())
def test_every_pricing_vector_is_right(case):
    assert offered(case) == case["amount"]


EVENS = open_at("2", "2")


@pytest.mark.parametrize(
    ("legs", "options", "amount_minor"),
    [
        pytest.param([open_at("6", "3")], {}, 1900, id="10 x 6/3 x 0.95"),
        pytest.param([open_at("2", "3")], {"margin": "0"}, 666, id="6.666 rounds down"),
        pytest.param([open_at("6", "3")], {"part_minor": 333}, 632, id="3.33 x 1.9"),
        pytest.param([open_at("5", "9") | {"probability": "0.4"}], {}, 1900, id="probability"),
        pytest.param([EVENS, EVENS, EVENS], {}, 950, id="the margin is taken once"),
        pytest.param([decided("3", True), EVENS], {}, 2850, id="a won leg"),
        pytest.param([decided("3", True, void_factor="1"), EVENS], {}, 950, id="a void leg"),
        pytest.param([decided("3", True, void_factor=".5"), EVENS], {}, 1900, id="a half win"),
        pytest.param([decided("3", False, void_factor=".5"), EVENS], {}, 475, id="a half loss"),
        pytest.param([decided("8", True, dead_heat_factor=".5"), EVENS], {}, 3800, id="dead heat"),
        pytest.param(
            [decided("2", True), decided("3", True), EVENS],
            {"system": (2,), "stake_minor": 300},
            1075,
            id="three doubles: 6 + 0.95 x (2 + 3)",
        ),
        pytest.param([open_at("100", "2")], {"max_payout_minor": 10_000}, 4750, id="cap of 1/10"),
        pytest.param(
            [open_at("100", "2")],
            {"max_payout_minor": 10_000, "part_minor": 100},
            475,
            id="a part cannot slip under the cap",
        ),
        pytest.param([open_at("6", "3")], {"max_payout_minor": 6000}, 1900, id="cap just met"),
    ],
)
def test_worked_cases(legs, options, amount_minor):
    assert fetches(legs, **options) == amount_minor


def test_25_of_50_matches_its_closed_form():
    # With legs of two values only, the lines that take j of the first kind are all worth the same.
    a, b = Fraction("2.37") / Fraction("1.91"), Fraction("3.10") / Fraction("3.35")
    total = sum(comb(20, j) * comb(30, 25 - j) * a**j * b ** (25 - j) for j in range(21))
    legs = [open_at("2.37", "1.91")] * 20 + [open_at("3.10", "3.35")] * 30
    expected = floor(10**15 * total / comb(50, 25) * Fraction("0.95"))
    assert fetches(legs, 10**15, system=(25,)) == expected


def lines_of(legs, sizes):
    return [line for size in sizes or [len(legs)] for line in combinations(legs, size)]


def with_sizes(legs):
    sizes = st.sets(st.integers(1, len(legs))).map(lambda chosen: tuple(sorted(chosen)))
    return st.tuples(st.just(legs), sizes)


RATIOS = st.lists(st.tuples(st.integers(0, 999), st.integers(1, 999)), min_size=1, max_size=9)


@given(RATIOS.flatmap(with_sizes))
def test_the_recurrence_equals_listing_every_line(ratios_and_sizes):
    ratios, sizes = ratios_and_sizes
    lines = [prod(Fraction(*ratio) for ratio in line) for line in lines_of(ratios, sizes)]
    assert Fraction(*mean_of_lines(ratios, sizes)) == sum(lines) / len(lines)
