"""A rebalance does not wait for the batch in hand."""

import asyncio
from collections import Counter

from aiokafka import AIOKafkaConsumer

from cashout_contracts.topics import Topic
from cashout_kafka.broker import Broker
from cashout_runtime.loops import Progress
from cashout_runtime.settings import Settings
from tests.support import messages
from tests.support.waiting import eventually_async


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
        await eventually_async(
            lambda: 0 not in {place.partition for place in consumer._client.assignment()}
        )
        successes = Counter()
        record_success = Progress.record_success

        def count_success(progress, *arguments):
            successes[progress.name] += 1
            record_success(progress, *arguments)

        def has_gone_on():
            problems.update(each.problem() for each in broker.progress())
            return all(successes[each.name] >= 3 for each in broker.progress())

        monkeypatch.setattr(Progress, "record_success", count_success)
        moved.set()
        await eventually_async(has_gone_on, "three passes of the subscriber and of each loop")
    finally:
        moved.set()
        await broker.stop()
        await rival.stop()

    assert problems <= {None, "starting"}
    assert [each.problem() for each in broker.progress()] == [None, None, None]
