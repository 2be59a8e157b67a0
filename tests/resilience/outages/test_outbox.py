"""The relay, run a pass at a time in this process, on the real broker and database."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import asyncpg
import pytest
from sqlalchemy import text

from cashout_commit.batch.bundles import OutboxRow, pack
from cashout_commit.outbox import survey as survey_module
from cashout_commit.outbox.relay import Relay
from cashout_commit.outbox.survey import OutboxSurvey
from cashout_connection.settings import KafkaSettings
from cashout_kafka.publisher import Publisher
from cashout_local.scratch import Servers
from cashout_store.bulk import insert_rows
from cashout_store.database import SERVICE_SETTINGS, Database
from cashout_store.schema.commit import OUTBOX_LANE, outbox
from tests.support.engine import running_engine
from tests.support.locks import holding
from tests.support.messages import new_id
from tests.support.topics import limit_events_to, too_large_id
from tests.support.waiting import eventually

_INSERT = """
    INSERT INTO outbox (topic, key, value, type, message_id, traceparent)
    SELECT '{topic}', '{note}', '{value}', 'note', 'id', '' FROM generate_series(1, {copies})
"""
_BLOCKS = text("""
    SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class WHERE relname LIKE 'outbox%'
""")


def insert(note, copies=1, topic="results"):
    return _INSERT.format(topic=topic, note=note, value=json.dumps({"note": note}), copies=copies)


class MeteredDatabase(Database):
    blocks = 0
    """How many pages of the outbox and its indexes the last transaction touched."""

    @asynccontextmanager
    async def transaction(self, settings=SERVICE_SETTINGS):
        # The count leaves out the pages that parallel workers touch.
        alone = {**settings, "max_parallel_workers_per_gather": "0"}
        async with super().transaction(alone) as connection:
            before = await connection.scalar(_BLOCKS)
            yield connection
            self.blocks = await connection.scalar(_BLOCKS) - before


@pytest.fixture(scope="module")
def engine(kafka, postgres, tmp_path_factory):
    servers = Servers(kafka.bootstrap, postgres.url)
    with running_engine(servers, tmp_path_factory.mktemp("outbox"), ()) as bare:
        yield bare


@pytest.fixture
async def database(engine):
    engine.query("TRUNCATE outbox")
    metered = MeteredDatabase(engine.database_url)
    yield metered
    await metered.close()


@pytest.fixture
async def relay(database, kafka, client):
    settings = KafkaSettings(kafka_bootstrap=kafka.bootstrap, topic_prefix=client.prefix)
    async with Publisher(settings) as publisher:
        yield Relay(database, publisher)


@pytest.fixture
def survey(database):
    return OutboxSurvey(database)


@asynccontextmanager
async def open_transaction(engine):
    """Another client's. It has a snapshot, and an id as though it had written something."""
    connection = await asyncpg.connect(engine.database_url)
    try:
        await connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT txid_current()")
        yield
    finally:
        await connection.close()


async def measure(survey, times=4):
    for _ in range(times):
        await survey.measure()


async def test_a_row_that_commits_after_later_ones_is_published(
    engine, client, database, relay, survey
):
    late, prompt = new_id("late"), new_id("prompt")
    async with database.transaction({}) as slow:
        await slow.exec_driver_sql(insert(late))
        engine.query(insert(prompt, 1000))
        while await relay.publish():
            pass
        client.wait_for("results", note=prompt)
        await measure(survey)
    assert len(engine.query("SELECT FROM outbox_view")) == 1
    await relay.publish()
    client.wait_for("results", note=late)
    assert engine.query("SELECT FROM outbox") == []


async def test_readers_touch_little_of_a_million_rows_waiting_or_dead(
    engine, database, relay, survey, monkeypatch
):
    engine.query(insert("backlog", 5000))
    await relay.publish()
    few_waiting = database.blocks

    async with open_transaction(engine):
        engine.query(insert("backlog", 900_000))
        engine.query(insert("backlog", 100_000, "journal"))
        assert await relay.publish()
        assert 0 < database.blocks < 2 * few_waiting

        engine.query("DELETE FROM outbox")  # As another replica's relay would, in time.
        await relay.publish()
        assert database.blocks > 5000, "the transaction keeps the dead rows in the way"
        await measure(survey)
        await relay.publish()
        assert database.blocks < 50
        for view in ("outbox_view", "unpublished_view"):
            async with database.transaction() as connection:
                assert await connection.scalar(text(f"SELECT max(id) FROM {view}")) is None
            assert database.blocks < 50

        let_a_minute_pass(monkeypatch)
        await survey.measure()
        await relay.publish()
        assert database.blocks < 50, "checking the watermark does not give it up"


