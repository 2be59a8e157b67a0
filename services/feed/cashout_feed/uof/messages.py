"""Applies each kind of Sportradar's event messages to the event's markets."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cashout_contracts.fields import read_id
from cashout_feed.common.changes import FeedError
from cashout_feed.uof.documents import kind_of, number, required
from cashout_feed.uof.markets import ENDED, Event, Market, Markets, Status, Window
from cashout_feed.uof.names import Names
from cashout_feed.uof.outcomes import VOID, Price, read_prices, read_results

LIVE, PREMATCH = 1, 3

_STATUSES: dict[int | None, Status] = {None: Status.ACTIVE, **{int(s): s for s in Status}}
_NOT_STARTED = 0
_CONFIRMED = 2
_FIXTURE_CANCELLED = 3


class Message(NamedTuple):
    root: Element
    event: Event
    producer: int | None
    at_ms: int
    markets: Markets
    names: Names

    def listed(self, path: str) -> Iterator[tuple[str, Element]]:
        """Yield the key and the element of each market at this path."""
        for element in self.root.iterfind(path):
            pairs = [pair for pair in element.get("specifiers", "").split("|") if pair]
            specifiers = "|".join(sorted(pairs, key=lambda pair: pair.partition("=")))
            key = required(element, "id") + (specifiers and f"/{specifiers}")
            _check_id(f"{self.event.id}/{key}")
            yield key, element

    def market(self, key: str) -> Market:
        market = self.event.market(key)
        market.producer = market.producer or self.producer
        return market

    def window(self) -> Window | None:
        bounds = [number(self.root, "start_time"), number(self.root, "end_time")]
        return None if bounds == [None, None] else bounds


def is_event_message(root: Element) -> bool:
    return kind_of(root) in _HANDLERS


def apply(root: Element, at_ms: int, markets: Markets, names: Names) -> list[Market]:
    """Return the markets to publish. After a `FeedError` the event may be partly changed."""
    event = markets.event(_check_id(required(root, "event_id")))
    message = Message(root, event, number(root, "product"), at_ms, markets, names)
    return list(dict.fromkeys(_HANDLERS[kind_of(root)](message)))


def _check_id(text: str) -> str:
    try:
        return read_id(text)
    except ValueError:
        raise FeedError("has an id that is too long, or has a control character") from None


def _odds_change(message: Message) -> Iterator[Market]:
    event = message.event
    was_in_play = bool(event.started_for)
    _update_in_play(message)
    for key, element in message.listed("{*}odds/{*}market"):
        status = _STATUSES.get(number(element, "status"), Status.SUSPENDED)
        if status is Status.SETTLED and key not in event.markets:
            continue  # The engine may still have its results, and this message has none.
        market, prices = message.market(key), read_prices(element)
        if _may_change(market, message, status):
            _reprice(market, message, status, prices)
            cashout_status = number(element, "cashout_status")
            if prices or cashout_status is not None:
                market.cashout_status = 1 if cashout_status is None else cashout_status
            yield market
    if was_in_play != bool(event.started_for):
        yield from event.active_markets()  # Their delay has changed.


def _update_in_play(message: Message) -> None:
    """Unless the live producer says that an event has not started, its prices are in play."""
    event, state = message.event, message.root.find("{*}sport_event_status")
    if state is not None and number(state, "status") == _NOT_STARTED:
        event.started_for -= {message.producer}
    elif state is not None or message.producer == LIVE:
        event.started_for |= {message.producer}


def _may_change(market: Market, message: Message, status: Status) -> bool:
    """Whether to apply the message. At a handover they come in any order, and live ones win."""
    producer = message.producer
    if status in ENDED:
        return True
    if producer == market.producer:  # A recovery's snapshot can arrive after a newer message.
        return status is not Status.ACTIVE or message.at_ms >= market.sent_ms
    if (market.producer, producer) == (LIVE, PREMATCH):
        given_back = market.status in (Status.HANDED_OVER, Status.INACTIVE)
        return given_back and status is Status.ACTIVE and LIVE not in market.event.started_for
    return status is not Status.HANDED_OVER


def _reprice(market: Market, message: Message, status: Status, prices: dict[str, Price]) -> None:
    if status is Status.CANCELLED:
        _void(market, message, list(prices))
        return
    # An outright goes on after some of its outcomes are settled. No other ended market does.
    goes_on = status is Status.ACTIVE and bool(prices.keys() - market.results.keys())
    if market.status is Status.CANCELLED or (market.status is Status.SETTLED and not goes_on):
        return
    same_producer = market.producer == message.producer
    if prices or not same_producer or status is Status.INACTIVE:
        market.prices = prices
    market.producer, market.status = message.producer or market.producer, status
    market.sent_ms = max(market.sent_ms, message.at_ms) if same_producer else message.at_ms


def _bet_stop(message: Message) -> Iterator[Market]:
    stopped = set(message.root.get("groups", "").split("|")) - {""} or {"all"}
    is_deactivation = number(message.root, "market_status") == Status.INACTIVE
    for market in message.event.active_markets():
        groups = message.names.groups(market.type_id)
        if "all" in stopped or not groups or stopped & groups:
            market.status, market.sent_ms = Status.SUSPENDED, max(market.sent_ms, message.at_ms)
            if is_deactivation:
                market.status, market.prices = Status.INACTIVE, {}
            yield market


def _bet_settlement(message: Message) -> Iterator[Market]:
    is_confirmed = number(message.root, "certainty") == _CONFIRMED
    for key, element in message.listed("{*}outcomes/{*}market"):
        market = message.market(key)
        if market.status is not Status.CANCELLED:
            results = read_results(element)
            is_weaker = market.is_confirmed and not is_confirmed
            merged = results | market.results if is_weaker else market.results | results
            market.results = {id_: result for id_, result in merged.items() if result}
            market.status, market.is_confirmed = Status.SETTLED, is_confirmed or is_weaker
        yield market


def _rollback_bet_settlement(message: Message) -> Iterator[Market]:
    for key, _ in message.listed("{*}market"):
        market = message.market(key)
        if market.status is not Status.CANCELLED:
            market.withdraw()
        yield market


def _bet_cancel(message: Message, *, rollback: bool = False) -> Iterator[Market]:
    for key, element in message.listed("{*}market"):
        market = message.market(key)
        if window := message.window():
            message.markets.set_window(market, window, cancelled=not rollback)
        elif rollback:
            market.withdraw()
        else:
            _void(market, message, list(read_results(element)))
        yield market


def _void(market: Market, message: Message, listed_ids: list[str]) -> None:
    described_ids = message.names.outcome_ids(market.type_id)
    ids = [*market.prices, *market.results, *listed_ids, *described_ids]
    market.status, market.results = Status.CANCELLED, dict.fromkeys(ids, VOID)


def _fixture_change(message: Message) -> Iterator[Market]:
    if message.event.markets:
        message.names.want_fixture(message.event.id)
    if number(message.root, "change_type") == _FIXTURE_CANCELLED:
        for market in message.event.priced_markets():
            market.withdraw()
            yield market


_HANDLERS: dict[str, Callable[[Message], Iterator[Market]]] = {
    "odds_change": _odds_change,
    "cashout": _odds_change,  # The answer of the probabilities call has the same shape.
    "bet_stop": _bet_stop,
    "bet_settlement": _bet_settlement,
    "rollback_bet_settlement": _rollback_bet_settlement,
    "bet_cancel": _bet_cancel,
    "rollback_bet_cancel": partial(_bet_cancel, rollback=True),
    "fixture_change": _fixture_change,
}
