"""Keeping a subscriber's offsets in the store, and choosing where it starts to read.

After a restore or a failover, a consumer group's offsets can be ahead of what the store holds.
A stored offset cannot be: it is written after the records below it, so it is lost before they are.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Table, text

from cashout_contracts.topics import Topic
from cashout_runtime.kafka.cluster import Offsets, TopicState
from cashout_runtime.kafka.losses import offset_in_range
from cashout_store.database import Connection, Database, read_clock, store_id

UNKNOWN_STORE = ""
"""A store id that is never the current one."""

_WAS_RECOVERED = text("SELECT EXISTS (SELECT FROM recovery_view)")
_READ = "SELECT partition, topic_id, next_offset, store_id FROM {table} WHERE topic = :topic"
# Nothing on a new partition has been read, so it is no more caught up than the topic's oldest.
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
# A topic that is made again may have fewer partitions. A row newer than the sample may be for a
# partition that is newer too, so it stays.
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


class SavedOffset(NamedTuple):
    """The next offset to read, as the consumer group or the store has it."""

    topic_id: str
    offset: int
    store_id: str = UNKNOWN_STORE


class Sample(NamedTuple):
    """Every record that the topic had at `taken_at`, by the database's clock, is in `state`."""

    taken_at: datetime
    state: TopicState


@dataclass
class Assignment:
    """A consumer's positions. They hold for one set of partitions, one topic and one store."""

    topic_id: str
    store_id: str
    fetched: Offsets
    handled: Offsets
    """Like `fetched`, it counts transaction markers, which take offsets too."""
    acknowledged: Offsets
    stored: Offsets = field(default_factory=dict)
    outdated: bool = False
    """The consumer must find its positions again before it reads on."""


def starting_offset(
    topic: Topic,
    state: TopicState,
    partition: int,
    in_group: SavedOffset | None,
    in_store: SavedOffset | None,
    current_store_id: str,
) -> int:
    """Where a partition's new owner must start so that nothing is skipped."""
    start = state.starts[partition]
    if any(saved.topic_id != state.topic_id for saved in (in_group, in_store) if saved):
        return offset_in_range(topic, state, partition, 0)
    offset = in_group.offset if in_group else 0
    if in_store is None:
        return offset_in_range(topic, state, partition, offset) if in_group else start
    if in_store.store_id != current_store_id:
        offset = min(offset, in_store.offset)
    # Records below the stored offset have been handled, so it is no loss if they have expired.
    return offset_in_range(topic, state, partition, max(offset, min(in_store.offset, start)))


class StoredOffsets:
    """One topic's rows in a service's table of offsets."""

    must_stay_fresh = False
    """Whether `save` must be called twice a second even while the topic is quiet."""

    def __init__(self, database: Database, table: Table, topic: Topic) -> None:
        self._database = database
        self._topic = topic
        self._read, self._add_missing, self._advance = (
            text(statement.format(table=table.name))
            for statement in (_READ, _ADD_MISSING, _ADVANCE)
        )
        self._has_loaded = False

    async def read_clock(self) -> tuple[datetime, str]:
        """The database's time, and the store's id."""
        async with self._database.transaction() as connection:
            return await read_clock(connection), store_id(connection)

    async def load(
        self, state: TopicState, in_group: Mapping[int, SavedOffset]
    ) -> tuple[dict[int, SavedOffset], str]:
        """Each partition's stored offset, and the store's id. Missing rows are added first."""
        async with self._database.transaction() as connection:
            if await self._rows(connection):
                await self._add_new_partitions(connection, state)
            elif self._has_loaded or await connection.scalar(_WAS_RECOVERED):
                # A restored copy from before the first row. It may lack any of the records.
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
        """Store the handled offsets, if they have changed."""
        if assignment and assignment.handled != assignment.stored:
            await self._write(assignment, sample, {})

    async def _write(
        self, assignment: Assignment, sample: Sample, caught_up_at: Mapping[int, datetime]
    ) -> None:
        handled = {p: n for p, n in assignment.handled.items() if p in sample.state.ends}
        async with self._database.transaction() as connection:
            if store_id(connection) != assignment.store_id:
                return  # This copy may lack what was handled. The next pass starts the rewind.
            await self._add_new_partitions(connection, sample.state)
            values = self._values(sample.state, handled, assignment.store_id) | {
                "times": [caught_up_at.get(partition) for partition in handled],
                "partition_count": len(sample.state.ends),
                "sampled_at": sample.taken_at,
            }
            await connection.execute(self._advance, values)
        assignment.stored = handled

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
