"""Keeping a subscriber's offsets in the store.

After a restore or a failover, Kafka's offsets for a group can be ahead of the store's data. An
offset in the store cannot be ahead. It is written after the data, so a restore that loses the data
loses the offset too.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from datetime import datetime

from sqlalchemy import Table, text

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Offsets, TopicState
from cashout_kafka.offsets import UNKNOWN_STORE, Assignment, Sample, SavedOffset
from cashout_recovery.store_check import only_on_store
from cashout_store.database import Connection, Database, read_clock, store_id

_WAS_RECOVERED = text("SELECT EXISTS (SELECT FROM recovery_view)")
_READ = "SELECT partition, topic_id, next_offset, store_id FROM {table} WHERE topic = :topic"
# A new partition has not been read, so it starts with the earliest `caught_up_at` of its topic.
_ADD_MISSING = """
    INSERT INTO {table} (topic, partition, topic_id, next_offset, store_id, caught_up_at)
    SELECT :topic, partition, :topic_id, next_offset, :store_id,
        (SELECT coalesce(min(caught_up_at), 'epoch') FROM {table} WHERE topic = :topic)
    FROM unnest(CAST(:partitions AS integer[]), CAST(:offsets AS bigint[]))
        AS found (partition, next_offset)
    WHERE NOT EXISTS (SELECT FROM {table} WHERE topic = :topic AND partition = found.partition)
    ORDER BY partition
    ON CONFLICT DO NOTHING
"""
# A topic that is made again may have fewer partitions, so their rows are deleted. A row that was
# saved after the sample is kept, since it may be for a partition that has just been added.
_ADVANCE = """
    WITH gone AS (
        DELETE FROM {table}
        WHERE topic = :topic AND partition >= :partition_count AND saved_at < :sampled_at
    )
    UPDATE {table} AS stored
    SET topic_id = :topic_id, next_offset = ours.next_offset, store_id = :store_id,
        caught_up_at = greatest(stored.caught_up_at, ours.caught_up_at), saved_at = now()
    FROM unnest(
        CAST(:partitions AS integer[]), CAST(:offsets AS bigint[]), CAST(:times AS timestamptz[])
    ) AS ours (partition, next_offset, caught_up_at)
    WHERE topic = :topic AND stored.partition = ours.partition
"""


class StoredOffsets:
    """An `OffsetStore` for one topic, in a service's table of offsets."""

    quiet_seconds = 5.0

    def __init__(self, database: Database, table: Table, topic: Topic) -> None:
        self._database = database
        self._topic = topic
        self._read, self._add_missing, self._advance = (
            text(statement.format(table=table.name))
            for statement in (_READ, _ADD_MISSING, _ADVANCE)
        )
        self._has_loaded = False

    async def read_clock(self) -> tuple[datetime, str]:
        async with self._database.transaction() as connection:
            return await read_clock(connection), store_id(connection)

    async def load(
        self, state: TopicState, in_group: Mapping[int, SavedOffset]
    ) -> tuple[dict[int, SavedOffset], str]:
        async with self._database.transaction() as connection:
            if await self._rows(connection):
                await self._add_new_partitions(connection, state)
            elif self._has_loaded or await connection.scalar(_WAS_RECOVERED):
                # The store was restored from before any offset was saved, so read from the start.
                await self._add(connection, state, state.starts, UNKNOWN_STORE)
            else:
                offsets = state.starts | {
                    p: saved.offset
                    for p, saved in in_group.items()
                    if saved.topic_id == state.topic_id
                }
                await self._add(connection, state, offsets, store_id(connection))
            loaded = await self._rows(connection), store_id(connection)
        self._has_loaded = True
        return loaded

    async def save(self, assignment: Assignment | None, sample: Sample) -> None:
        if assignment and assignment.handled != assignment.stored:
            async with self._database.transaction() as connection:
                written = await self._write(connection, assignment, sample, {})
            assignment.stored = written

    def require_store(self, required_id: str | None) -> AbstractContextManager[None]:
        return only_on_store(required_id)

    async def _write(
        self,
        connection: Connection,
        assignment: Assignment,
        sample: Sample,
        caught_up_at: Mapping[int, datetime],
    ) -> Offsets:
        """Return the offsets that were written."""
        if store_id(connection) != assignment.store_id:
            return {}  # The store was replaced. The consumer's next pass will rewind.
        handled = {p: n for p, n in assignment.handled.items() if p in sample.state.ends}
        await self._add_new_partitions(connection, sample.state)
        values = self._values(sample.state, handled, assignment.store_id) | {
            "times": [caught_up_at.get(partition) for partition in handled],
            "partition_count": len(sample.state.ends),
            "sampled_at": sample.taken_at,
        }
        await connection.execute(self._advance, values)
        return handled

    async def _rows(self, connection: Connection) -> dict[int, SavedOffset]:
        rows = await connection.execute(self._read, {"topic": self._topic})
        return {partition: SavedOffset(*saved) for partition, *saved in rows}

    async def _add_new_partitions(self, connection: Connection, state: TopicState) -> None:
        await self._add(connection, state, dict.fromkeys(state.ends, 0), UNKNOWN_STORE)

    async def _add(
        self, connection: Connection, state: TopicState, offsets: Offsets, saved_by: str
    ) -> None:
        await connection.execute(self._add_missing, self._values(state, offsets, saved_by))

    def _values(self, state: TopicState, offsets: Offsets, saved_by: str) -> dict[str, object]:
        return {
            "topic": self._topic,
            "topic_id": state.topic_id,
            "store_id": saved_by,
            "partitions": list(offsets),
            "offsets": list(offsets.values()),
        }
