"""Whether a bet's markets were halted, however briefly, while its cashout waited."""

from datetime import datetime

from cashout_domain.bets import Bet, Leg, PendingCashout
from cashout_domain.markets import Market, MarketSnapshot, Part
from cashout_pricing.builders import open_parts
from cashout_pricing.legs import markets_of


def was_halted_in_queue(bet: Bet, snapshot: MarketSnapshot, tapped_at: datetime) -> bool:
    """Whether a halt or a fault of a feed began or ended while the tap waited in Kafka.

    This includes a market that now has a result, since the result may have come after the tap.
    """
    for market in _markets(bet, snapshot):
        for at in (market.last_halt_at, market.source_down_until):
            if at and at > tapped_at:
                return True
    return False


def was_halted_in_delay(bet: Bet, pending: PendingCashout, snapshot: MarketSnapshot) -> bool:
    """Whether a selection was suspended, or its feed was at fault, at any time in the delay."""
    starts = pending.start_positions
    markets = {market.market_id: market for market in _markets(bet, snapshot)}
    for market_id, start in starts.items():
        # A market is missing if a bet builder no longer depends on it.
        if (market := markets.get(market_id)) is None:
            return True
        down_until = market.source_down_until
        was_down = down_until and pending.started_at and down_until >= pending.started_at
        if market.halted_since(start) or market.source_is_down or was_down:
            return True
    watched: list[Leg | Part] = list(bet.priced_legs)
    watched += [part for leg in bet.priced_legs for part in open_parts(bet, leg, snapshot)]
    return any(
        snapshot.markets[each.market_id].is_inactive(each.selection_id, starts[each.market_id])
        for each in watched
        if each.market_id in starts
    )


def _markets(bet: Bet, snapshot: MarketSnapshot) -> list[Market]:
    return [m for leg in bet.priced_legs if not leg.result for m in markets_of(leg, snapshot)]
