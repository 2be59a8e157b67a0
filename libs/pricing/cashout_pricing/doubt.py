"""Whether a market can be trusted. Everything that prices asks here."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from cashout_contracts.markets import MarketStatus
from cashout_contracts.reasons import Cause
from cashout_domain.markets import Book, DoubtReason, Market, MarketSnapshot, Selection
from cashout_pricing.terms import Terms

_CAUSES: Mapping[DoubtReason, Cause] = {
    DoubtReason.UNREADABLE: Cause.MARKET_SUSPENDED,
    DoubtReason.SOURCE_DOWN: Cause.MARKET_SUSPENDED,
    DoubtReason.IMPOSSIBLE_BOOK: Cause.PRICE_MISSING,
    DoubtReason.OUT_OF_SEQUENCE: Cause.PRICE_STALE,
    DoubtReason.SOURCE_SILENT: Cause.PRICE_STALE,
    DoubtReason.INTAKE_BEHIND: Cause.PRICE_STALE,
    DoubtReason.STARTED: Cause.PRICE_STALE,
    DoubtReason.TOO_OLD: Cause.PRICE_STALE,
}
_PRICE_ONLY_REASONS = (DoubtReason.STARTED, DoubtReason.TOO_OLD)
"""These two do not apply to a result. Every other doubt does."""


class Doubt(NamedTuple):
    reason: DoubtReason
    since: datetime
    """The doubt began no later than this."""


def doubt_about(
    market: Market, snapshot: MarketSnapshot, terms: Terms, *, is_decided: bool
) -> Doubt | None:
    """Why, and since when, a leg's price or result on this market cannot be trusted."""
    doubt = _market_doubt(market, snapshot, terms)
    return None if is_decided and doubt and doubt.reason in _PRICE_ONLY_REASONS else doubt


def cause_for_result(market: Market, snapshot: MarketSnapshot, terms: Terms) -> Cause | None:
    """Why a leg that this market has decided gets no offer."""
    doubt = doubt_about(market, snapshot, terms, is_decided=True)
    return _CAUSES[doubt.reason] if doubt else None


def cause_for_selection(
    market: Market, selection_id: str, snapshot: MarketSnapshot, terms: Terms
) -> Cause | None:
    """Why a leg on this selection gets no offer. If several causes apply, the first in `Cause`."""
    selection = market.selections.get(selection_id)
    if selection and selection.result:
        return cause_for_result(market, snapshot, terms)
    if market.status is MarketStatus.CLOSED:
        return Cause.MARKET_CLOSED
    if market.status is MarketStatus.SUSPENDED or market.is_inactive(selection_id):
        return Cause.MARKET_SUSPENDED
    doubt = _market_doubt(market, snapshot, terms)
    cause = _CAUSES[doubt.reason] if doubt else None
    if cause is Cause.MARKET_SUSPENDED or _has_usable_price(market, selection, snapshot.now):
        return cause
    return Cause.PRICE_MISSING


def max_price_age(terms: Terms, *, in_play: bool, can_detect_start: bool) -> timedelta:
    """How old a price may be. `can_detect_start` means that we would notice if play began."""
    if in_play:
        return terms.max_live_price_age
    return terms.max_price_age if can_detect_start else terms.max_undated_price_age


def price_lifetime(
    terms: Terms, *, in_play: bool, can_detect_start: bool, has_source: bool
) -> timedelta:
    """How long a price stays usable with no update or heartbeat."""
    max_age = max_price_age(terms, in_play=in_play, can_detect_start=can_detect_start)
    return min(max_age, terms.max_source_silence) if has_source else max_age


def is_silent(heard_at: datetime, now: datetime, terms: Terms) -> bool:
    return now - heard_at > terms.max_source_silence


def is_intake_behind(snapshot: MarketSnapshot, terms: Terms) -> bool:
    return snapshot.now - (snapshot.caught_up_at or snapshot.now) > terms.max_intake_lag


def _market_doubt(market: Market, snapshot: MarketSnapshot, terms: Terms) -> Doubt | None:
    now, current_at = snapshot.now, market.current_at
    if market.source_is_down:
        return Doubt(DoubtReason.SOURCE_DOWN, market.source_down_until or now)
    if missed := market.missed_update:
        return Doubt(missed.reason, missed.since)
    if deferred_at := snapshot.deferred_at.get(market.market_id):
        return Doubt(DoubtReason.INTAKE_BEHIND, deferred_at)
    if market.book is Book.IMPOSSIBLE:
        return Doubt(DoubtReason.IMPOSSIBLE_BOOK, market.as_of)
    if market.vouched_at and is_silent(current_at, now, terms):
        return Doubt(DoubtReason.SOURCE_SILENT, current_at + terms.max_source_silence)
    if snapshot.caught_up_at and is_intake_behind(snapshot, terms):
        return Doubt(DoubtReason.INTAKE_BEHIND, snapshot.caught_up_at + terms.max_intake_lag)
    if market.starts_at and now >= market.starts_at and not market.delay_seconds:
        return Doubt(DoubtReason.STARTED, market.starts_at)
    can_detect_start = bool(market.starts_at or market.vouched_at)
    max_age = max_price_age(
        terms, in_play=bool(market.delay_seconds), can_detect_start=can_detect_start
    )
    if now - current_at > max_age:
        return Doubt(DoubtReason.TOO_OLD, current_at + max_age)
    return None


def _has_usable_price(market: Market, selection: Selection | None, now: datetime) -> bool:
    if not (selection and selection.has_price) or market.book is Book.NO_WINNER_LEFT:
        return False
    if market.can_refund and selection.refund is None:
        return False
    held_until = selection.held_until
    if selection.probability is None and market.book_held_until:
        held_until = market.book_held_until
    return held_until is None or now >= held_until
