"""A cashout is `begin`, then `finish`. With no in-play delay they are one step."""

from datetime import timedelta
from typing import NamedTuple

from cashout_commit.rules.facts import CashedOut, Delayed
from cashout_commit.rules.model import Context, Origin
from cashout_contracts.cashouts import Accept, CommitCashout
from cashout_contracts.money import to_minor
from cashout_contracts.reasons import Cause, Reason
from cashout_pricing.model import Bet, Board, Claim, Pending, Terms
from cashout_pricing.price import Price, blocked, price
from cashout_pricing.tokens import Offer


class Refusal(NamedTuple):
    reason: Reason
    cause: Cause | None = None
    current_minor: int | None = None


def begin(
    bet: Bet, command: CommitCashout, offer: Offer | None, origin: Origin, context: Context
) -> CashedOut | Delayed | Refusal:
    """The guards stand in the order of docs/reasons.md."""
    floor_minor = floor(bet, command)
    if offer is None or (offer.bet_id, offer.account_id) != (bet.bet_id, bet.account_id):
        return Refusal(Reason.TOKEN_INVALID)
    if reason := blocked(bet):
        return Refusal(reason)
    if not bet.priced_version <= offer.bet_version <= bet.version:
        return Refusal(Reason.BET_CHANGED)
    if context.board.now >= offer.expires_at:
        return Refusal(Reason.QUOTE_EXPIRED)
    claim = Claim(
        command.idempotency_key, offer.stake_minor, offer.amount_minor, command.accept, floor_minor
    )
    return start(bet, claim, origin, context)


def floor(bet: Bet, command: CommitCashout) -> int:
    return to_minor(command.min_amount, bet.exponent, "min_amount") if command.min_amount else 0


def start(
    bet: Bet, claim: Claim, origin: Origin, context: Context
) -> CashedOut | Delayed | Refusal:
    """The first check of the price. In play, passing it only starts the delay."""
    priced = price(bet, claim.stake_minor, context.board, context.terms)
    if isinstance(priced, Cause):
        return Refusal(Reason.OFFER_UNAVAILABLE, priced)
    verdict = _pay(claim, priced, context.terms)
    if isinstance(verdict, Refusal) or not priced.delay_seconds:
        return verdict
    pending = Pending(
        claim,
        origin.correlation_id,
        origin.traceparent,
        begun={market.market_id: market.position for market in priced.open_markets},
        delayed=tuple(market.market_id for market in priced.open_markets if market.delay_seconds),
    )
    return Delayed(pending, context.board.now + timedelta(seconds=priced.delay_seconds))


def finish(bet: Bet, context: Context) -> CashedOut | Refusal | None:
    """The second check, or None while it is too soon to make it.

    It waits to hear from each market after the delay. Otherwise a dead feed, or a lagging
    consumer, would pay the price from before a goal.
    """
    pending, due_at, board = bet.pending, bet.due_at, context.board
    if pending is None or due_at is None or board.now < due_at:
        return None
    halted = _halted(pending, board)
    unheard = not halted and any(
        market.as_of < due_at and (market.delay_seconds or market.market_id in pending.delayed)
        for market in (board.markets[market_id] for market_id in pending.begun)
    )
    if unheard and board.now < due_at + context.terms.max_live_price_age:
        return None

    priced = price(bet, pending.claim.stake_minor, board, context.terms)
    if isinstance(priced, Cause):
        return Refusal(Reason.OFFER_UNAVAILABLE, priced)
    if halted:
        return Refusal(Reason.OFFER_UNAVAILABLE, Cause.MARKET_SUSPENDED)
    if unheard:
        return Refusal(Reason.OFFER_UNAVAILABLE, Cause.PRICE_STALE)
    return _pay(pending.claim, priced, context.terms)


def _halted(pending: Pending, board: Board) -> bool:
    """Whether any market has been other than open since the delay began, however briefly."""
    for market_id, begun in pending.begun.items():
        market = board.markets.get(market_id)
        if market is None or (market.halted and market.halted >= begun):
            return True
    return False


def _pay(claim: Claim, priced: Price, terms: Terms) -> CashedOut | Refusal:
    now_minor = priced.amount_minor
    tolerated, whole = terms.tolerance.as_integer_ratio()
    fell_too_far = now_minor * whole < claim.quoted_minor * (whole - tolerated)
    match claim.accept:
        case Accept.QUOTED:
            amount_minor = claim.quoted_minor
        case Accept.HIGHER:
            amount_minor = max(claim.quoted_minor, now_minor)
        case Accept.ANY:
            amount_minor, fell_too_far = now_minor, False
    if fell_too_far or amount_minor < claim.floor_minor:
        return Refusal(Reason.PRICE_CHANGED, current_minor=now_minor)
    return CashedOut(claim.idempotency_key, claim.stake_minor, amount_minor, claim.order_id)
