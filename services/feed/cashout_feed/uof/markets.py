"""Keeps each event's markets, since Sportradar sends changes and the engine needs whole markets."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from pydantic import ValidationError

from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_domain import markets as stored
from cashout_feed.common.changes import HALTED_MARKETS_KEPT, Notes, from_ms, suspension, to_ms
from cashout_feed.uof.names import Names
from cashout_feed.uof.outcomes import Price, Result

_SOURCE_PREFIX = "uof:"
_CANCEL_NOTE = "cancel:"
_SPORT_GROUP = "sport:"

Window = list[int | None]
"""The start and the end of a cancel, in epoch milliseconds."""


class Status(IntEnum):
    ACTIVE = 1
    INACTIVE = 0
    SUSPENDED = -1
    HANDED_OVER = -2
    SETTLED = -3
    CANCELLED = -4


ENDED = (Status.SETTLED, Status.CANCELLED)

_PUBLISHED_AS = {
    Status.ACTIVE: MarketStatus.OPEN,
    Status.SETTLED: MarketStatus.CLOSED,
    Status.CANCELLED: MarketStatus.CLOSED,
}
_RESTORED_AS = {MarketStatus.OPEN: Status.ACTIVE, MarketStatus.CLOSED: Status.SETTLED}


def source_of(producer: int) -> str:
    return f"{_SOURCE_PREFIX}{producer}"


@dataclass(slots=True, eq=False)
class Market:
    event: "Event"
    key: str
    """The id of the market's type, and then any specifiers: `18/total=2.5`."""
    producer: int | None = None
    status: Status = Status.INACTIVE
    cashout_status: int = 1
    prices: dict[str, Price] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    is_confirmed: bool = False
    """Whether its results are final, and not only a scout's."""
    as_of_ms: int = 0
    sent_ms: int = 0
    """The time of the last message about it from its producer."""

    @property
    def id(self) -> str:
        return f"{self.event.id}/{self.key}"

    @property
    def type_id(self) -> str:
        return self.key.partition("/")[0]

    def withdraw(self) -> None:
        """Suspend it, with no prices and no results, until the provider sends them again."""
        self.status, self.prices, self.results = Status.SUSPENDED, {}, {}
        self.is_confirmed = False


@dataclass(slots=True, eq=False)
class Event:
    id: str
    sport_id: str | None = None
    started_for: frozenset[int | None] = frozenset()
    """The producers that say that it has started."""
    markets: dict[str, Market] = field(default_factory=dict)

    def market(self, key: str) -> Market:
        if key not in self.markets:
            self.markets[key] = Market(self, key)
        return self.markets[key]

    def active_markets(self) -> list[Market]:
        return [market for market in self.markets.values() if market.status is Status.ACTIVE]

    def priced_markets(self) -> list[Market]:
        """List the markets that are open, or that a change of status alone would open."""
        return [m for m in self.markets.values() if m.prices and m.status not in ENDED]


