"""Holds all that Sportradar has told us, and converts it to and from the engine's markets."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from cashout_contracts.markets import MarketStatus, MarketUpdated, Result
from cashout_contracts.parsing import first_fault
from cashout_domain import markets as stored
from cashout_feed.common.changes import Change, Notes, Unreadable, from_ms, suspension, to_ms
from cashout_feed.uof import kinds
from cashout_feed.uof.markets import (
    ENDED,
    LIVE,
    CashoutStatus,
    Event,
    Events,
    Market,
    Settlement,
    Status,
)
from cashout_feed.uof.names import Fixture, Names
from cashout_feed.uof.notes import NO_WINDOW, Betstops, Cancels
from cashout_feed.uof.outcomes import Price

_SOURCE_PREFIX = "uof:"
_API_SUFFIX = "/probabilities"
"""This source has no heartbeats, so the engine judges each of its prices by its own age."""
_SPORT_GROUP = "sport:"
_LONG_EVENTS = ("sr:season:", "sr:tournament:", "sr:simple_tournament:")
"""Their outrights go on after they start, and stop at each `next_betstop` instead."""


def source_of(producer: int) -> str:
    return f"{_SOURCE_PREFIX}{producer}"


class State:
    def __init__(self, delay_seconds: float) -> None:
        self.notes: Notes = {}
        """The notes that have changed since they were last saved."""
        self.events = Events()
        self.names = Names()
        self.cancels = Cancels(self.notes)
        self.betstops = Betstops(self.notes)
        self._delay_seconds = delay_seconds

    def updates(self, markets: Iterable[Market], as_of_ms: int = 0) -> Iterator[Change]:
        """Yield each market's update. `as_of` never falls, or the update could not end a halt."""
        for market in markets:
            if market.is_settled_without_results:
                continue  # The engine may still have its results, and we have none.
            source = None if market.producer is None else source_of(market.producer)
            if market.is_priced_by_api:
                source, at_ms = source_of(LIVE) + _API_SUFFIX, market.priced_ms
            else:
                at_ms = as_of_ms
            market.as_of_ms = max(market.as_of_ms, at_ms)
            market.published_producer = market.producer
            try:
                yield MarketUpdated.model_validate(self._fields(market) | {"source": source})
            except ValidationError as error:
                yield Unreadable(market.id, str(first_fault(error)))
                yield suspension(market.id, from_ms(market.as_of_ms), source)

    def forget_halted(self, now_ms: int) -> None:
        self.events.forget_halted(now_ms)
        self.cancels.forget(self.events.find_market)
        for event_id in self.names.fixtures.keys() - self.events.keys():
            del self.names.fixtures[event_id]

    def restore_notes(self, notes: Mapping[str, Any]) -> None:
        self.cancels.restore(notes)
        self.betstops.restore(notes)

    def restore_market(self, found: stored.Market) -> Market:
        """Take a market from the store. The API's prices are left out, as they are out of date."""
        event_id, _, key = found.market_id.partition("/")
        is_open = found.status is MarketStatus.OPEN
        market = (event := self.events[event_id]).market(key)
        producer, is_from_api, _ = (found.source or "").partition(_API_SUFFIX)
        market.producer = market.published_producer = int(producer.removeprefix(_SOURCE_PREFIX))
        market.as_of_ms = market.rolled_back_ms = to_ms(found.as_of)
        for id_, selection in found.selections.items():
            if selection.result:
                result = Result.model_validate(selection.result, from_attributes=True)
                market.settlements[id_] = Settlement(result)
            elif selection.has_price and not is_from_api:
                market.status = Status.ACTIVE if is_open else Status.SUSPENDED
                if is_open:  # Otherwise its cashout may be paused, which a status does not undo.
                    market.prices[id_] = _restored_price(selection, found.is_inactive(id_))
        if found.status is MarketStatus.CLOSED:
            market.status = Status.SETTLED
        if found.delay_seconds:  # A suspended market may have its delay from the live producer.
            event.producers_in_play |= {market.producer if is_open else LIVE}
        for group in found.groups:
            if group.startswith(_SPORT_GROUP):
                event.sport_id = group.removeprefix(_SPORT_GROUP)
        return market

    def recall(self, event_id: str, markets: Iterable[stored.Market]) -> None:
        """Take back the event's markets that we have forgotten."""
        for found in markets:
            known = self.events.find_market(found.market_id)
            if known is None or known.is_settled_without_results:
                self.restore_market(found)
            if self.cancels.voids(found.market_id) is None:
                for void in found.voids or ():
                    start_ms, end_ms = (to_ms(at) if at else None for at in (void.start, void.end))
                    window = (start_ms, end_ms) if start_ms else NO_WINDOW
                    self.cancels.set(found.market_id, window, end_ms or 0, in_force=True)
        self.events[event_id].has_all_markets = True

    def _fields(self, market: Market) -> dict[str, Any]:
        event, results, prices = market.event, market.results, market.prices
        type_id, _, listed = market.key.partition("/")
        specifiers = dict(pair.partition("=")[::2] for pair in listed.split("|"))
        outcomes = prices | results
        described = self.names.describe(event.id, type_id, specifiers.get("variant"))
        names = self.names.of(event.id, described, specifiers, outcomes)
        fixture = self.names.fixtures.get(event.id)
        event.sport_id = event.sport_id or (fixture.sport_id if fixture else None)
        groups = [f"event:{event.id}", *([_SPORT_GROUP + event.sport_id] if event.sport_id else [])]
        unreadable_ms = market.unreadable_cancel_ms
        return {
            "market_id": market.id,
            "sequence": 0,
            "as_of": from_ms(market.as_of_ms),
            "status": _published_status(market),
            "delay_seconds": self._delay_seconds if event.producers_in_play else 0,
            "starts_at": _starts_at(event, fixture),
            "winners": kinds.winners(type_id, described, specifiers, outcomes),
            "can_refund": any(price.probabilities for price in prices.values())
            or kinds.can_refund(type_id, described, specifiers, outcomes),
            "voids": self.cancels.voids(market.id),
            # Any earlier bet may be void. A deduction of unknown size stops just those bets.
            "deductions": [{"at": from_ms(unreadable_ms)}] if unreadable_ms else None,
            "groups": groups,
            "event_id": event.id,
            "event_name": names.event,
            "name": names.market,
            "selections": [
                {"selection_id": id_, "name": name}
                | ({"result": results[id_]} if id_ in results else prices[id_]._asdict())
                for id_, name in names.outcomes.items()
            ],
        }


def _starts_at(event: Event, fixture: Fixture | None) -> datetime | None:
    if event.id.startswith(_LONG_EVENTS):
        return None
    starts = [event.scheduled_ms]
    if fixture and fixture.starts_ms != event.superseded_start_ms:
        starts.append(fixture.starts_ms)
    earliest_ms = min(filter(None, starts), default=None)  # If they differ, that is the safe one.
    return from_ms(earliest_ms) if earliest_ms else None


def _published_status(market: Market) -> MarketStatus:
    if market.status in ENDED or market.cashout_status == CashoutStatus.ENDED:
        return MarketStatus.CLOSED
    return MarketStatus.OPEN if market.is_open else MarketStatus.SUSPENDED


def _restored_price(selection: stored.Selection, is_inactive: bool) -> Price:
    odds, win = (None if n is None else str(n) for n in (selection.odds, selection.probability))
    active = False if is_inactive else None
    if win is None or selection.refund is None:
        return Price(odds, win, None, active)
    parts = {name: getattr(selection, name) for name in ("half_win", "refund", "half_lose")}
    return Price(odds, None, {"win": win} | {k: str(v or 0) for k, v in parts.items()}, active)
