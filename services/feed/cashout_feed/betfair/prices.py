"""Finds the price at which a runner can be laid, which is what closing a back bet costs."""

from collections.abc import Iterable, Iterator
from decimal import Decimal

from cashout_feed.betfair.messages import RunnerChange

_Offer = tuple[Decimal, Decimal]
"""A price, and how much can be matched at it."""


class Prices:
    """One runner's side of the order book, in each of the forms that Betfair sends."""

    def __init__(self) -> None:
        self.last_traded: Decimal | None = None
        self._sizes: dict[Decimal, Decimal | None] = {}
        """By price. None is a size that a lost change may have altered."""
        self._levels: dict[int, _Offer] = {}
        self._virtual_levels: dict[int, _Offer] = {}

    def apply(self, change: RunnerChange) -> None:
        if change.ltp is not None:
            self.last_traded = change.ltp or None
        for price, size in change.atl or ():
            self._sizes[price] = size
            if not size:
                del self._sizes[price]
        for levels, sent in ((self._levels, change.batl), (self._virtual_levels, change.bdatl)):
            for level, price, size in sent or ():
                levels[level] = price, size

    def forget(self) -> None:
        """Trust nothing that has been sent so far, because a change was lost."""
        self.last_traded, self._sizes = None, dict.fromkeys(self._sizes)
        self._levels, self._virtual_levels = {}, {}

    def lay_price(self, depth: Decimal) -> Decimal | None:
        """Return the best price at which all of `depth` can be matched."""
        ladders = self._by_price(), _by_level(self._levels), _by_level(self._virtual_levels)
        return min(filter(None, (_price_for(depth, each) for each in ladders)), default=None)

    def _by_price(self) -> Iterator[_Offer]:
        """Yield the offers from the best, as far as they are known."""
        for price in sorted(self._sizes):
            if (size := self._sizes[price]) is None:
                return
            yield price, size


def _by_level(levels: dict[int, _Offer]) -> Iterator[_Offer]:
    """Yield the offers from the best, up to a level that is empty or not known."""
    level = 0
    while level in levels and levels[level][1]:
        yield levels[level]
        level += 1


def _price_for(amount: Decimal, offers: Iterable[_Offer]) -> Decimal | None:
    for price, size in offers:
        amount -= size
        if amount <= 0:
            return price
    return None
