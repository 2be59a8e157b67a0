"""Dates a market's start and its non-runners, which decide the deductions from each bet."""

from datetime import datetime, timedelta
from decimal import ROUND_DOWN, Context, Decimal
from typing import NamedTuple

from cashout_contracts.fields import MAX_DECIMALS
from cashout_contracts.markets import Deduction
from cashout_feed.betfair.messages import MarketDefinition
from cashout_feed.common.changes import from_ms

_MOMENT = timedelta(milliseconds=1)
_SMALLEST_STEP = Decimal(1).scaleb(-MAX_DECIMALS)
_EXACT = Context(prec=3 * MAX_DECIMALS, rounding=ROUND_DOWN)


class _Removal(NamedTuple):
    at: datetime
    percent: Decimal | None
    """Betfair's reduction factor. None if it, or the bets that it applies to, cannot be told."""


class Timeline:
    """What a market's definitions have shown over time, and no single one says."""

    def __init__(self) -> None:
        self._off_at: datetime | None = None
        """When the market was first seen to have started."""
        self._saw_the_off = False
        self._seen_removed_at: dict[str, datetime] = {}

    def note(self, definition: MarketDefinition, at: datetime, *, follows_the_last: bool) -> None:
        """`follows_the_last` means that this is no later than Betfair's own change."""
        if definition.in_play or definition.bsp_reconciled:
            if self._off_at is None:
                self._off_at, self._saw_the_off = max(at, from_ms(0) + _MOMENT), follows_the_last
        elif definition.status == "OPEN":
            self._off_at = None
        self._seen_removed_at = {
            runner.selection_id: self._seen_removed_at.get(runner.selection_id, at)
            for runner in definition.runners
            if runner.is_removed
        }

    def starts_at(self, definition: MarketDefinition) -> datetime | None:
        """Return the time that it is due, and then the real off. None if the off was missed."""
        if self._off_at is None:
            return definition.market_time
        # A moment early, so that a deduction at the off applies to a starting price too.
        return self._off_at - _MOMENT if self._saw_the_off else None

    def deductions(self, definition: MarketDefinition) -> list[Deduction]:
        """List the deductions so that those after any time add up to the compounded factors."""
        deductions, left = [], Decimal(1)
        for at, percent in sorted(self._removals(definition), key=lambda r: r.at, reverse=True):
            if percent is None:
                deductions.append(Deduction(at=at))
                break  # A bet from before this has no offer, whatever else was removed.
            cut = _EXACT.multiply(left, _EXACT.scaleb(percent, -2))
            cut = _EXACT.normalize(_EXACT.quantize(cut, _SMALLEST_STEP))
            deductions.append(Deduction(at=at, fraction=cut))
            left = _EXACT.subtract(left, cut)
        return deductions[::-1]

    def _removals(self, definition: MarketDefinition) -> list[_Removal]:
        removed = [runner for runner in definition.runners if runner.is_removed]
        if len(removed) == len(definition.runners):
            return []  # The market is void.
        removals = []
        for runner in removed:
            percent = runner.adjustment_factor
            if definition.is_greyhounds:
                percent = percent or None  # Betfair voids the earlier bets, and sets no factor.
            # Other sports have no reduction factors, so a missing one is not a gap.
            needs_factor = definition.is_racing or definition.event_type_id is None
            if percent == 0 or (
                percent is None and (definition.has_any_number_of_winners or not needs_factor)
            ):
                continue
            removal = _Removal(self._seen_removed_at[runner.selection_id], None)
            if runner.removal_date:
                removal = _Removal(runner.removal_date, percent)
            removals.append(self._by_the_off(removal, definition.market_time))
        return removals

    def _by_the_off(self, removal: _Removal, due_at: datetime | None) -> _Removal:
        """Date a removal no later than the off. Prices in running already allow for it."""
        if self._off_at is None:
            return removal
        is_before_the_off = due_at is not None and removal.at <= min(due_at, self._off_at)
        percent = removal.percent if self._saw_the_off or is_before_the_off else None
        return _Removal(min(removal.at, self._off_at), percent)
