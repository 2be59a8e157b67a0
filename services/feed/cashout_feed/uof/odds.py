"""Applies the messages that price or stop markets. Each function yields the markets to publish."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from cashout_feed.common.changes import FeedError
from cashout_feed.uof.documents import number, time_ms
from cashout_feed.uof.markets import ENDED, LIVE, PREMATCH, CashoutStatus, Event, Market, Status
from cashout_feed.uof.messages import Message
from cashout_feed.uof.outcomes import NO_PRICE, Price, read_price, with_omitted_probabilities

_MARKETS = "{*}odds/{*}market"

_STATUSES: dict[int | None, Status] = {None: Status.ACTIVE, **{int(s): s for s in Status}}
_NOT_STARTED = (0, 6, 8)  # The last two are "delayed" and "postponed".
_CANCELLED_OR_COVERAGE = (3, 5)


def odds_change(message: Message) -> Iterator[Market]:
    event, has_opened, has_suspended = message.event, False, False
    yield from _update_in_play(message)
    for market, element in message.markets(_MARKETS):
        try:
            if not _apply_listed(message, market, element):
                continue
            has_opened |= market.is_open or _is_withdrawn_with_cashout(element)
            has_suspended |= market.status is Status.SUSPENDED
        except FeedError as error:
            message.report(market.key, error)
            market.withdraw_prices(message.at_ms)
        yield market
    if message.producer != LIVE:
        return
    if has_opened:
        event.is_betting |= message.at_ms >= event.stopped_ms
    elif has_suspended and not any(m.status is Status.ACTIVE for m in event.priced_markets()):
        yield from event.stop_betting(message.at_ms)


def probabilities(message: Message) -> Iterator[Market]:
    """Price the withdrawn lines. The answer may be older than the feed, so it changes no other."""
    event = message.event
    for market, element in message.markets(_MARKETS):
        times = market.priced_ms, market.withdrawn_ms, market.as_of_ms, event.stopped_ms
        if market.status is not Status.INACTIVE or message.at_ms < max(times):
            continue
        was_priced = market.is_priced_by_api
        market.withdraw_prices()
        try:
            _price_line(message, market, element)
        except FeedError as error:
            message.report(market.key, error)
        if was_priced or market.is_priced_by_api:
            yield market


def bet_stop(message: Message) -> Iterator[Market]:
    event, at_ms = message.event, message.at_ms
    stopped = set(message.root.get("groups", "").split("|")) - {""} or {"all"}
    is_deactivation = number(message.root, "market_status") == Status.INACTIVE
    if is_deactivation:
        event.withdrawn_ms = max(event.withdrawn_ms, at_ms)
    yield from event.stop_betting(at_ms)
    for market in event.markets.values():
        groups = message.state.names.groups(market.type_id)
        if market.status is Status.ACTIVE and ("all" in stopped or not groups or stopped & groups):
            market.status, market.status_ms = Status.SUSPENDED, max(market.status_ms, at_ms)
            if is_deactivation:
                market.status, market.prices = Status.INACTIVE, {}
            yield market


def fixture_change(message: Message) -> Iterator[Market]:
    event = message.event
    if event.markets:
        message.state.names.want_fixture(event.id, again=True)
    if number(message.root, "change_type") in _CANCELLED_OR_COVERAGE:
        event.withdrawn_ms, event.is_betting = max(event.withdrawn_ms, message.at_ms), False
        for market in event.priced_markets():
            if market.priced_ms <= message.at_ms:
                market.withdraw_prices()
                yield market
    start_ms = time_ms(message.root, "start_time")
    if start_ms and start_ms != event.scheduled_ms and message.at_ms >= event.rescheduled_ms:
        event.scheduled_ms, event.rescheduled_ms = start_ms, message.at_ms
        fixture = message.state.names.fixtures.get(event.id)
        event.superseded_start_ms = fixture.starts_ms if fixture else None
        yield from event.priced_markets()


def _update_in_play(message: Message) -> Iterator[Market]:
    """Unless the live producer says that an event has not started, its prices are in play."""
    event, producer = message.event, message.producer
    state, before = message.root.find("{*}sport_event_status"), event.producers_in_play
    if (state is None and producer != LIVE) or message.at_ms < event.state_ms.get(producer, 0):
        return
    event.state_ms[producer] = message.at_ms
    if state is not None and number(state, "status") in _NOT_STARTED:
        event.producers_in_play -= {producer}
    else:
        event.producers_in_play |= {producer}
    after = event.producers_in_play
    # Go on only if play has begun or been called off, for the event or for the live producer.
    if bool(before) == bool(after) and (LIVE in before) == (LIVE in after):
        return
    if producer in after:
        event.started_ms = max(event.started_ms, message.at_ms)
    for market in event.markets.values():
        if market.producer != LIVE or market.is_priced_by_api:  # The handover may never come.
            market.withdraw_prices()
        yield market  # Its delay may have changed.


def _apply_listed(message: Message, market: Market, element: Element) -> bool:
    """Apply one market of an `odds_change`. Return False if that changes nothing."""
    status, at_ms = _STATUSES.get(number(element, "status"), Status.SUSPENDED), message.at_ms
    cashout_status = number(element, "cashout_status")
    prices = _read_prices(message, market, element)
    if message.producer != market.producer and not _hand_over(message, market, status):
        return False

    is_paused = cashout_status not in (None, CashoutStatus.AVAILABLE)
    is_latest, was_line = at_ms >= market.status_ms, market.is_priced_by_api
    if was_line:
        if status is Status.INACTIVE and not is_paused:
            market.status_ms = max(market.status_ms, at_ms)
            return False
        market.withdraw_prices()
        market.priced_ms = market.status_ms
    was_settled = market.status is Status.SETTLED
    is_unpriced = status in (Status.INACTIVE, *ENDED)
    is_repriced = (bool(prices) or is_unpriced) and at_ms >= market.priced_ms
    if is_repriced:
        _set_prices(message, market, {} if is_unpriced else prices)
    if is_repriced or is_latest:
        _set_betstop(message, market, element, may_clear=is_repriced)
    if is_paused or (is_latest and (is_repriced or cashout_status)):
        market.cashout_status = (
            CashoutStatus.AVAILABLE if cashout_status is None else cashout_status
        )

    if is_latest:
        _set_status(message, market, status)
    elif status is not Status.ACTIVE and market.status is Status.ACTIVE:
        market.status = Status.SUSPENDED  # A halt counts however late it comes.
    elif not (is_repriced or is_paused or was_line):
        return False
    if was_settled or market.prices:
        market.close_if_decided()
    return True


def _hand_over(message: Message, market: Market, status: Status) -> bool:
    """Decide whether another producer's message counts, and if so give it the market.

    At a handover the two producers' messages come in any order, and the live one's win.
    """
    is_latest = message.at_ms >= market.other_producer_ms
    market.other_producer_ms = max(market.other_producer_ms, message.at_ms)
    if status in ENDED:
        return True
    if (market.producer, message.producer) == (LIVE, PREMATCH):
        is_given_back = market.status in (Status.HANDED_OVER, Status.INACTIVE)
        is_wanted = is_given_back and status is Status.ACTIVE
        takes_over = is_wanted and LIVE not in market.event.producers_in_play
    else:
        takes_over = status is not Status.HANDED_OVER
    if takes_over and is_latest:
        market.withdraw_prices()
        market.producer, market.other_producer_ms = message.producer, market.status_ms
        market.status_ms = market.priced_ms = 0
    return takes_over and is_latest


def _read_prices(message: Message, market: Market, element: Element) -> dict[str, Price]:
    return with_omitted_probabilities(message.outcomes(market, element, read_price, NO_PRICE))


def _set_prices(message: Message, market: Market, prices: dict[str, Price]) -> None:
    event, at_ms = market.event, message.at_ms
    is_withdrawn = at_ms < max(market.withdrawn_ms, event.withdrawn_ms)
    if message.producer != LIVE:
        is_withdrawn |= at_ms < event.started_ms or not _may_price_now(message.producer, event)
    for id_, settlement in market.settlements.items():
        if id_ in prices and settlement.at_ms > at_ms:
            prices[id_] = NO_PRICE
    market.prices, market.priced_ms = {} if is_withdrawn else prices, at_ms


def _may_price_now(producer: int | None, event: Event) -> bool:
    """In play, a producer must know that play has begun, and prematch gives way to live."""
    if producer == PREMATCH and LIVE in event.producers_in_play:
        return False
    return not event.producers_in_play or producer in event.producers_in_play


def _set_status(message: Message, market: Market, status: Status) -> None:
    if status is Status.ACTIVE and message.at_ms < market.event.stopped_ms:
        status = Status.SUSPENDED
    market.status, market.status_ms = status, message.at_ms
    if status is Status.CANCELLED:
        message.state.cancels.infer(market.id, message.at_ms)


def _set_betstop(message: Message, market: Market, element: Element, *, may_clear: bool) -> None:
    metadata = element.find("{*}market_metadata")
    at_ms = None if metadata is None else time_ms(metadata, "next_betstop")
    if at_ms and at_ms <= message.now_ms:
        market.withdraw_prices()
    elif at_ms or may_clear:
        message.state.betstops.set(market.id, at_ms)


def _is_withdrawn_with_cashout(element: Element) -> bool:
    statuses = number(element, "status"), number(element, "cashout_status")
    return statuses == (Status.INACTIVE, CashoutStatus.AVAILABLE)


def _price_line(message: Message, market: Market, element: Element) -> None:
    is_active = number(element, "status") in (None, Status.ACTIVE)
    is_available = number(element, "cashout_status") in (None, CashoutStatus.AVAILABLE)
    if (is_active and is_available) or _is_withdrawn_with_cashout(element):
        prices = _read_prices(message, market, element)
        if any(price.probability or price.probabilities for price in prices.values()):
            _set_prices(message, market, prices)
            market.is_priced_by_api = bool(market.prices)
