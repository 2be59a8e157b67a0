"""Keeps the cancels and the betstops, and notes them for the replica that takes over."""

from collections.abc import Callable, Iterator, Mapping
from heapq import heappop, heappush
from typing import Any, NamedTuple

from cashout_contracts.markets import Void
from cashout_feed.common.changes import Notes, from_ms

Window = tuple[int | None, int | None]
"""The `start_time` and the `end_time` of a cancel, in epoch milliseconds."""

NO_WINDOW: Window = (None, None)

_CANCEL_NOTE, _BETSTOP_NOTE = "cancel:", "betstop:"


class _Cancel(NamedTuple):
    sent_ms: int = 0
    """The time of the last cancel or rollback. It is 0 in the notes of version 0.1.0."""
    is_in_force: bool = True
    is_inferred: bool = False
    """Whether we know of it only from the market's status."""


class Cancels:
    """Each market's cancels. A rollback names the one that it undoes by its window."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._by_market: dict[str, dict[Window, _Cancel]] = {}

    def restore(self, notes: Mapping[str, Any]) -> None:
        for market_id, rows in _noted(notes, _CANCEL_NOTE):
            self._by_market[market_id] = {(row[0], row[1]): _Cancel(*row[2:]) for row in rows}

    def set(self, market_id: str, window: Window, sent_ms: int, *, in_force: bool) -> None:
        cancels = self._by_market.setdefault(market_id, {})
        if NO_WINDOW in cancels and cancels[NO_WINDOW].is_inferred and in_force:
            del cancels[NO_WINDOW]  # This is the cancel that the status stood for.
        self._put(market_id, window, _Cancel(sent_ms, in_force))

    def infer(self, market_id: str, sent_ms: int) -> None:
        """Take a market's cancelled status for a cancel of all its bets, unless it has a window."""
        cancels = self._by_market.setdefault(market_id, {})
        if not any(self.was_sent(market_id, each) for each in cancels.keys() - {NO_WINDOW}):
            is_inferred = not self.was_sent(market_id, NO_WINDOW)
            self._put(market_id, NO_WINDOW, _Cancel(sent_ms, is_inferred=is_inferred))

    def was_sent(self, market_id: str, window: Window) -> bool:
        """Whether we have had this cancel, and no rollback of it since."""
        cancel = self._by_market.get(market_id, {}).get(window)
        return cancel is not None and cancel.is_in_force and not cancel.is_inferred

    def voids(self, market_id: str) -> list[Void] | None:
        """Return None if we know of no cancel, so that the engine keeps any that we forgot."""
        if (cancels := self._by_market.get(market_id)) is None:
            return None
        voids = []
        for (start_ms, end_ms), cancel in cancels.items():
            # A cancel with no end does not reach the bets that are placed after it.
            to_ms = end_ms or cancel.sent_ms
            if cancel.is_in_force and not (start_ms and to_ms and start_ms > to_ms):
                start, end = (from_ms(ms) if ms else None for ms in (start_ms, to_ms))
                voids.append(Void(from_=start, to=end))
        return voids

    def forget(self, is_known: Callable[[str], object]) -> None:
        """Drop the many plain cancels of forgotten markets. Their stored voids can restore them."""
        for market_id, cancels in list(self._by_market.items()):
            if cancels.keys() <= {NO_WINDOW} and not is_known(market_id):
                del self._by_market[market_id]
                self._notes[_CANCEL_NOTE + market_id] = None

    def _put(self, market_id: str, window: Window, cancel: _Cancel) -> None:
        cancels = self._by_market[market_id]
        if window not in cancels or cancel.sent_ms >= cancels[window].sent_ms:
            cancels[window] = cancel
        self._notes[_CANCEL_NOTE + market_id] = [[*w, *each] for w, each in cancels.items()]


class Betstops:
    """Each market's `next_betstop`. Sportradar sends no message when that time comes."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._by_market: dict[str, int] = {}
        self._earliest_first: list[tuple[int, str]] = []

    def restore(self, notes: Mapping[str, Any]) -> None:
        for market_id, at_ms in _noted(notes, _BETSTOP_NOTE):
            self._add(market_id, at_ms)

    def set(self, market_id: str, at_ms: int | None) -> None:
        if at_ms != self._by_market.get(market_id):
            self._notes[_BETSTOP_NOTE + market_id] = at_ms
            if at_ms is None:
                del self._by_market[market_id]
            else:
                self._add(market_id, at_ms)

    def take_due(self, now_ms: int) -> Iterator[str]:
        """Yield the id of each market whose betstop has come."""
        while self._earliest_first and self._earliest_first[0][0] <= now_ms:
            at_ms, market_id = heappop(self._earliest_first)
            if self._by_market.get(market_id) == at_ms:
                yield market_id
                self.set(market_id, None)  # Not before the suspension is on its way.

    def _add(self, market_id: str, at_ms: int) -> None:
        self._by_market[market_id] = at_ms
        heappush(self._earliest_first, (at_ms, market_id))


def _noted(notes: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    return ((k.removeprefix(prefix), v) for k, v in notes.items() if k.startswith(prefix) and v)
