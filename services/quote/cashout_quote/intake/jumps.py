"""The jump guard, which blocks a price that is very far from those trusted just before it.

A feed suspends a market before a real change of that size, so a jump without one is probably wrong.
The guard compares the feed's own prices, before any overround is removed. No amount is made from
them, so it uses floats for speed.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from cashout_domain.markets import Selection

MAX_ABSENT_SELECTIONS = 1000
"""How many selections that have left a market keep their last trusted price."""

_MAX_ORDER_WAIT = timedelta(seconds=3)
_ROUNDING = 1 - 1e-12  # So that a move of exactly the factor is always a jump.
_UNPRICED = Selection()
_state = attrgetter("odds", "probability", "result", "half_win", "refund", "half_lose")


class PriceRange(NamedTuple):
    """The lowest and the highest trusted chance of a selection during one period.

    A period is as long as `JumpGuard.block`. A range is kept for two periods from its start.
    """

    low: float
    high: float
    started_at: datetime


Selections = dict[str, Selection]
RecentPrices = dict[str, list[PriceRange]]


@dataclass(frozen=True)
class JumpGuard:
    factor: float
    block: timedelta
    """How long a price that has jumped gives no offer."""

    @property
    def order_wait(self) -> timedelta:
        """How long standing orders wait after a market reopens."""
        return min(self.block, _MAX_ORDER_WAIT)

    def check(
        self,
        new: Selections,
        old: Selections,
        recent: RecentPrices,
        arrived_at: datetime,
        now: datetime,
    ) -> tuple[Selections, RecentPrices]:
        """Return the new selections with any jumps blocked, and the updated recent prices.

        Recent prices expire by `arrived_at`, so that hours of drift read quickly from a backlog do
        not look like one jump. A block starts at `now`, because the update that corrects the price
        may still be in that backlog.
        """
        if not self.block:
            return new, {}
        selections = new | _absent(new, old)
        oldest, kept = arrived_at - 2 * self.block, {}
        for name, selection in selections.items():
            if (before := old.get(name)) is None:
                continue
            ranges = [each for each in recent.get(name, ()) if each.started_at > oldest]
            if _same_state(selection, before):
                selections[name] = before
            else:
                selections[name], ranges = self._check(selection, before, ranges, arrived_at, now)
            if ranges:
                kept[name] = ranges
        return selections, kept

    def _check(
        self,
        new: Selection,
        old: Selection,
        ranges: list[PriceRange],
        arrived_at: datetime,
        now: datetime,
    ) -> tuple[Selection, list[PriceRange]]:
        last, chance = _chance(old), _chance(new)
        blocked = old.held_until is not None and now < old.held_until
        if old.held_until and not blocked:
            ranges = []  # The price stood for its whole block, so forget the earlier ones.
        last_is_trusted = last is not None and not blocked
        trusted = last if last_is_trusted else old.trusted_chance
        if trusted is None:
            return new, ranges
        ranges = self._remember(ranges, float(trusted), arrived_at)
        if chance is not None and not any(self._is_jump(chance, r.low, r.high) for r in ranges):
            return new, ranges

        new = replace(new, trusted_chance=Fraction(trusted))
        if chance is None:
            return new, ranges
        # The price must stay at its new level for the whole block. A second jump restarts it.
        steady = blocked and last is not None and not self._is_jump(chance, last, last)
        return replace(new, held_until=old.held_until if steady else now + self.block), ranges

    def _remember(self, ranges: list[PriceRange], chance: float, at: datetime) -> list[PriceRange]:
        if not ranges or at - ranges[-1].started_at >= self.block:
            return [*ranges, PriceRange(chance, chance, at)]
        low, high, started_at = ranges[-1]
        return [*ranges[:-1], PriceRange(min(low, chance), max(high, chance), started_at)]

    def _is_jump(self, chance: float, low: float, high: float) -> bool:
        factor = self.factor * _ROUNDING
        return chance > low * factor or high > chance * factor


def has_unchecked_price(new: Selections, old: Selections) -> bool:
    """Whether a selection has a price, and had none that the guard could compare it with."""
    for name, selection in new.items():
        before = old.get(name, _UNPRICED)
        if not before.has_price and before.trusted_chance is None and selection.has_price:
            return True
    return False


def _absent(new: Selections, old: Selections) -> Selections:
    """The selections that the update leaves out, with no price. The latest to leave are first."""
    names = (name for name in old if name not in new)
    return dict.fromkeys(islice(names, MAX_ABSENT_SELECTIONS), _UNPRICED)


def _same_state(one: Selection, other: Selection) -> bool:
    if _state(one) != _state(other):
        return False
    # Compared as text too, because offers show the feed's own decimal places.
    return (str(one.odds), str(one.probability)) == (str(other.odds), str(other.probability))


def _chance(selection: Selection) -> float | None:
    if selection.probability is not None:
        return float(selection.probability) + float(selection.half_win or 0) / 2
    return 1 / float(selection.odds) if selection.odds else None
