"""Decides which withdrawn lines to price from the probabilities API, and applies its answers."""

from collections.abc import Collection, Iterator
from xml.etree.ElementTree import Element

from cashout_feed.common.changes import Change, FeedError, Unreadable
from cashout_feed.uof.apply import apply
from cashout_feed.uof.documents import kind_of, required_number
from cashout_feed.uof.markets import LIVE, CashoutStatus, Event, Market, Status
from cashout_feed.uof.messages import market_key
from cashout_feed.uof.state import State

# Soccer, basketball, baseball, ice hockey, tennis, handball, table tennis, volleyball,
# field hockey, badminton, beach volleyball and squash.
_COVERED_SPORTS = {f"sr:sport:{n}" for n in (1, 2, 3, 4, 5, 6, 20, 23, 24, 31, 34, 37)}


def withdrawn_lines(state: State) -> list[Market]:
    events = (event for event in state.events.values() if _is_covered(event))
    return [market for event in events for market in event.markets.values() if _is_line(market)]


def stop_all_lines(state: State) -> list[Market]:
    return [market for event in state.events.values() for market in event.withdraw_lines()]


def apply_answer(
    state: State, lines: Collection[Market], answer: Element | None, now_ms: int
) -> Iterator[Change]:
    """Price these lines of one event, and suspend those that the answer does not have."""
    # They were chosen before the request, and the feed may have changed them since.
    unanswered = {line.key: line for line in lines if _is_line(line) and _is_covered(line.event)}
    if answer is not None and unanswered:
        event_id = next(iter(lines)).event.id
        try:
            if (kind_of(answer), answer.get("event_id")) != ("cashout", event_id):
                raise FeedError("is not the probabilities of this event")
            answered = _keep_only(answer, unanswered)
            at_ms = min(required_number(answer, "timestamp"), now_ms)
            unreadable, changed = apply(answer, state, at_ms, now_ms)
            yield from (*unreadable, *state.updates(changed, at_ms))
            unanswered = {key: line for key, line in unanswered.items() if key not in answered}
        except FeedError as error:
            yield Unreadable(f"probabilities/{event_id}", str(error))
    for line in unanswered.values():
        if line.is_priced_by_api:
            line.withdraw_prices()
            yield from state.updates([line], now_ms)


def _is_covered(event: Event) -> bool:
    # Only in play does the engine wait for a new price before it pays.
    is_live = event.is_betting and LIVE in event.producers_in_play
    return is_live and event.sport_id in _COVERED_SPORTS


def _is_line(market: Market) -> bool:
    is_withdrawn = market.status is Status.INACTIVE and market.producer == LIVE
    return is_withdrawn and market.cashout_status == CashoutStatus.AVAILABLE


def _keep_only(answer: Element, keys: Collection[str]) -> set[str]:
    """Remove the other markets from the answer, and return the keys of those that are left."""
    for odds in answer.iterfind("{*}odds"):
        odds[:] = [market for market in odds if market.get("id") and market_key(market) in keys]
    return {market_key(market) for market in answer.iterfind("{*}odds/{*}market")}
