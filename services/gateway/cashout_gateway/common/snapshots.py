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
from cashout_pricing.policies import is_in_shadow
from cashout_pricing.price import blocking_reason, indicative_price, min_stake_minor, price
from cashout_pricing.terms import Terms

_MAX_CHANGES = 5


def bet_snapshot(
    bet: Bet,
    market_snapshot: MarketSnapshot,
    terms: Terms,
    orders: Iterable[Order],
    wallet: WalletStatus | None,
    changes: Sequence[BetChange],
    *,
    for_staff: bool = False,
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
        indicative=indicative(bet, market_snapshot, terms, for_staff=for_staff),
        stake_range=_stake_range(bet, terms),
        pending=pending,
        last_cashout=bet.last_cashout,
        orders=tuple(order.summary(bet) for order in orders if order.bet_id == bet.bet_id),
        wallet=wallet,
        changes=tuple(changes[-_MAX_CHANGES:]) or None,
    )


def indicative(
    bet: Bet, market_snapshot: MarketSnapshot, terms: Terms, *, for_staff: bool = False
) -> Indicative:
    """Staff also see what a bet in shadow is worth."""
    if reason := blocking_reason(bet):
        return Indicative(reason=reason)
    shadow = (for_staff and is_in_shadow(bet, market_snapshot)) or None
    priced = (indicative_price if shadow else price)(
        bet, bet.remaining_minor, market_snapshot, terms
    )
    if isinstance(priced, Cause):
        return Indicative(reason=Reason.OFFER_UNAVAILABLE, cause=priced, shadow=shadow)
    amount = bet.money(priced.amount_minor)
    return Indicative(amount=amount, delay_seconds=priced.delay_seconds, shadow=shadow)


def legs_now(bet: Bet, market_snapshot: MarketSnapshot) -> tuple[LegNow, ...]:
    return tuple(LegNow(**shown_leg(bet, leg, market_snapshot)) for leg in bet.legs)


def _stake_range(bet: Bet, terms: Terms) -> StakeRange | None:
    if blocking_reason(bet) not in (None, Reason.LOCK_CONFLICT):
        return None
    min_minor, max_minor = min_stake_minor(bet, terms), bet.remaining_minor
    # If the stake cannot be split into two valid parts, only all of it can be cashed out.
    min_minor = min_minor if 2 * min_minor <= max_minor else max_minor
    return StakeRange(min=bet.money(min_minor), max=bet.money(max_minor), step=bet.money(1))
