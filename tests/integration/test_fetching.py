"""Every reader gets each record once and in order, in batches of bounded size."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from cashout_contracts.topics import Topic
from cashout_kafka.broker import Broker
from cashout_kafka.cluster import Cluster
from cashout_kafka.errors import KafkaDownError
from cashout_kafka.options import client_options
from cashout_kafka.patches import accessors, decoding
from cashout_kafka.patches.decoding import MAX_VALUE_BYTES
from cashout_kafka.polling import MAX_BATCH_BYTES, Poller
from cashout_kafka.readers import Tail, read_topic
from cashout_runtime.settings import Settings
from cashout_store.errors import TooSlowError
from tests.support import messages
from tests.support.checks import expect
from tests.support.engine import running_engine
from tests.support.poison import CODECS, BinaryName, send_batch
from tests.support.waiting import eventually_async

PARTITIONS = 20
LARGE = b"x" * 900_000


@pytest.fixture(scope="module")
def bare(servers, tmp_path_factory):
    """Topics that no service reads. Each test has one to itself."""
    directory = tmp_path_factory.mktemp("fetching")
    with running_engine(servers, directory, (), topic_partitions=PARTITIONS) as engine:
        yield engine


@pytest.fixture
def settings(bare, monkeypatch):
    for name, value in bare.settings.items():
        monkeypatch.setenv(name, value)
    return Settings.load()


async def send(bare, *arguments):
    return await asyncio.to_thread(send_batch, bare.settings, *arguments)


@asynccontextmanager
async def polling(settings, topic):
    async with (
        asyncio.timeout(30),
        AIOKafkaConsumer(**client_options(settings), auto_offset_reset="earliest") as client,
    ):
        client.assign([TopicPartition(settings.topic(topic), n) for n in range(PARTITIONS)])
        yield client, Poller(client)


async def test_a_header_name_that_is_not_utf8_stops_no_reader_in_any_codec(bare, settings):
    sent = [
        (b"before", b"1" * 500, [("name", b"value")]),
        (None, b"2" * 300_000, [(BinaryName(), b""), ("empty", None)]),
        (b"after", None, []),
    ]
    followed = []
    tail = Tail(settings, {Topic.QUOTE_REQUESTS: followed.append})
    await tail.read()
    for codec in CODECS:
        await send(bare, "quote-requests", PARTITIONS - 1, sent, codec)
    async with asyncio.timeout(30):
        while len(followed) < len(sent) * len(CODECS):
            await tail.read()
    await tail.close()
    read = [record async for page in read_topic(settings, Topic.QUOTE_REQUESTS) for record in page]

    sent[1][2][0] = ("\ufffd\ufffd", b"")
    for records in (followed, read):
        assert [(r.key, r.value, list(r.headers)) for r in records] == sent * len(CODECS)
        assert [r.offset for r in records] == list(range(len(records)))
        assert all(r.timestamp_type == 1 and time.time() - r.timestamp / 1000 < 60 for r in records)


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
async def test_a_huge_record_is_cut_short_and_keeps_its_headers(bare, settings, codec):
    records = [(b"k", LARGE * 10, [("name", b"value")]), (b"next", b"whole", [])]
    first = await send(bare, "transfers", 0, records, codec)
    pages = read_topic(settings, Topic.TRANSFERS, {0: first})
    huge, following = [record async for page in pages for record in page]
    assert (len(huge.value), huge.headers) == (MAX_VALUE_BYTES + 1, (("name", b"value"),))
    assert following.value == b"whole"


async def test_a_held_batch_and_what_is_fetched_ahead_are_bounded_by_bytes(bare, settings):
    for partition in range(PARTITIONS):
        await send(bare, "bulk", partition, [(None, LARGE, [])])
        await send(bare, "bulk", partition, [(None, LARGE, [])] * 4, "zstd")
    offsets = {partition: [] for partition in range(PARTITIONS)}
    async with polling(settings, Topic.BULK) as (client, poller):
        while sum(map(len, offsets.values())) < 5 * PARTITIONS:
            batch = []
            for _ in range(3):  # As while the handler fails.
                await poller.fill(batch, 500)
            assert len(batch) * len(LARGE) < MAX_BATCH_BYTES + len(LARGE)
            assert len(poller._partly_read) <= 3
            for record in batch:
                offsets[record.partition].append(record.offset)
    assert offsets == {partition: [0, 1, 2, 3, 4] for partition in range(PARTITIONS)}

    async with polling(settings, Topic.BULK) as (client, _):
        await eventually_async(lambda: len(accessors.buffered_partitions(client)) >= 12)
        assignment = client._subscription.subscription.assignment
        # After a response that is unread, aiokafka pauses by itself. That is not our limit.
        unread = client._fetcher._records.values()
        await eventually_async(lambda: not any(each.calculate_backoff() for each in unread))
        assert client._fetcher._get_actions_per_node(assignment)[0] == []
        assert len(accessors.buffered_partitions(client)) < PARTITIONS
    assert sum([len(page) async for page in read_topic(settings, Topic.BULK)]) == 5 * PARTITIONS


async def test_a_corrupt_batch_stalls_only_its_partition_and_is_named(bare, settings, monkeypatch):
    """A broker refuses a corrupt batch, so this one is damaged after it has been fetched."""
    decode = decoding.Batches.__init__
    monkeypatch.setattr(
        decoding.Batches, "__init__", lambda self, data: decode(self, data.replace(b"bad", b"BAD"))
    )
    for partition, value in [(0, b"a"), (1, b"b"), (1, b"bad"), (1, b"behind"), (2, b"c")]:
        await send(bare, "results", partition, [(None, value, [])])
    batch = []
    async with polling(settings, Topic.RESULTS) as (_, poller):
        while not poller.stalled_partitions() or len(batch) < 3:
            await poller.fill(batch, 500)
        assert poller.stalled_partitions().endswith("results partition 1 offset 1")
    assert sorted(record.value for record in batch) == [b"a", b"b", b"c"]


async def test_a_batch_that_is_too_slow_is_run_again_in_halves_and_in_order(bare, settings):
    await send(bare, "controls", 0, [(b"key", b"value", [])] * 11)
    handled = asyncio.Queue()

    async def handle(records):
        if len(records) > 2:
            raise TooSlowError("a transaction was too slow")
        for record in records:
            handled.put_nowait(record.offset)

    broker = Broker("commit", settings)
    broker.subscribe(Topic.CONTROLS, handle, group="halves")
    await broker.start()
    try:
        async with asyncio.timeout(30):
            assert [await handled.get() for _ in range(11)] == list(range(11))
    finally:
        await broker.stop()


def test_a_huge_market_is_not_parsed_and_the_market_in_its_key_is_suspended(engine, client):
    keyed, named = client.open_market(), client.open_market()
    suspended, untouched = client.place(keyed), client.place(named)
    value = b'{"market_id": "%s", "x": "%s"}' % (named.encode(), LARGE * 2)
    send_batch(engine.settings, "markets", 0, [(keyed.encode(), value, [])], "gzip")
    client.dead_letter(value)
    client.publish(messages.market(), partition=0)
    expect(client.quote(suspended), cause="market_suspended")
    client.offer(untouched)


async def test_reading_an_empty_topic_leaves_nothing_fetching(settings):
    before = asyncio.all_tasks()
    assert [page async for page in read_topic(settings, Topic.EVENTS)] == []
    left = {task.get_coro().__name__ for task in asyncio.all_tasks() - before}
    assert "_fetch_requests_routine" not in left


async def test_an_error_for_a_whole_group_is_not_taken_for_a_group_with_no_offsets(
    settings, monkeypatch
):
    """A consumer would otherwise read its topic again from the start."""

    async def no_partitions(*_):  # What aiokafka returns while the coordinator loads the group.
        return {}

    async with Cluster(settings) as cluster:

        async def has_no_offsets():
            with suppress(KafkaDownError):  # A new broker takes a moment to get a coordinator.
                return await cluster.group_offsets("unused", Topic.COMMANDS, [0, 1]) == {}

        await eventually_async(has_no_offsets)
        monkeypatch.setattr(AIOKafkaAdminClient, "list_consumer_group_offsets", no_partitions)
        with pytest.raises(KafkaDownError, match="has not been loaded"):
            await cluster.group_offsets("unused", Topic.COMMANDS, [0, 1])
