"""Storing heartbeats. Each shows that the updates before it on its partition are current."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import text

from cashout_contracts.sources import SourceHeartbeat, SourceStatus
from cashout_kafka.records import Record, append_time
from cashout_store.database import Database, retry_races

# `least` and `greatest` ignore nulls. A `down` applies even if its `as_of` is older than the stored
# one. The WHERE skips a heartbeat that is being read again.
_SAVE = text("""
    INSERT INTO sources AS stored (source, partition, as_of, arrived_at, down_as_of, down_until)
    SELECT :source, :partition, as_of, arrived_at,
        CASE WHEN :is_down THEN as_of END, CASE WHEN :is_down THEN clock_timestamp() END
    FROM least(CAST(:arrived_at AS timestamptz), clock_timestamp()) AS arrived_at,
        least(CAST(:as_of AS timestamptz), arrived_at) AS as_of
    ON CONFLICT (source, partition) DO UPDATE
    SET as_of = greatest(stored.as_of, excluded.as_of),
        arrived_at = excluded.arrived_at,
        down_as_of = CASE
            WHEN :is_down THEN greatest(stored.as_of, excluded.as_of) ELSE stored.down_as_of END,
        down_until = CASE
            WHEN :is_down OR stored.down_as_of = stored.as_of THEN clock_timestamp()
            ELSE stored.down_until END
    WHERE excluded.arrived_at >= stored.arrived_at
""")


class HeartbeatRow(NamedTuple):
    source: str
    partition: int
    is_down: bool
    as_of: datetime | None
    """None stands for the time of arrival."""
    arrived_at: datetime | None
    """None if the topic does not record it."""

    @staticmethod
    def of(heartbeat: SourceHeartbeat, record: Record) -> "HeartbeatRow":
        is_down, as_of = heartbeat.status is SourceStatus.DOWN, heartbeat.as_of
        return HeartbeatRow(heartbeat.source, record.partition, is_down, as_of, append_time(record))

    @staticmethod
    def for_invalid(source: str, record: Record) -> "HeartbeatRow":
        """An invalid heartbeat may have been a `down`."""
        return HeartbeatRow(source, record.partition, True, None, append_time(record))


@retry_races
async def store_heartbeats(database: Database, rows: Sequence[HeartbeatRow]) -> None:
    """Call this only once the updates that came before these heartbeats are stored."""
    if not rows:
        return
    in_lock_order = sorted(rows, key=lambda row: (row.source, row.partition))
    runs = groupby(in_lock_order, key=lambda row: (row.source, row.partition, row.is_down))
    last_of_each_run = [[*run][-1]._asdict() for _, run in runs]
    async with database.transaction() as connection:
        await connection.execute(_SAVE, last_of_each_run)
