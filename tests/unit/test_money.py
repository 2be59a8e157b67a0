import json
from decimal import Decimal, localcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cashout_contracts.bets import BetResult
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.money import MAX_MINOR, exponent_of, from_minor, to_minor


@pytest.mark.parametrize(
    ("currency", "text", "minor"),
    [
        ("JPY", "5800", 5800),
        ("EUR", "10.00", 1000),
        ("EUR", "0.29", 29),
        ("EUR", "0.00", 0),
        ("EUR", "-7.60", -760),
        ("KWD", "1.250", 1250),
    ],
)
def test_an_amount_has_its_currencys_decimal_places(currency, text, minor):
    exponent = exponent_of(currency)
    assert to_minor(Decimal(text), exponent) == minor
    assert str(from_minor(minor, exponent)) == text


def test_trailing_zeros_are_not_precision():
    assert to_minor(Decimal("10.000"), 2) == 1000


@pytest.mark.parametrize(("text", "exponent"), [("10.005", 2), ("0.5", 0), ("1.2501", 3)])
def test_an_amount_finer_than_its_currency_is_refused_not_rounded(text, exponent):
    with pytest.raises(InvalidMessageError, match="stake: is finer"):
        to_minor(Decimal(text), exponent, "stake")


def test_the_largest_amount_is_exact():
    assert to_minor(Decimal(MAX_MINOR), 0) == MAX_MINOR
    with pytest.raises(InvalidMessageError, match="too large"):
        to_minor(Decimal(MAX_MINOR + 1), 0)


@pytest.mark.parametrize("currency", ["BTC", "XAU"])
def test_a_currency_with_no_iso_exponent_must_be_configured(currency):
    with pytest.raises(InvalidMessageError, match="CASHOUT_CURRENCIES"):
        exponent_of(currency)
    assert exponent_of(currency, {currency: 8}) == 8


def test_a_configured_exponent_wins_over_iso_even_if_it_is_zero():
    assert exponent_of("HUF", {"HUF": 0}) == 0


@given(st.integers(-MAX_MINOR, MAX_MINOR), st.integers(0, 18))
def test_conversion_is_exact_whatever_the_decimal_context(minor, exponent):
    with localcontext(prec=3):
        assert to_minor(from_minor(minor, exponent), exponent) == minor


@pytest.mark.parametrize(("minor", "text"), [(1, "0.00000001"), (0, "0.00000000")])
def test_a_tiny_amount_goes_out_as_a_plain_decimal_string(minor, text):
    result = BetResult(correlation_id="c1", status="applied", payout=from_minor(minor, 8))
    assert json.loads(result.to_json())["payout"] == text
