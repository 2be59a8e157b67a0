"""Turning a market's odds into chances, by removing its overround. See docs/pricing.md.

This is the one step of pricing that uses floats. Its results are rounded and stored, and all that
follows is exact.
"""

from collections.abc import Collection, Sequence
from dataclasses import fields, replace
from datetime import datetime
from decimal import Decimal
from math import fsum, log
from operator import attrgetter, mul
from typing import TypedDict, TypeVar

from cashout_contracts.markets import MarketStatus
from cashout_domain.markets import Book, Market, Selection

CHANCE_PLACES = 12

_LEAST_WHOLE_BOOK = 0.98
"""For each winner. An exchange's whole market adds up to a little under 1."""
_IMPOSSIBLE_BOOK = 2
_MAX_STEPS = 200
_NEAR_ENOUGH = 1e-14
_all_but_fair_chance = attrgetter(*(each.name for each in fields(Selection)[:-1]))

AnyMarket = TypeVar("AnyMarket", bound=Market)


class MeasuredBook(TypedDict):
    """The fields of a `Market` that follow from its odds."""

    book: Book
    winners: int | None
    selections: dict[str, Selection]
    book_held_until: datetime | None


def with_chances(market: AnyMarket) -> AnyMarket:
    return replace(market, **measure_book(market.selections, market.status, market.winners))


def measure_book(
    selections: dict[str, Selection], status: MarketStatus, winners: int | None
) -> MeasuredBook:
    """Work out what kind of book the selections make, and give each its fair chance."""
    implied = {name: 1 / float(s.odds) for name, s in selections.items() if s.odds and not s.result}
    book, winners_left = Book.UNMEASURED, 0
    # Feeds leave any odds, such as 1.00 for all, on a market that is not open.
    if status is MarketStatus.OPEN and winners != 0:
        book, winners, winners_left = _classify(selections.values(), [*implied.values()], winners)
    chances, held_until = {}, None
    if book is Book.OVERROUND:
        fair = remove_overround([*implied.values()], winners_left)
        chances = dict(zip(implied, fair, strict=True))
        held_until = max([h for n in implied if (h := selections[n].held_until)], default=None)
    selections = {name: _with_chance(each, chances.get(name)) for name, each in selections.items()}
    return MeasuredBook(
        book=book, winners=winners, selections=selections, book_held_until=held_until
    )


def remove_overround(implied: Sequence[float], winners: int) -> list[Decimal]:
    """The power method: raise each 1 ÷ odds to the one power that makes them add up to `winners`.

    The logarithm of their sum is convex in that power, so Newton's method closes in on it
    from below.
    """
    logs, chances, power = [log(each) for each in implied], implied, 1.0
    for _ in range(_MAX_STEPS):
        total = fsum(chances)
        if total <= winners + _NEAR_ENOUGH:
            break
        power -= log(total / winners) * total / sum(map(mul, chances, logs))
        chances = [each**power for each in implied]
    return [Decimal(f"{chance:.{CHANCE_PLACES}f}") for chance in chances]


def _classify(
    selections: Collection[Selection], implied: list[float], winners: int | None
) -> tuple[Book, int | None, int]:
    """The kind of book, the market's `winners`, and how many of them are still to win."""
    total = round(fsum(implied), CHANCE_PLACES)
    won = sum([s.result.won and s.result.void_factor < 1 for s in selections if s.result])
    if winners is None:
        uses_odds = any(s.odds and not s.result and s.probability is None for s in selections)
        if not (uses_odds and _LEAST_WHOLE_BOOK <= total < _IMPOSSIBLE_BOOK):
            return Book.UNMEASURED, None, 0
        winners = won + 1

    left = winners - won
    if left <= 0:
        book = Book.NO_WINNER_LEFT
    elif total < round(_LEAST_WHOLE_BOOK * left, CHANCE_PLACES):
        book = Book.UNMEASURED
    elif total <= left:
        book = Book.FAIR
    elif total >= _IMPOSSIBLE_BOOK * left or implied.count(1) >= left:
        book = Book.IMPOSSIBLE  # No power makes odds of 1 any less certain.
    else:
        book = Book.OVERROUND
    return book, winners, left


def _with_chance(selection: Selection, chance: Decimal | None) -> Selection:
    if selection.fair_chance == chance:
        return selection
    # `replace` takes several times as long, and this runs for every price of every update.
    return Selection(*_all_but_fair_chance(selection), fair_chance=chance)  # type: ignore[misc]
