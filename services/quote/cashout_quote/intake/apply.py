"""Applying any record of `markets` to its market, and noting when halts begin and end."""

from dataclasses import replace
from datetime import datetime

from cashout_contracts.markets import MarketStatus, MarketUpdated, ResetMarket
from cashout_domain.markets import Book, DoubtReason, MissedUpdate, Position
from cashout_quote.intake.jumps import JumpGuard
from cashout_quote.intake.markets import apply_tombstone, apply_update
from cashout_quote.intake.missed import Unreadable, apply_unreadable
from cashout_quote.intake.stored import StoredMarket, stricter, unknown_market

Content = MarketUpdated | ResetMarket | Unreadable | None
"""None is a tombstone."""


def apply_record(
    stored: StoredMarket | None,
    market_id: str,
    content: Content,
    guard: JumpGuard,
    *,
    partition: int,
    arrived_at: datetime,
    now: datetime,
) -> StoredMarket:
    match content:
        case MarketUpdated():
            market = apply_update(stored, content, guard, arrived_at, now, partition)
        case ResetMarket():
            market = _reset(stored or unknown_market(market_id), arrived_at)
        case Unreadable():
            market = apply_unreadable(stored, market_id, content, arrived_at)
        case None:
            market = apply_tombstone(stored, market_id, arrived_at)
    if stored and market is not stored:
        market.last_halt_at = stored.last_halt_at
        if _halts_differ(stored, market):
            # If a halt arrives out of order, assume that it lasted until the newer update came.
            market.last_halt_at = max(
                arrived_at, market.arrived_at, stored.last_halt_at or arrived_at
            )
    return market


def _reset(stored: StoredMarket, at: datetime) -> StoredMarket:
    """Forget the market's sequence, and suspend it. Its results are in doubt until an update."""
    if stored.reset_at and at <= stored.reset_at:
        return stored
    return replace(
        stored,
        sequence=-1,
        groups_sequence=-1,
        deductions_sequence=-1,
        kept_from=None,
        inactive=None,
        ignored_updates=0,
        ignored_as_of=None,
        status=stricter(MarketStatus.SUSPENDED, stored.status),
        halted=Position(-1, at),
        halted_by_feed=False,
        missed_update=MissedUpdate(DoubtReason.OUT_OF_SEQUENCE, at, at),
        reset_at=at,
        as_of=at,
        stated_as_of=at,
        arrived_at=at,
    )


def _halts_differ(before: StoredMarket, after: StoredMarket) -> bool:
    recorded_a_halt = (after.halted, after.inactive) != (before.halted, before.inactive)
    was_late_halt = recorded_a_halt and after.position == before.position
    return was_late_halt or _halts(after) != _halts(before)


def _halts(market: StoredMarket) -> object:
    inactive = [name for name in market.inactive or () if market.is_inactive(name)]
    return market.status, market.missed_update is None, market.book is Book.IMPOSSIBLE, inactive
