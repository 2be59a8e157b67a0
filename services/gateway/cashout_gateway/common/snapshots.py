"""Builds the snapshot of a bet that its customer sees. There is no I/O here."""

from collections.abc import Iterable, Sequence

from cashout_contracts.http import (
    BetChange,
    BetSnapshot,
    Indicative,
    LegNow,
    PendingCashout,
    StakeRange,
    WalletStatus,
)
from cashout_contracts.reasons import Cause, Reason
from cashout_domain.bets import Bet
from cashout_domain.markets import MarketSnapshot
from cashout_domain.orders import Order
from cashout_pricing.legs import shown_leg
from cashout_pricing.price import blocking_reason, min_stake_minor, price
from cashout_pricing.terms import Terms

_MAX_CHANGES = 5


def bet_snapshot(
    bet: Bet,
    market_snapshot: MarketSnapshot,
    terms: Terms,
    orders: Iterable[Order],
    wallet: WalletStatus | None,
    changes: Sequence[BetChange],
) -> BetSnapshot:
    pending = None
    if bet.pending and bet.due_at:
        request = bet.pending.request
        pending = PendingCashout(
            idempotency_key=request.idempotency_key,
            cashout_stake=bet.money(request.stake_minor),
            due_at=bet.due_at,
            order_id=request.order_id,
        )
    return BetSnapshot(
        **dict(bet.summary()),
        bet_id=bet.bet_id,
        bet_version=bet.version,
        currency=bet.currency,
        legs=legs_now(bet, market_snapshot),
        system=bet.system,
        each_way=bet.each_way or None,
        free_bet=bet.free_bet or None,
        outcome=bet.outcome,
        indicative=indicative(bet, market_snapshot, terms),
        stake_range=_stake_range(bet, terms),
        pending=pending,
        last_cashout=bet.last_cashout,
        orders=tuple(order.summary(bet) for order in orders if order.bet_id == bet.bet_id),
        wallet=wallet,
        changes=tuple(changes[-_MAX_CHANGES:]) or None,
    )


def indicative(bet: Bet, market_snapshot: MarketSnapshot, terms: Terms) -> Indicative:
    if reason := blocking_reason(bet):
        return Indicative(reason=reason)
    priced = price(bet, bet.remaining_minor, market_snapshot, terms)
    if isinstance(priced, Cause):
        return Indicative(reason=Reason.OFFER_UNAVAILABLE, cause=priced)
    return Indicative(amount=bet.money(priced.amount_minor), delay_seconds=priced.delay_seconds)


def legs_now(bet: Bet, market_snapshot: MarketSnapshot) -> tuple[LegNow, ...]:
    return tuple(LegNow(**shown_leg(bet, leg, market_snapshot)) for leg in bet.legs)


def _stake_range(bet: Bet, terms: Terms) -> StakeRange | None:
    if blocking_reason(bet) not in (None, Reason.LOCK_CONFLICT):
        return None
    min_minor, max_minor = min_stake_minor(bet, terms), bet.remaining_minor
    # If the stake cannot be split into two valid parts, only all of it can be cashed out.
    min_minor = min_minor if 2 * min_minor <= max_minor else max_minor
    return StakeRange(min=bet.money(min_minor), max=bet.money(max_minor), step=bet.money(1))