class Markets:
    def __init__(self, names: Names, notes: Notes, delay_seconds: float) -> None:
        self.events: dict[str, Event] = {}
        self._names = names
        self._notes = notes
        self._delay_seconds = delay_seconds
        self._windows: dict[str, list[Window]] = {}
        """By market, the cancels that void only the bets that were placed in a window."""

    def event(self, event_id: str) -> Event:
        if event_id not in self.events:
            self.events[event_id] = Event(event_id)
        return self.events[event_id]

    def set_window(self, market: Market, window: Window, *, cancelled: bool) -> None:
        others = [each for each in self._windows.get(market.id, ()) if each != window]
        windows = [*others, window] if cancelled else others
        self._windows[market.id] = self._notes[_CANCEL_NOTE + market.id] = windows
        if not windows:
            del self._windows[market.id]

    def updates(self, markets: Iterable[Market], as_of_ms: int = 0) -> Iterator[MarketUpdated]:
        """Yield each market's update. `as_of` never falls, or the update could not end a halt."""
        for market in markets:
            market.as_of_ms = max(market.as_of_ms, as_of_ms)
            source = None if market.producer is None else source_of(market.producer)
            try:
                yield MarketUpdated.model_validate(self._fields(market) | {"source": source})
            except ValidationError:
                yield suspension(market.id, from_ms(market.as_of_ms), source)

    def forget_halted(self, now_ms: int) -> None:
        oldest_ms = to_ms(from_ms(now_ms) - HALTED_MARKETS_KEPT)
        for event in list(self.events.values()):
            event.markets = {
                key: market
                for key, market in event.markets.items()
                if market.status is Status.ACTIVE or market.as_of_ms > oldest_ms
            }
            if not event.markets:
                del self.events[event.id]
                self._names.fixtures.pop(event.id, None)

    def restore(self, found: stored.Market) -> None:
        event_id, _, key = found.market_id.partition("/")
        event = self.event(event_id)
        market = event.market(key)
        market.producer = int((found.source or "").removeprefix(_SOURCE_PREFIX))
        market.status = _RESTORED_AS.get(found.status, Status.SUSPENDED)
        market.as_of_ms = to_ms(found.as_of)
        for id_, selection in found.selections.items():
            if result := selection.result:
                factors = {"void_factor": result.void_factor}
                factors["dead_heat_factor"] = result.dead_heat_factor
                market.results[id_] = {"won": result.won, **factors}
            else:
                market.prices[id_] = _restored_price(selection, found.is_inactive(id_))
        if found.delay_seconds:
            event.started_for |= {market.producer}
        for group in found.groups:
            if group.startswith(_SPORT_GROUP):
                event.sport_id = group.removeprefix(_SPORT_GROUP)

    def restore_notes(self, notes: Mapping[str, Any]) -> None:
        self._windows = {
            key.removeprefix(_CANCEL_NOTE): windows
            for key, windows in notes.items()
            if key.startswith(_CANCEL_NOTE) and windows
        }

    def _fields(self, market: Market) -> dict[str, Any]:
        event, results = market.event, market.results
        status = _PUBLISHED_AS.get(market.status, MarketStatus.SUSPENDED)
        if status is MarketStatus.OPEN and market.cashout_status != 1:
            status = MarketStatus.CLOSED if market.cashout_status == -2 else MarketStatus.SUSPENDED
        if self._windows.get(market.id) and market.status is not Status.CANCELLED:
            # Only some of the market's bets are void, so no price or result is true for all.
            status, results = MarketStatus.SUSPENDED, {}

        type_id, _, listed = market.key.partition("/")
        specifiers = dict(pair.partition("=")[::2] for pair in listed.split("|"))
        names = self._names.of(event.id, type_id, specifiers, market.prices | results)
        if fixture := self._names.fixtures.get(event.id):
            event.sport_id = event.sport_id or fixture.sport_id
        groups = [f"event:{event.id}", *([_SPORT_GROUP + event.sport_id] if event.sport_id else [])]
        return {
            "market_id": market.id,
            "sequence": 0,
            "as_of": from_ms(market.as_of_ms),
            "status": status,
            "delay_seconds": self._delay_seconds if event.started_for else 0,
            "groups": groups,
            "event_id": event.id,
            "event_name": names.event,
            "name": names.market,
            "selections": [
                {"selection_id": id_, "name": name}
                | ({"result": results[id_]} if id_ in results else market.prices[id_]._asdict())
                for id_, name in names.outcomes.items()
            ],
        }


def _restored_price(selection: stored.Selection, is_inactive: bool) -> Price:
    odds, win = (None if n is None else str(n) for n in (selection.odds, selection.probability))
    active = False if is_inactive else None
    parts = {name: getattr(selection, name) for name in ("half_win", "refund", "half_lose")}
    if win is None or not any(parts.values()):
        return Price(odds, win, None, active)
    return Price(odds, None, {"win": win} | {k: str(v or 0) for k, v in parts.items()}, active)
