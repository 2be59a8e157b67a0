"""A rebalance does not wait for the batch in hand."""

import asyncio
import time

from aiokafka import AIOKafkaConsumer

from cashout_contracts.topics import Topic
from cashout_kafka.broker import Broker
from cashout_runtime.settings import Settings
from tests.support import messages


async def test_a_batch_that_ends_after_its_partition_has_moved_fails_nothing(
    new_engine, monkeypatch
):
    engine = new_engine()
    for name, value in engine.settings.items():
        monkeypatch.setenv(name, value)
    settings = Settings.load()
    holding, moved = asyncio.Event(), asyncio.Event()

    async def handle(_records):
        holding.set()
        await moved.wait()

    broker = Broker("commit", settings)
    broker.subscribe(Topic.COMMANDS, handle, group="commit")
    [consumer] = broker.consumers.values()
    # Partitions are dealt in the order of the members' names, so this one gets the first.
    rival = AIOKafkaConsumer(
        settings.topic(Topic.COMMANDS),
        bootstrap_servers=engine.settings["CASHOUT_KAFKA_BOOTSTRAP"],
        group_id=settings.group("commit"),
        client_id="0",
        enable_auto_commit=False,
    )
    engine.client.send(messages.bet(), partition=0)
    await broker.start()
    problems = set()
    try:
        await holding.wait()
        await rival.start()
        assert [place.partition for place in rival.assignment()] == [0]
        while 0 in {place.partition for place in consumer._client.assignment()}:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        moved.set()
        # Several passes of the loop that acknowledges.
        watch_until = time.monotonic() + 1
        while time.monotonic() < watch_until:
            await asyncio.sleep(0.02)
            problems |= {each.problem() for each in broker.progress()}
    finally:
        moved.set()
        await broker.stop()
        await rival.stop()

    assert problems <= {None, "starting"}
    assert [each.problem() for each in broker.progress()] == [None, None, None]
