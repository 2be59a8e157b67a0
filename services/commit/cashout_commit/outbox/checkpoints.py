"""Saving how far `events` and `journal` reach, so that a restored backup shows what it has lost.

`cashout_recovery.store_check` reads these checkpoints.
"""

from collections.abc import Mapping

from sqlalchemy import text

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster, TopicState
from cashout_store.database import Connection, Database, store_id

PUBLISHED_TOPICS = (Topic.EVENTS, Topic.JOURNAL)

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


async def checkpoint_ends(database: Database, cluster: Cluster) -> None:
    """The ends are read first. The transaction then runs only on a store that has lost nothing."""
    states = {topic: await cluster.describe(topic) for topic in PUBLISHED_TOPICS}
    async with database.transaction() as connection:
        await save_checkpoints(connection, states)


async def save_checkpoints(connection: Connection, states: Mapping[Topic, TopicState]) -> None:
    for topic, state in states.items():
        values = {"topic": topic, "topic_id": state.topic_id, "store_id": store_id(connection)}
        ends = {"partitions": list(state.ends), "ends": list(state.ends.values())}
        await connection.execute(_SAVE, values | ends)
        await connection.execute(_DROP_OTHER_TOPICS, values)
