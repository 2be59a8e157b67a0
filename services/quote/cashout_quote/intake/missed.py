"""Updates that could not be applied, and so put their market in doubt."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from cashout_contracts.markets import MarketStatus
from cashout_domain.markets import DoubtReason, MissedUpdate, Position
from cashout_quote.intake.stored import NEVER, StoredMarket, halt, latest, unknown_market

_MAX_CLOCK_LEAD = timedelta(minutes=1)


class Unreadable(NamedTuple):
    """An update that is not valid, as far as it could be read."""

    sequence: int | None = None
    as_of: datetime | None = None
    has_deductions: bool = False
    has_voids: bool = False
    has_parts: bool = False


def apply_unreadable(
    stored: StoredMarket | None, market_id: str, update: Unreadable, arrived_at: datetime
) -> StoredMarket:
    """Suspend the market and put it in doubt, until a valid update supersedes this one."""
    stored = stored or unknown_market(market_id)
    sequence = stored.sequence if update.sequence is None else update.sequence
    stated_as_of = update.as_of or arrived_at
    as_of = min(stated_as_of, arrived_at)
    if arrived_at < stored.arrived_at and (sequence <= stored.sequence or as_of <= stored.as_of):
        return stored  # The topic is being read again.
    made_at = _feed_time(stated_as_of, arrived_at)
    has_lasting_fields = update.has_deductions or update.has_voids or update.has_parts
    if sequence < stored.sequence and made_at <= _made_at(stored) and not has_lasting_fields:
        # It is older than the stored update. Record only a halt, in case it was a suspension.
        return replace(stored, halted=latest(Position(sequence, as_of), stored.halted))
    sequence = max(sequence, stored.sequence + 1)
    missed = MissedUpdate(
        DoubtReason.UNREADABLE,
        arrived_at,
        made_at,
        sequence,
        update.has_deductions,
        update.has_voids,
        update.has_parts,
    )
    return _put_in_doubt(halt(stored, MarketStatus.SUSPENDED, arrived_at), missed)


def note_ignored_update(stored: StoredMarket, loser: StoredMarket) -> StoredMarket:
    """Put the market in doubt if an ignored update has a lower sequence but the latest time."""
    made_at, newest_at = _made_at(loser), max(_made_at(stored), stored.ignored_as_of or NEVER)
    if loser.sequence >= stored.sequence or made_at <= newest_at:
        return stored
    market = _put_in_doubt(
        stored, MissedUpdate(DoubtReason.OUT_OF_SEQUENCE, loser.arrived_at, made_at)
    )
    return replace(market, ignored_updates=stored.ignored_updates + 1, ignored_as_of=made_at)


def ends_doubt(incoming: StoredMarket, missed: MissedUpdate, stored: StoredMarket) -> bool:
    """Whether the applied update ends the doubt. A repeat of the stored update never does."""
    if (incoming.sequence, incoming.stated_as_of) <= (stored.sequence, stored.stated_as_of):
        return False
    if missed.had_deductions and incoming.deductions_sequence < 0:
        return False
    if missed.had_voids and incoming.voids is None:
        return False
    if missed.had_parts and incoming.depends_on is None:
        return False
    reached = missed.sequence is not None and incoming.sequence >= missed.sequence
    return reached or _made_at(incoming) >= missed.as_of


def _made_at(market: StoredMarket) -> datetime:
    return _feed_time(market.stated_as_of, market.arrived_at)


def _feed_time(stated_as_of: datetime, arrived_at: datetime) -> datetime:
    """Return the feed's stated time, or the arrival time if the feed is over a minute ahead."""
    return stated_as_of if stated_as_of - arrived_at <= _MAX_CLOCK_LEAD else arrived_at


def _put_in_doubt(market: StoredMarket, missed: MissedUpdate) -> StoredMarket:
    """Put the market in doubt, and record a halt so that cashouts in their delay are rejected."""
    if earlier := market.missed_update:
        sequence = None
        if earlier.sequence is not None and missed.sequence is not None:
            sequence = max(earlier.sequence, missed.sequence)
        since, as_of = min(earlier.since, missed.since), max(earlier.as_of, missed.as_of)
        missed = MissedUpdate(
            *(missed.reason, since, as_of, sequence),
            had_deductions=earlier.had_deductions or missed.had_deductions,
            had_voids=earlier.had_voids or missed.had_voids,
            had_parts=earlier.had_parts or missed.had_parts,
        )
    return replace(market, missed_update=missed, halted=latest(market.position, market.halted))
