"""Applies an event message of any kind, and decides what one that cannot be read costs."""

from collections.abc import Callable, Iterator
from functools import partial
from xml.etree.ElementTree import Element

from cashout_feed.common.changes import Change, Unreadable
from cashout_feed.uof import odds, results
from cashout_feed.uof.documents import kind_of, number, required
from cashout_feed.uof.markets import Event, Market
from cashout_feed.uof.messages import Message, check_id
from cashout_feed.uof.state import State

_Handlers = dict[str, Callable[[Message], Iterator[Market]]]

_ABOUT_PRICES: _Handlers = {
    "odds_change": odds.odds_change,
    "cashout": odds.probabilities,
    "bet_stop": odds.bet_stop,
    "fixture_change": odds.fixture_change,
}
_ABOUT_CANCELS: _Handlers = {
    "bet_cancel": results.bet_cancel,
    "rollback_bet_cancel": partial(results.bet_cancel, in_force=False),
}
_HANDLERS: _Handlers = {
    **_ABOUT_PRICES,
    **_ABOUT_CANCELS,
    "bet_settlement": results.bet_settlement,
    "rollback_bet_settlement": results.rollback_bet_settlement,
}
ABOUT_RESULTS = _HANDLERS.keys() - _ABOUT_PRICES.keys()


def is_event_message(root: Element) -> bool:
    return kind_of(root) in _HANDLERS


def apply(
    root: Element, state: State, at_ms: int, now_ms: int
) -> tuple[list[Unreadable], list[Market]]:
    """Return the parts that were left out, and the markets to publish.

    After a `FeedError` the event may be partly changed.
    """
    event = state.events[check_id(required(root, "event_id"))]
    message = Message(root, event, number(root, "product"), at_ms, now_ms, state)
    changed = list(dict.fromkeys(_HANDLERS[kind_of(root)](message)))
    return message.unreadable, changed


def withdraw_event(kind: str, event: Event, state: State, now_ms: int) -> Iterator[Change]:
    """Withdraw all that an unreadable message of this kind could have changed."""
    event.is_betting = False
    for market in event.markets.values():
        market.withdraw_prices()
        if kind in _ABOUT_CANCELS:
            market.unreadable_cancel_ms = now_ms
        elif kind not in _ABOUT_PRICES:
            market.withdraw_results(now_ms)
    yield from state.updates(event.markets.values(), now_ms)
