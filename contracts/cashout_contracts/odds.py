"""Converts fractional and American odds to decimal odds, and loses nothing.

Odds such as 100/30 are a recurring decimal. They are kept to 30 places, which is enough to tell
that fraction from any other that can be sent, and `odds_ratio` gives the fraction back.
So odds are one plain `Decimal` in every message and row, and prices are still exact.
"""

import re
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

_RECURRING_PLACES = 30
_MAX_DENOMINATOR = 10**9
_WIDE = Context(prec=2 * _RECURRING_PLACES)

# The limits on digits keep every denominator under _MAX_DENOMINATOR.
_FRACTIONAL = re.compile(r"(\d{1,9}) ?/ ?(\d{1,9})", re.ASCII)
_AMERICAN = re.compile(r"[+-]\d{1,7}(\.\d\d?)?", re.ASCII)
_EVENS = ("evens", "even", "evs")


def to_decimal_odds(text: str) -> Decimal:
    """Read "5/2", "evens", "+150" or "-200". Anything else raises a `ValueError` that says why."""
    text = text.strip().lower().replace("−", "-")
    if text in _EVENS:
        profit = Fraction(1)
    elif fractional := _FRACTIONAL.fullmatch(text):
        won, staked = map(int, fractional.groups())
        if not staked:
            raise ValueError("is a fraction with 0 below the line")
        profit = Fraction(won, staked)
    elif _AMERICAN.fullmatch(text) and abs(moneyline := Fraction(text)) >= 100:
        profit = moneyline / 100 if moneyline > 0 else -100 / moneyline
    elif text.startswith(("+", "-")):
        raise ValueError(
            "has a sign, so it must be American odds: +100 or more, or -100 or less, "
            "with at most two decimal places"
        )
    else:
        raise ValueError(
            'must be decimal odds such as "3.5", fractional such as "5/2" or "evens", '
            'or American such as "+250"'
        )
    return _as_decimal(1 + profit)


def odds_ratio(odds: Decimal) -> tuple[int, int]:
    """Return the exact odds as a numerator and a denominator. Use these for all arithmetic."""
    ratio = odds.as_integer_ratio()
    if ratio[1] <= _MAX_DENOMINATOR or odds.as_tuple().exponent != -_RECURRING_PLACES:
        return ratio
    return _recurring_ratio(odds)


def shown_odds(odds: Decimal) -> str:
    """Format odds for a customer to read. A recurring decimal is cut to six places."""
    text = f"{odds:f}"
    if len(text) > _RECURRING_PLACES and odds_ratio(odds) != odds.as_integer_ratio():
        return text[: text.index(".") + 7]
    return text


def _as_decimal(odds: Fraction) -> Decimal:
    if 10**_RECURRING_PLACES % odds.denominator == 0:
        return _WIDE.divide(odds.numerator, odds.denominator)
    return Decimal(f"{round(odds * 10**_RECURRING_PLACES)}e-{_RECURRING_PLACES}")


@lru_cache(maxsize=4096)  # A sportsbook uses a limited set of prices.
def _recurring_ratio(odds: Decimal) -> tuple[int, int]:
    nearest = Fraction(odds).limit_denominator(_MAX_DENOMINATOR)
    return (nearest if _as_decimal(nearest) == odds else odds).as_integer_ratio()
