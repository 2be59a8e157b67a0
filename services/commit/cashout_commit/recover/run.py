"""`cashout recover`: restoring what was published and is missing from the store."""

from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass

from sqlalchemy import text

from cashout_commit.batch import set_aside
from cashout_commit.recover.restore import JournalRestore
from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster, Offsets, TopicState
from cashout_kafka.readers import read_topic
from cashout_recovery.checkpoints import (
    PUBLISHED_TOPICS,
    Checkpoint,
    missing_range,
    offsets_to_check,
    read_checkpoints,
    save_checkpoints,
)
from cashout_recovery.journal import Entry, read_entries
from cashout_recovery.lost import lost_events
from cashout_runtime.settings import Settings
from cashout_store.database import MAINTENANCE_SETTINGS, Database, store_id
from cashout_store.migrate import check_schema

_ENTRIES_PER_TRANSACTION = 1000

_START = text("""
    INSERT INTO recoveries
    SELECT WHERE NOT EXISTS (SELECT FROM recoveries WHERE finished_at IS NULL)
""")
_FINISH = text("UPDATE recoveries SET finished_at = now() WHERE finished_at IS NULL")
_MARK_RECOVERED = text("UPDATE published_offsets SET recovered_offset = next_offset")


@dataclass(frozen=True)
class Report:
    events: int
    operations: int
    missing_ranges: list[str]
    """The records that the recovery needs, and that Kafka no longer has."""
    broken_bets: Mapping[str, str]
    """By bet id, why it could not be restored."""
    finished: bool


async def run_recovery(settings: Settings, *, accept_loss: bool) -> Report:
    """Restore as much as possible. If anything is lost, finish only with `accept_loss`."""
    url = settings.database_url.get_secret_value()
    async with Database(url, timeout_seconds=None, primary_only=True) as database:
        await check_schema(database)
        async with Cluster(settings) as cluster:
            states = {topic: await cluster.describe(topic) for topic in PUBLISHED_TOPICS}
        starts, missing_ranges = await _start(database, states)

        restore = JournalRestore(database)
        await _restore_journal(settings, restore, starts[Topic.JOURNAL])
        await _check_events(settings, database, restore, starts[Topic.EVENTS])
        broken_bets = restore.broken_bets
        finished = accept_loss or not (missing_ranges or broken_bets)
        if finished:
            await _finish(database, states, broken_bets)
        return Report(restore.events, restore.operations, missing_ranges, broken_bets, finished)


async def _start(
    database: Database, states: Mapping[Topic, TopicState]
) -> tuple[dict[Topic, Offsets], list[str]]:
    """Mark the recovery as started. Return where to read from, and what Kafka no longer has."""
    starts, missing_ranges = {}, []
    async with database.transaction(MAINTENANCE_SETTINGS) as connection:
        await connection.execute(_START)
        # If the backup has no journal checkpoint, only `events` can show a gap.
        has_journal = bool(await read_checkpoints(connection, Topic.JOURNAL))
        for topic, state in states.items():
            saved = {c.partition: c for c in await read_checkpoints(connection, topic)}
            checkpoints = [
                saved.get(p, Checkpoint(p, state.topic_id, 0, 0, "")) for p in state.ends
            ]
            restored = [c for c in checkpoints if c.store_id != store_id(connection)]
            missing = missing_range(topic, state, restored)
            if missing and (topic is Topic.JOURNAL or not has_journal):
                missing_ranges.append(missing)
            # Start at the checkpoint if it came from a backup. Otherwise read the whole partition.
            to_check = offsets_to_check(state, restored)
            starts[topic] = state.starts | {
                c.partition: to_check[c.partition] for c in restored if c.topic_id == state.topic_id
            }
    return starts, missing_ranges


async def _restore_journal(settings: Settings, restore: JournalRestore, starts: Offsets) -> None:
    entries: list[Entry] = []
    async with aclosing(read_topic(settings, Topic.JOURNAL, starts)) as pages:
        async for records in pages:
            for record in records:
                entries += read_entries(record)
                if len(entries) >= _ENTRIES_PER_TRANSACTION:
                    await restore.restore(entries)
                    entries = []
    await restore.restore(entries)


async def _check_events(
    settings: Settings, database: Database, restore: JournalRestore, starts: Offsets
) -> None:
    """Find the published events that are still missing, because the journal lacked them too."""
    async with aclosing(read_topic(settings, Topic.EVENTS, starts)) as pages:
        async for records in pages:
            async with database.transaction(MAINTENANCE_SETTINGS) as connection:
                lost = await lost_events(connection, records)
            for bet_id, version in lost:
                restore.note_missing(bet_id, version)


async def _finish(
    database: Database, states: Mapping[Topic, TopicState], broken_bets: Mapping[str, str]
) -> None:
    async with database.transaction(MAINTENANCE_SETTINGS) as connection:
        for bet_id, why in broken_bets.items():
            await set_aside.add(connection, bet_id, why, retry=False)
        await save_checkpoints(connection, states)
        await connection.execute(_MARK_RECOVERED)
        await connection.execute(_FINISH)