@pytest.fixture
async def below_the_watermark(engine, relay, survey):
    """The note in a row that is put back with an old id."""
    engine.query(insert("before", 1000))
    while await relay.publish():
        pass
    await measure(survey)
    engine.query(insert(note := new_id("restored")))
    engine.query("ALTER TABLE outbox ALTER id SET GENERATED BY DEFAULT")
    engine.query("UPDATE outbox SET id = 1")
    assert engine.query("SELECT FROM outbox_view") == []
    return note


async def test_a_row_put_below_the_watermark_is_found(
    client, relay, survey, below_the_watermark, monkeypatch
):
    let_a_minute_pass(monkeypatch)
    await survey.measure()
    await relay.publish()
    client.wait_for("results", note=below_the_watermark)


async def test_a_restored_store_ignores_its_watermark(engine, client, relay, below_the_watermark):
    engine.query("VACUUM FULL bet_events")  # Like a restore, this changes the store's id.
    assert len(engine.query("SELECT FROM outbox_view")) == 1
    await relay.publish()
    client.wait_for("results", note=below_the_watermark)


async def test_a_message_refused_in_a_bundle_holds_back_only_its_own_topic_and_key(
    engine, client, database, relay
):
    run = new_id("run")

    async def commit(*messages):
        """One bundle. Its key is that of its last bet, so each is in the same lane."""
        by_bet = {"stuck": [], "other": []}
        for topic, bet, number, *padding in messages:
            value = json.dumps({"run": run, "n": number, "padding": padding}).encode()
            by_bet[bet].append(OutboxRow(topic, bet.encode(), value, "note", "id", ""))
        async with database.transaction() as connection:
            await insert_rows(connection, outbox, list(pack(by_bet)))
        await drain()

    async def drain():
        while await relay.publish():
            pass

    def published(topic, count):
        eventually(lambda: len(client.records(topic, run=run)) >= count)
        return [record.body["n"] for record in client.records(topic, run=run)]

    limit_events_to(client, 600)
    try:
        too_large = "events", "stuck", 2, too_large_id()
        await commit(
            ("events", "stuck", 1), too_large, ("events", "stuck", 3), ("events", "other", 4)
        )
        await commit(("events", "stuck", 5), ("results", "stuck", 6), ("events", "other", 7))
        assert sorted(published("events", 3)) == [1, 4, 7]
        assert published("results", 1) == [6]
        assert len(engine.query("SELECT FROM outbox")) == 3
    finally:
        limit_events_to(client, 1_000_000)
    engine.query("UPDATE outbox SET refused_until = now() WHERE refused_until IS NOT NULL")
    await drain()
    assert published("events", 6)[3:] == [2, 3, 5]
    assert engine.query("SELECT FROM outbox") == []


def let_a_minute_pass(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 60)
    monkeypatch.setattr(survey_module, "time", clock)


async def test_replicas_relay_other_lanes_while_one_is_held(engine, client, database, relay):
    notes = [new_id("lane") for _ in range(40)]
    for note in notes:
        engine.query(insert(note))
    waiting = f"SELECT id, {OUTBOX_LANE} AS lane FROM outbox ORDER BY id"
    rows = engine.query(waiting)
    held = rows[0]["lane"]
    with holding(engine, f"pg_advisory_lock(hashtext('cashout lanes'), {held})"):
        assert await relay.publish(), "the held lane is still to be read"
        assert engine.query(waiting) == [row for row in rows if row["lane"] == held] != rows
    assert not await relay.publish()
    for note in notes:
        client.wait_for("results", note=note)


async def test_two_relays_share_a_backlog_and_keep_each_keys_order(engine, kafka, client, database):
    run = new_id("run")
    engine.query(f"""
        INSERT INTO outbox (topic, key, value, type, message_id, traceparent)
        SELECT 'results', convert_to('key' || n % 100, 'UTF8'),
            convert_to(CAST(json_build_object('run', '{run}', 'n', n) AS text), 'UTF8'), '', '', ''
        FROM generate_series(0, 11999) AS n
    """)
    settings = KafkaSettings(kafka_bootstrap=kafka.bootstrap, topic_prefix=client.prefix)

    async def drain():
        async with Publisher(settings) as publisher:
            relay = Relay(database, publisher)
            while await relay.publish():
                pass

    await asyncio.gather(drain(), drain())
    eventually(lambda: len(client.records("results", run=run)) >= 12_000, every=0.5)
    numbers = [record.body["n"] for record in client.records("results", run=run)]
    assert sorted(numbers, key=lambda n: n % 100) == sorted(range(12_000), key=lambda n: n % 100)
