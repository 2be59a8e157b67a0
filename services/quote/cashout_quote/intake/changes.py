"""Recording which offers may have changed, so that commit checks only those standing orders."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import text

from cashout_contracts.controls import Scope
from cashout_pricing.doubt import price_lifetime
from cashout_pricing.terms import Terms
from cashout_quote.intake.stored import StoredMarket
from cashout_store.bulk import columns_of
from cashout_store.database import Connection, Database
from cashout_store.schema.quote import OFFER_CHANGES_KEPT_SECONDS, PRICE_SCOPE

_NOTE = text("""
    INSERT INTO offer_changes (scope, changes_at, ids)
    SELECT scope, greatest(at, now()), array_agg(DISTINCT id)
    FROM unnest(CAST(:scope AS text[]), CAST(:id AS text[]), CAST(:at AS timestamptz[]))
        AS change (scope, id, at)
    GROUP BY 1, 2
""")
_DELETE_OLD = text(f"""
    DELETE FROM offer_changes WHERE changes_at < now() - interval '{OFFER_CHANGES_KEPT_SECONDS} s'
""")


class OfferChange(NamedTuple):
    scope: str
    id: str
    at: datetime | None = None
    """Given for a change that is still to come: the end of a hold, or of the jump guard's wait."""


async def note_changes(connection: Connection, changes: Sequence[OfferChange]) -> None:
    """Call this in the transaction that makes the changes."""
    if changes:
        await connection.execute(_NOTE, columns_of(OfferChange, changes))


async def delete_old_changes(database: Database) -> None:
    async with database.transaction() as connection:
        await connection.execute(_DELETE_OLD)


def offer_changes_for(
    before: StoredMarket | None, after: StoredMarket, terms: Terms, now: datetime
) -> list[OfferChange]:
    """Return the offer changes that an update causes: none if it only repeats a fresh price."""
    new_ends = _wait_ends(after) - (_wait_ends(before) if before else set())
    changes = [OfferChange(PRICE_SCOPE, after.market_id, end) for end in new_ends]
    if _adjustments(after) != _adjustments(before):
        # These can meet any order, or make it impossible to fill, so commit must check them all.
        changes.append(OfferChange(Scope.MARKET, after.market_id))
    elif not before or _may_be_stale(before, terms, now) or _is_repriced(before, after):
        changes.append(OfferChange(PRICE_SCOPE, after.market_id))
    return changes


def _adjustments(market: StoredMarket | None) -> tuple[object, ...]:
    return (*(market.deductions or ()), *(market.voids or ())) if market else ()


def _wait_ends(market: StoredMarket) -> set[datetime]:
    ends = [market.orders_wait_until, *(each.held_until for each in market.selections.values())]
    return {end for end in ends if end}


def _may_be_stale(market: StoredMarket, terms: Terms, now: datetime) -> bool:
    """Whether the price may be stale once this update is stored. It errs on the side of yes."""
    if market.depends_on:  # Its parts can make it stale at any time.
        return True
    in_play, can_detect_start = bool(market.delay_seconds), bool(market.starts_at)
    max_age = price_lifetime(
        terms, in_play=in_play, can_detect_start=can_detect_start, has_source=bool(market.source)
    )
    return now - market.as_of > max_age / 2


def _is_repriced(before: StoredMarket, after: StoredMarket) -> bool:
    if before.selections != after.selections:  # The usual case, and the quickest to tell.
        return True
    if before.partition != after.partition:  # Heartbeats count by partition.
        return True
    return before.price_inputs(before.selections) != after.price_inputs(after.selections)
