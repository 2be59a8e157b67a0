"""The scopes that apply to a bet, for both controls and policies."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from cashout_contracts.controls import EVERYTHING, Scope
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import MarketSnapshot, Part
from cashout_domain.orders import Order
from cashout_pricing.legs import with_parts

_TIME_TO_NOTICE_A_STOP = timedelta(minutes=5)


def covering(
    bet: Bet, legs: Iterable[Leg | Part], snapshot: MarketSnapshot
) -> list[tuple[Scope, str]]:
    """Each scope and id that covers the bet, directly or through one of the given legs."""
    found = [(Scope.ALL, EVERYTHING), (Scope.ACCOUNT, bet.account_id), (Scope.BET, bet.bet_id)]
    found += [(Scope.GROUP, group) for group in bet.groups]
    for leg in legs:
        found.append((Scope.MARKET, leg.market_id))
        if market := snapshot.markets.get(leg.market_id):
            found += [(Scope.GROUP, group) for group in market.all_groups]
    return found


def control_scopes(bet: Bet, snapshot: MarketSnapshot) -> list[tuple[Scope, str]]:
    """Each scope and id whose controls apply to the bet, with those of a bet builder's parts.

    A decided leg counts too: its market may be stopped because the result is in doubt.
    """
    legs = (each for leg in bet.priced_legs for each in with_parts(leg, snapshot))
    return covering(bet, legs, snapshot)


def is_held(bet: Bet, snapshot: MarketSnapshot, since: datetime | None = None) -> bool:
    """Whether a hold covers the bet now or, with `since`, did at any time from then on."""
    if not (held_until := snapshot.held_until):
        return False
    since = since or snapshot.now
    return any(held_until.get(each, since) > since for each in control_scopes(bet, snapshot))


def is_canceled_by_stop(order: Order, bet: Bet, snapshot: MarketSnapshot) -> bool:
    """Whether a hold with `cancel_orders` has covered the bet since the order was placed.

    A hold that has ended counts too, so the outcome does not depend on when commit looks. But a
    bet's legs and their markets' groups can change, so through those it counts only for a while.
    """
    if not (ends := snapshot.orders_canceled_until):
        return False
    since = order.placed_at or snapshot.now
    if any(ends.get(each, since) > since for each in covering(bet, (), snapshot)):
        return True
    since = max(since, snapshot.now - _TIME_TO_NOTICE_A_STOP)
    return any(ends.get(each, since) > since for each in control_scopes(bet, snapshot))
