"""Keeps each event's markets, since Sportradar sends changes and the engine needs whole markets.

A recovery can repeat a message, or deliver it after a newer one. So each part of a market has the
time of the message that set it, and an older message cannot bring back what a newer one withdrew.
Times are epoch milliseconds.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from cashout_contracts.markets import Result
from cashout_feed.common.changes import HALTED_MARKETS_KEPT, from_ms, to_ms
from cashout_feed.uof.outcomes import Price

LIVE, PREMATCH = 1, 3


class Status(IntEnum):
    ACTIVE = 1
    INACTIVE = 0
    SUSPENDED = -1
    HANDED_OVER = -2
    SETTLED = -3
    CANCELLED = -4


ENDED = (Status.SETTLED, Status.CANCELLED)


class CashoutStatus(IntEnum):
    AVAILABLE = 1
    PAUSED = -1
    ENDED = -2


class Settlement(NamedTuple):
    result: Result | None
    """None if the outcome is undecided, or its result was rolled back."""
    at_ms: int = 0
    is_confirmed: bool = False
    """Whether the result is final, and not only a scout's."""


@dataclass(slots=True, eq=False)
class Market:
    event: "Event"
    key: str
    """The id of the market's type, and then any specifiers: `18/total=2.5`."""
    producer: int | None = None
    other_producer_ms: int = 0
    """The time of the last message about it from another producer."""
    status: Status = Status.INACTIVE
    cashout_status: int = CashoutStatus.AVAILABLE
    status_ms: int = 0
    prices: dict[str, Price] = field(default_factory=dict)
    priced_ms: int = 0
    is_priced_by_api: bool = False
    """Whether it is a withdrawn line, whose prices are from the probabilities API."""
    withdrawn_ms: int = 0
    """No producer's price from before this time may be used."""
    settlements: dict[str, Settlement] = field(default_factory=dict)
    rolled_back_ms: int = 0
    """No result from before this time may be used."""
    unreadable_cancel_ms: int | None = None
    as_of_ms: int = 0
    """The time of its last update, or 0 if it has had none."""
    published_producer: int | None = None
    """The producer of its last update."""

    @property
    def id(self) -> str:
        return f"{self.event.id}/{self.key}"

    @property
    def type_id(self) -> str:
        return self.key.partition("/")[0]

    @property
    def results(self) -> dict[str, Result]:
        return {id_: each.result for id_, each in self.settlements.items() if each.result}

    @property
    def is_open(self) -> bool:
        is_offered = self.status is Status.ACTIVE or self.is_priced_by_api
        return is_offered and bool(self.prices) and self.cashout_status == CashoutStatus.AVAILABLE

    @property
    def is_settled_without_results(self) -> bool:
        """Whether a recovery says that it is settled, and we have never had or published it."""
        return self.status is Status.SETTLED and not (self.settlements or self.as_of_ms)

    def withdraw_prices(self, at_ms: int = 0) -> None:
        """Suspend it until the provider prices it again."""
        self.prices, self.is_priced_by_api = {}, False
        self.withdrawn_ms = max(self.withdrawn_ms, at_ms)

    def withdraw_results(self, at_ms: int) -> None:
        """Drop the results up to this time."""
        self.settlements = {id_: s for id_, s in self.settlements.items() if s.at_ms > at_ms}
        if self.status is Status.SETTLED:
            self.status = Status.SUSPENDED

    def close_if_decided(self) -> None:
        results = self.results
        if results and results.keys() >= self.prices.keys() | self.settlements.keys():
            self.status = Status.SETTLED
            self.withdraw_prices()


@dataclass(slots=True, eq=False)
class Event:
    id: str
    sport_id: str | None = None
    markets: dict[str, Market] = field(default_factory=dict)
    scheduled_ms: int | None = None
    """Its start, as the last `fixture_change` gave it."""
    rescheduled_ms: int = 0
    """The time of that message."""
    superseded_start_ms: int | None = None
    """The fixture's start before that message. The API's cache can go on giving it."""
    producers_in_play: frozenset[int | None] = frozenset()
    """The producers that say that it has started."""
    state_ms: dict[int | None, int] = field(default_factory=dict)
    """When each producer last said whether it has started."""
    started_ms: int = 0
    stopped_ms: int = 0
    """When betting was last stopped. No earlier message may open a market."""
    withdrawn_ms: int = 0
    """No price from before this time may be used."""
    is_betting: bool = False
    """Whether the live producer has opened betting, and has not stopped it since."""
    has_all_markets: bool = False
    """Whether the markets that we forgot have been read back from the store."""

    def market(self, key: str) -> Market:
        if key not in self.markets:
            self.markets[key] = Market(self, key)
        return self.markets[key]

    def priced_markets(self) -> list[Market]:
        """List the markets that are open, or that a change of status alone would open."""
        return [m for m in self.markets.values() if m.prices]

    def stop_betting(self, at_ms: int) -> list[Market]:
        """Note the stop, and return the withdrawn lines that it suspends."""
        self.stopped_ms, self.is_betting = max(self.stopped_ms, at_ms), False
        return self.withdraw_lines()

    def withdraw_lines(self) -> list[Market]:
        """Withdraw the API's prices, which no message would suspend. Return their markets."""
        lines = [market for market in self.markets.values() if market.is_priced_by_api]
        for market in lines:
            market.withdraw_prices()
        return lines


class Events(dict[str, Event]):
    """The events by id. Looking one up with `[]` adds it."""

    def __missing__(self, event_id: str) -> Event:
        event = self[event_id] = Event(event_id)
        return event

    def find_market(self, market_id: str) -> Market | None:
        event_id, _, key = market_id.partition("/")
        return self[event_id].markets.get(key) if event_id in self else None

    def forget_halted(self, now_ms: int) -> None:
        oldest_ms = to_ms(from_ms(now_ms) - HALTED_MARKETS_KEPT)
        for event in list(self.values()):
            event.has_all_markets = False
            event.markets = {
                key: market
                for key, market in event.markets.items()
                if market.as_of_ms > oldest_ms or (market.is_open and not market.is_priced_by_api)
            }
            if not event.markets:
                del self[event.id]
