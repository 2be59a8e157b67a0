"""Storing market changes.

The slow work is done with no transaction open: the markets are read, the changes are reduced to one
new row for each market, and a row is then written only if nobody has changed it meanwhile.
"""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import text

from cashout_contracts.markets import ResetMarket
from cashout_kafka.records import Record, append_time
from cashout_pricing.terms import Terms
from cashout_quote.intake.apply import Content, apply_record
from cashout_quote.intake.changes import OfferChange, note_changes, offer_changes_for
from cashout_quote.intake.jumps import JumpGuard
from cashout_quote.intake.stored import StoredMarket
from cashout_runtime.logs import log
from cashout_store.bulk import insert_rows
from cashout_store.database import Database, LockSpace, lock, require_standby, retry_races
from cashout_store.schema import quote as tables
from cashout_store.schema.quote import STUCK_AFTER_UPDATES

_MARKETS = TypeAdapter(list[StoredMarket])
_MARKET_COLUMNS = [column.name for column in tables.markets.c if not column.primary_key]

# `xmin` is the row's version: PostgreSQL changes it on every write.
_READ = text("""
    SELECT clock_timestamp(),
        CAST(json_strip_nulls(coalesce(json_agg(markets), '[]')) AS text),
        CAST(coalesce(json_object_agg(market_id, CAST(xmin AS text)), '{}') AS text)
    FROM markets WHERE market_id = ANY(:ids)
""")
_SAVE_IF_UNCHANGED = text(f"""
    INSERT INTO markets
    SELECT *
    FROM json_populate_recordset(CAST(NULL AS markets), CAST(CAST(:rows AS text) AS json)) AS sent
    WHERE (SELECT CAST(CAST(:versions AS text) AS jsonb)) ->> sent.market_id IS NOT DISTINCT FROM
        (SELECT CAST(xmin AS text) FROM markets WHERE market_id = sent.market_id)
    ON CONFLICT (market_id) DO UPDATE
    SET {", ".join(f"{name} = excluded.{name}" for name in _MARKET_COLUMNS)}
    RETURNING market_id
""")


class MarketRecord(NamedTuple):
    market_id: str
    content: Content
    record: Record


class _Reset(NamedTuple):
    market_id: str
    set_at: datetime


async def store_markets(
    database: Database, changes: Sequence[MarketRecord], guard: JumpGuard, terms: Terms
) -> None:
    while changes:
        unsaved = await _try_to_store(database, changes, guard, terms)
        changes = [change for change in changes if change.market_id in unsaved]


@retry_races
async def _try_to_store(
    database: Database, changes: Sequence[MarketRecord], guard: JumpGuard, terms: Terms
) -> set[str]:
    """Return the ids of the markets that were not saved, because another writer came first."""
    async with database.transaction() as connection:
        ids = list({change.market_id for change in changes})
        now, document, versions = (await connection.execute(_READ, {"ids": ids})).one()
    changed, rows = await asyncio.to_thread(_apply_all, document, changes, guard, terms, now)
    async with database.transaction() as connection:
        await lock(connection, LockSpace.MARKETS, changed)
        values = {"rows": rows, "versions": versions}
        saved = (await connection.scalars(_SAVE_IF_UNCHANGED, values)).all()
        await note_changes(connection, [each for name in saved for each in changed[name]])
        resets = [
            _Reset(market_id, _arrived_at(record, now))
            for market_id, content, record in changes
            if isinstance(content, ResetMarket)
        ]
        await insert_rows(connection, tables.market_resets, resets, "ON CONFLICT DO NOTHING")
        if not saved:  # A COMMIT with no write would not wait for the standby to get earlier ones.
            await require_standby(connection)
    return changed.keys() - saved


def _apply_all(
    document: str, changes: Sequence[MarketRecord], guard: JumpGuard, terms: Terms, now: datetime
) -> tuple[dict[str, list[OfferChange]], str]:
    """Apply the changes to the stored markets. Return what changed in each, and their JSON."""
    before = {market.market_id: market for market in _MARKETS.validate_json(document)}
    markets = dict(before)
    for market_id, content, record in changes:
        stored, arrived_at = markets.get(market_id), _arrived_at(record, now)
        market = apply_record(
            stored,
            market_id,
            content,
            guard,
            partition=record.partition,
            arrived_at=arrived_at,
            now=now,
        )
        if stored and stored.ignored_updates < STUCK_AFTER_UPDATES <= market.ignored_updates:
            log.warning("market is stuck", market_id=market_id, stored_sequence=market.sequence)
        markets[market_id] = market
    changed = [market for name, market in markets.items() if market != before.get(name)]
    notes = {
        m.market_id: offer_changes_for(before.get(m.market_id), m, terms, now) for m in changed
    }
    return notes, _MARKETS.dump_json(changed, exclude_none=True).decode()


def _arrived_at(record: Record, now: datetime) -> datetime:
    """When Kafka received the record. Reading it late must not make its prices look fresh."""
    return min(now, append_time(record) or now)
