"""No record is skipped in silence, whatever happens to a topic or to the store."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from cashout_contracts.topics import Topic
from cashout_kafka.broker import Broker
from cashout_kafka.errors import KafkaDownError
from cashout_kafka.readers import Tail
from cashout_recovery.offsets import StoredOffsets
from cashout_recovery.store_check import CheckedDatabase
from cashout_runtime.settings import Settings
from cashout_store.schema.offsets import commit_offsets
from tests.support import topics
from tests.support.waiting import eventually

OLD = [b"old %d" % n for n in range(100)]
NEW = [b"new %d" % n for n in range(400)]


@pytest.fixture
def engine(new_engine, monkeypatch):
    engine = new_engine()
    for name, value in engine.settings.items():
        monkeypatch.setenv(name, value)
    return engine


async def until(probe):
    await asyncio.to_thread(eventually, probe)


def count(name, topic):
    return REGISTRY.get_sample_value(f"cashout_{name}_total", {"topic": topic}) or 0


@asynccontextmanager
async def subscriber(topic):
    """Yields the values that a subscriber has handled in the store, and its broker."""
    settings, handled = Settings.load(), []
    async with CheckedDatabase(settings) as database:

        async def handle(records):
            async with database.transaction():
                handled.extend(record.value for record in records)

        broker = Broker("commit", settings)
        stored = StoredOffsets(database, commit_offsets, topic)
        broker.subscribe(topic, handle, group="reader", stored=stored)
        await broker.start()
        try:
            yield handled, broker
        finally:
            await broker.stop()


async def handle_old(engine, topic):
    topics.produce(engine, topic, 0, OLD)
    await until(lambda: engine.query("SELECT FROM commit_offsets WHERE next_offset = 100"))


def make_again(engine, topic):
    """It blocks the event loop, so to a reader it all happens between two fetches."""
    topics.delete_topic(engine, topic)
    topics.create_topic(engine, topic)
    topics.produce(engine, topic, 0, NEW)


@pytest.mark.parametrize("topic", [Topic.COMMANDS, Topic.EVENTS])
async def test_a_topic_made_again_between_two_fetches_is_read_whole(engine, topic):
    before = count("topic_resets", topic)
    async with subscriber(topic) as (handled, _):
        await handle_old(engine, topic)
        make_again(engine, topic)
        await until(lambda: handled[-400:] == NEW)
    assert count("topic_resets", topic) > before


async def test_a_missing_topic_fails_readiness_and_is_read_when_it_is_back(engine):
    async with subscriber(Topic.COMMANDS) as (handled, broker):
        await handle_old(engine, "commands")
        topics.delete_topic(engine, "commands")
        await until(lambda: "does not exist" in str([p.problem() for p in broker.progress()]))
        topics.create_topic(engine, "commands")
        topics.produce(engine, "commands", 0, NEW)
        await until(lambda: handled[-400:] == NEW)
        await until(lambda: not any(each.problem() for each in broker.progress()))


async def test_a_topic_made_again_while_the_service_is_down_is_reported(engine):
    async with subscriber(Topic.COMMANDS):
        await handle_old(engine, "commands")
    make_again(engine, "commands")
    before = count("topic_resets", "commands")

    async with subscriber(Topic.COMMANDS) as (handled, _):
        await until(lambda: handled == NEW)
    assert count("topic_resets", "commands") == before + 1


async def test_records_that_expired_unread_are_counted_and_named(engine):
    async with subscriber(Topic.COMMANDS):
        await handle_old(engine, "commands")
    topics.produce(engine, "commands", 0, NEW)
    topics.expire(engine, "commands", 0, below_offset=130)
    before = count("expired_records", "commands")

    with capture_logs() as logs:
        async with subscriber(Topic.COMMANDS) as (handled, _):
            await until(lambda: handled == NEW[30:])
            assert count("expired_records", "commands") == before + 30

            # And while it runs: the client has fetched no further than offset 501.
            topics.produce(engine, "commands", 0, [b"last"])
            topics.produce(engine, "commands", 0, OLD)
            topics.expire(engine, "commands", 0, below_offset=591)
            await until(lambda: handled[-10:] == OLD[-10:])

    ranges = [(log["first_offset"], log["last_offset"]) for log in logs if "first_offset" in log]
    assert ranges in ([(100, 129), (500, 590)], [(100, 129), (501, 590)])


async def test_a_restored_store_gets_its_records_again_before_any_later_one(engine):
    async with subscriber(Topic.COMMANDS) as (handled, _):
        await handle_old(engine, "commands")
        # As after a restore: the rows are from earlier, and a table has a new file.
        engine.query("""DO $$ BEGIN
            UPDATE commit_offsets SET next_offset = least(next_offset, 40);
            CLUSTER bet_events USING bet_events_pkey;
        END $$""")
        topics.produce(engine, "commands", 0, NEW)
        await until(lambda: NEW[-1] in handled)

    assert handled == OLD + OLD[40:] + NEW


@pytest.mark.parametrize("notices_the_gap", [False, True])
async def test_a_tail_reads_a_topic_made_again_from_its_start(engine, notices_the_gap):
    seen = []
    tail = Tail(Settings.load(), {Topic.EVENTS: lambda record: seen.append(record.value)})

    async def read_until(expected):
        async with asyncio.timeout(30):
            while seen[-len(expected) :] != expected:
                with suppress(KafkaDownError):
                    await tail.watch_topics()
                    await tail.read()

    try:
        await tail.read()
        topics.produce(engine, "events", 0, OLD)
        await read_until(OLD)
        topics.delete_topic(engine, "events")
        while notices_the_gap:
            try:
                await tail.watch_topics()
            except KafkaDownError:
                break
        topics.create_topic(engine, "events")
        topics.produce(engine, "events", 0, NEW)
        await read_until(NEW)

        topics.add_partitions(engine, "events", 3)
        topics.produce(engine, "events", 2, OLD)
        await read_until(OLD)
    finally:
        await tail.close()
