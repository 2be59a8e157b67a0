"""Turning a market's odds into chances, by removing its overround. See docs/pricing.md.

This is the one step of pricing that uses floats. Its results are rounded and stored, and all that
follows is exact.
"""

from collections.abc import Sequence
from dataclasses import fields
from decimal import Decimal
from math import fsum, log
from operator import attrgetter, mul

from cashout_contracts.markets import MarketStatus
from cashout_domain.markets import Book, Market, Selection

CHANCE_PLACES = 12

_MIN_WHOLE_BOOK = 0.98
"""Per winner, the lowest book of a complete market. An exchange's can be a little under 1."""
_IMPOSSIBLE_BOOK = 2
"""Per winner."""
_ALL_BUT_CERTAIN = 0.9
"""A book is also impossible this far from fair towards its maximum, where all odds are 1."""
_MAX_STEPS = 200
_EPSILON = 1e-14
_positional_fields = attrgetter(*(each.name for each in fields(Selection) if not each.kw_only))


def set_chances(market: Market) -> None:
    """Measure the market's book, and give each selection its fair chance."""
    selections = market.selections
    implied = {name: 1 / float(s.odds) for name, s in selections.items() if s.odds and not s.result}
    book, winners_left, chances, held_until = Book.UNMEASURED, 0, {}, None
    # Feeds leave any odds, such as 1.00 for all, on a market that is not open.
    if market.status is MarketStatus.OPEN and market.winners != 0:
        book, market.winners, winners_left = _classify(market, [*implied.values()])
    if book is Book.OVERROUND:
        fair = remove_overround([*implied.values()], winners_left)
        chances = dict(zip(implied, fair, strict=True))
    if winners_left:  # Every price counts towards the book, and so towards the other chances.
        held_until = max([h for n in implied if (h := selections[n].held_until)], default=None)
    market.book, market.book_held_until = book, held_until
    market.selections = {name: _with_chance(s, chances.get(name)) for name, s in selections.items()}


def remove_overround(implied: Sequence[float], winners: int) -> list[Decimal]:
    """The power method: raise each 1 ÷ odds to the one power that makes them add up to `winners`.

    The logarithm of their sum is convex in that power, so Newton's method closes in on it
    from below.
    """
    logs, chances, power = [log(each) for each in implied], implied, 1.0
    for _ in range(_MAX_STEPS):
        total = fsum(chances)
        if total <= winners + _EPSILON:
            break
        power -= log(total / winners) * total / sum(map(mul, chances, logs))
        chances = [each**power for each in implied]
    return [Decimal(f"{chance:.{CHANCE_PLACES}f}") for chance in chances]


def _classify(market: Market, implied: list[float]) -> tuple[Book, int | None, int]:
    """The kind of book, the `winners` to remember, and how many of them are still to win."""
    selections, winners = market.selections.values(), market.winners
    total = round(fsum(implied), CHANCE_PLACES)
    won = sum([s.result.won and s.result.void_factor < 1 for s in selections if s.result])
    if winners is not None:
        return _book_of(implied, total, winners - won), winners, winners - won
    undecided = [each for each in selections if not each.result]
    uses_odds = any(each.odds and each.probability is None for each in undecided)
    if not (uses_odds and _MIN_WHOLE_BOOK <= total < _IMPOSSIBLE_BOOK):
        return Book.UNMEASURED, None, 0
    # We infer one winner. Remember that only if the book is possible and has every price in it.
    book = _book_of(implied, total, 1)
    can_remember = book is not Book.IMPOSSIBLE and not won and len(implied) == len(undecided)
    return book, 1 if can_remember else None, 1


def _book_of(implied: list[float], total: float, winners: int) -> Book:
    if winners <= 0:
        return Book.NO_WINNER_LEFT
    if total < round(_MIN_WHOLE_BOOK * winners, CHANCE_PLACES):
        return Book.UNMEASURED
    if total <= winners:
        return Book.FAIR
    limit = min(_IMPOSSIBLE_BOOK * winners, winners + _ALL_BUT_CERTAIN * (len(implied) - winners))
    # Odds of 1 stay at a chance of 1 whatever the power, so no overround can be removed from them.
    return Book.IMPOSSIBLE if total >= limit or implied.count(1) >= winners else Book.OVERROUND


def _with_chance(selection: Selection, chance: Decimal | None) -> Selection:
    if selection.fair_chance == chance:
        return selection
    # `replace` takes several times as long, and this runs for every price of every update.
    return Selection(*_positional_fields(selection), fair_chance=chance)
