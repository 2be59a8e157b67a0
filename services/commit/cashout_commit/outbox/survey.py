"""Measuring the rows that wait in the outbox, and raising its watermark."""

import time
from typing import NamedTuple

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_store.database import Connection, Database, store_id
from cashout_store.schema.commit import OUTBOX_WATERMARK

_FULL_SCAN_SECONDS = 30
_WATERMARK_STEP = 500
"""It rises by at least this much, because each change leaves a dead row of its own."""

_IDS = text(f"""
    SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('outbox', 'id')), 0),
        {OUTBOX_WATERMARK}
""")
# A transaction takes this lock before it draws an id, and keeps it until its rows are visible.
_WRITERS = text("""
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = CAST('outbox' AS regclass) AND mode = 'RowExclusiveLock'
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
""")
_WAITING = text("""
    SELECT oldest.id, extract(epoch FROM now() - oldest.created_at), refused.*
    FROM (SELECT count(*), min(id) FROM outbox WHERE refused_until IS NOT NULL) AS refused
    LEFT JOIN (
        SELECT id, created_at FROM outbox WHERE id > :above ORDER BY id LIMIT 1
    ) AS oldest ON true
""")
_SET_WATERMARK = text("""
    WITH others AS (DELETE FROM outbox_watermark WHERE store_id <> :store_id)
    INSERT INTO outbox_watermark (store_id, id) VALUES (:store_id, :id)
    ON CONFLICT (store_id) DO UPDATE SET id = excluded.id
""")

_AGE = Gauge("cashout_outbox_age_seconds", "Age of the oldest row in the outbox")
_REFUSED_ROWS = Gauge("cashout_outbox_refused_rows", "Outbox rows that Kafka has refused")


class _Sample(NamedTuple):
    """Only `writers` can still add a row with an id up to `last_id`."""

    store_id: str
    last_id: int
    writers: frozenset[str]


class OutboxSurvey:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._problem: str | None = None
        self._sample: _Sample | None = None
        self._full_scan_at = time.monotonic() + _FULL_SCAN_SECONDS

    def problem(self) -> str | None:
        return self._problem

    async def measure(self) -> None:
        # After an error, PostgreSQL may have crashed, and would give out the sampled ids again.
        sample, self._sample = self._sample, None
        # Rows copied in by hand can land below the watermark, so now and then scan from the start.
        if full_scan := time.monotonic() > self._full_scan_at:
            self._full_scan_at = time.monotonic() + _FULL_SCAN_SECONDS
        async with self._database.transaction() as connection:
            last_id, watermark = (await connection.execute(_IDS)).one()
            settled_id = watermark
            if last_id >= watermark + _WATERMARK_STEP:
                sample, settled_id = await _settle(connection, sample, last_id)
            # This comes last, so that it sees the rows of every writer that has ended.
            waiting = await connection.execute(_WAITING, {"above": 0 if full_scan else watermark})
            oldest_id, age_seconds, refused, first_refused = waiting.one()
            empty_through = last_id if oldest_id is None else oldest_id - 1
            new = min(settled_id, empty_through)
            if empty_through < watermark or new >= watermark + _WATERMARK_STEP:
                values = {"store_id": store_id(connection), "id": new}
                await connection.execute(_SET_WATERMARK, values)
        self._sample = sample
        _AGE.set(age_seconds or 0)
        _REFUSED_ROWS.set(refused)
        self._problem = (
            f"Kafka refuses {refused} outbox rows, from id {first_refused}" if refused else None
        )


async def _settle(
    connection: Connection, sample: _Sample | None, last_id: int
) -> tuple[_Sample | None, int]:
    """Return the sample to wait for, and an id up to which no transaction can still add a row."""
    writers = frozenset(await connection.scalars(_WRITERS))
    if sample is None or sample.store_id != store_id(connection):
        sample = _Sample(store_id(connection), last_id, writers)
    return (sample, 0) if sample.writers & writers else (None, sample.last_id)
