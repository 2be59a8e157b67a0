"""Checkpoints, which tell a recovery where to start reading.

Commit stores one for each partition of `events` and `journal`: an offset below which the store has
every record. A backup includes its checkpoints, so anything that it lacks comes after them.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import text

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster, Offsets, TopicState
from cashout_store.database import Connection, Database, store_id

PUBLISHED_TOPICS = (Topic.EVENTS, Topic.JOURNAL)

_TAIL_RECORDS = 20

_CHECKPOINTS = text("""
    SELECT partition, topic_id, next_offset, recovered_offset, store_id
    FROM published_offset_view WHERE topic = :topic
""")
_SAVE = text("""
    INSERT INTO published_offsets AS old (topic, partition, topic_id, next_offset, store_id)
    SELECT :topic, partition, :topic_id, next_offset, :store_id
    FROM unnest(CAST(:partitions AS integer[]), CAST(:ends AS bigint[]))
        AS ends (partition, next_offset)
    ORDER BY partition
    ON CONFLICT (topic, partition) DO UPDATE
    SET topic_id = excluded.topic_id, next_offset = excluded.next_offset,
        store_id = excluded.store_id,
        recovered_offset = CASE old.topic_id WHEN excluded.topic_id
            THEN old.recovered_offset ELSE 0 END
    WHERE (old.topic_id, old.next_offset, old.store_id)
        <> (excluded.topic_id, excluded.next_offset, excluded.store_id)
""")
_DROP_OTHER_TOPICS = text(
    "DELETE FROM published_offsets WHERE topic = :topic AND topic_id <> :topic_id"
)


class Checkpoint(NamedTuple):
    partition: int
    topic_id: str
    next_offset: int
    recovered_offset: int
    """Where the last recovery ended. Nothing before it is checked again."""
    store_id: str


async def update_checkpoints(database: Database, cluster: Cluster) -> None:
    """Save the topics' end offsets. Read them first, so that the store check covers them."""
    states = {topic: await cluster.describe(topic) for topic in PUBLISHED_TOPICS}
    async with database.transaction() as connection:
        await save_checkpoints(connection, states)


async def save_checkpoints(connection: Connection, states: Mapping[Topic, TopicState]) -> None:
    for topic, state in states.items():
        values = {"topic": topic, "topic_id": state.topic_id, "store_id": store_id(connection)}
        ends = {"partitions": list(state.ends), "ends": list(state.ends.values())}
        await connection.execute(_SAVE, values | ends)
        await connection.execute(_DROP_OTHER_TOPICS, values)


async def read_checkpoints(connection: Connection, topic: Topic) -> list[Checkpoint]:
    return list(map(Checkpoint._make, await connection.execute(_CHECKPOINTS, {"topic": topic})))


def missing_range(topic: Topic, state: TopicState, checkpoints: Sequence[Checkpoint]) -> str | None:
    """Describe the records after the checkpoints that Kafka no longer has, if there are any."""
    for checkpoint in checkpoints:
        partition, offset = checkpoint.partition, checkpoint.next_offset
        if checkpoint.topic_id != state.topic_id:
            return f"topic {topic} has been made again since the store last saw it"
        if offset < (start := state.starts.get(partition, 0)):
            return f"{topic} partition {partition} no longer has offsets {offset} to {start - 1}"
    return None


def offsets_to_check(
    state: TopicState, checkpoints: Sequence[Checkpoint], current_store_id: str | None = None
) -> Offsets:
    """Where to start comparing each partition with the store.

    Its last few records are enough, unless the checkpoint was saved on another copy of the store.
    """
    starts = {partition: end - _TAIL_RECORDS for partition, end in state.ends.items()}
    for partition, topic_id, next_offset, recovered_offset, saved_by in checkpoints:
        if topic_id == state.topic_id and partition in starts:
            if saved_by != current_store_id:
                starts[partition] = min(starts[partition], next_offset)
            starts[partition] = max(starts[partition], recovered_offset)
    return {p: min(max(start, state.starts[p]), state.ends[p]) for p, start in starts.items()}
