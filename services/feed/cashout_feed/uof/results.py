"""Applies settlements, cancels and their rollbacks. Each function yields the markets to publish."""

from collections.abc import Iterator

from cashout_feed.common.changes import FeedError
from cashout_feed.uof.documents import number, time_ms
from cashout_feed.uof.kinds import has_players
from cashout_feed.uof.markets import Market, Settlement, Status
from cashout_feed.uof.messages import Message
from cashout_feed.uof.notes import NO_WINDOW, Window
from cashout_feed.uof.outcomes import NO_PRICE, read_result

_CONFIRMED = 2


def bet_settlement(message: Message) -> Iterator[Market]:
    """Only the listed outcomes change, since one scorer can be settled while the match goes on."""
    is_confirmed = number(message.root, "certainty") == _CONFIRMED
    for market, element in message.markets("{*}outcomes/{*}market"):
        try:
            results = message.outcomes(market, element, read_result, None)
        except FeedError as error:
            _withdraw_market(message, market, error)
        else:
            for id_, result in results.items():
                settlement = Settlement(result, message.at_ms, is_confirmed and bool(result))
                known = market.settlements.get(id_)
                if is_confirmed or not (known and known.is_confirmed):
                    _settle(market, id_, settlement)
            # With no prices we do not know who else is in a market of players.
            if market.prices or not has_players(results):
                market.close_if_decided()
        yield market


def rollback_bet_settlement(message: Message) -> Iterator[Market]:
    for market, element in message.markets("{*}market"):
        try:
            listed = message.outcomes(market, element, lambda _: None, None)
        except FeedError as error:
            _withdraw_market(message, market, error)
        else:
            for id_ in listed:
                _settle(market, id_, Settlement(None, message.at_ms))
            if not listed:
                _withdraw_market(message, market)
            elif market.status is Status.SETTLED:
                market.status = Status.SUSPENDED
        yield market


def bet_cancel(message: Message, *, in_force: bool = True) -> Iterator[Market]:
    """A cancel voids bets, and leaves the market's status, prices and results as they are."""
    cancels = message.state.cancels
    for market, _ in message.markets("{*}market"):
        try:
            window = time_ms(message.root, "start_time"), time_ms(message.root, "end_time")
        except FeedError as error:
            message.report(market.key, error)
            market.unreadable_cancel_ms = message.now_ms
        else:
            if not in_force:
                _roll_back_cancel(message, market, window)
            # A recovery's repeat may have a later time, and must not void more bets.
            elif not ("request_id" in message.root.attrib and cancels.was_sent(market.id, window)):
                cancels.set(market.id, window, message.at_ms, in_force=True)
        yield market


def _roll_back_cancel(message: Message, market: Market, window: Window) -> None:
    cancels = message.state.cancels
    if window == NO_WINDOW:
        # Version 0.1.0 stored a cancel as void results.
        is_all_void = all(result.void_factor == 1 for result in market.results.values())
        if is_all_void and cancels.voids(market.id) is None:
            market.withdraw_results(0)
        # A cancelled market is seldom priced, so its last price may be long out of date.
        market.withdraw_prices(message.at_ms)
        if market.status is Status.CANCELLED:
            market.status = Status.SUSPENDED
    cancels.set(market.id, window, message.at_ms, in_force=False)


def _settle(market: Market, outcome_id: str, settlement: Settlement) -> None:
    """The outcome also loses its price, so that a rollback cannot bring that back."""
    known = market.settlements.get(outcome_id)
    if settlement.at_ms >= max(market.rolled_back_ms, known.at_ms if known else 0):
        market.settlements[outcome_id] = settlement
        if outcome_id in market.prices:
            market.prices[outcome_id] = NO_PRICE
    elif known and not known.is_confirmed and known.result != settlement.result:
        # It is late, but we cannot be sure which is right. A restored result is never confirmed.
        market.settlements[outcome_id] = known._replace(result=None)


def _withdraw_market(message: Message, market: Market, error: FeedError | None = None) -> None:
    if error:
        message.report(market.key, error)
    market.rolled_back_ms = max(market.rolled_back_ms, message.at_ms)
    market.withdraw_prices(message.at_ms)
    market.withdraw_results(message.at_ms)
