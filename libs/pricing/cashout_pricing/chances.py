"""The chance that an open leg is priced at."""

from fractions import Fraction
from typing import NamedTuple

from cashout_contracts.odds import odds_ratio
from cashout_contracts.policies import Overround
from cashout_domain.markets import Book, Selection
from cashout_pricing.lines import ZERO, Ratio


class Chance(NamedTuple):
    win: Ratio
    """This includes half the chance of a half win."""
    refund: Ratio = ZERO
    """The share of the stake that can be expected back. A half win or loss refunds half."""
    unmeasured: bool = False
    """Whether it includes an overround of unknown size. Each such leg is charged the margin."""


def chance_of(selection: Selection, book: Book | None, overround: Overround) -> Chance:
    """The feed's own probabilities, or else the fair chance, or else 1 ÷ odds."""
    if selection.probability is not None:
        return own_chance(selection)
    if selection.odds is None:
        raise ValueError("an open leg needs a price")
    if overround is Overround.REMOVE and selection.fair_chance is not None:
        return Chance(selection.fair_chance.as_integer_ratio())
    returned, staked = odds_ratio(selection.odds)
    unmeasured = overround is Overround.REMOVE and book is not Book.FAIR
    return Chance((staked, returned), ZERO, unmeasured)


def own_chance(selection: Selection) -> Chance:
    win, half_win, refund, half_lose = (
        Fraction(each or 0)
        for each in (
            selection.probability,
            selection.half_win,
            selection.refund,
            selection.half_lose,
        )
    )
    refunded = refund + (half_win + half_lose) / 2
    return Chance((win + half_win / 2).as_integer_ratio(), refunded.as_integer_ratio())
