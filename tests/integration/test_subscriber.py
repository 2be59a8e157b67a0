"""A subscriber outlives the faults that would stop FastStream's own, and loses no record."""

import asyncio

from cashout_contracts.topics import Topic
from cashout_kafka.broker import Broker
from cashout_runtime.settings import Settings
from tests.support import messages
from tests.support.waiting import eventually_async


async def test_a_leaked_cancellation_and_a_dead_client_lose_no_record(new_engine, monkeypatch):
    engine = new_engine()
    for name, value in engine.settings.items():
        monkeypatch.setenv(name, value)
    calls = asyncio.Queue()
    faults = [asyncio.CancelledError()]

    async def handle(records):
        calls.put_nowait([record.offset for record in records])
        if faults:
            raise faults.pop()

    async def fail_for_ever(*_, **__):
        raise RuntimeError("the client's background task has died")

    broker = Broker("commit", Settings.load())
    broker.subscribe(Topic.COMMANDS, handle, group="commit")
    [consumer] = broker.consumers.values()
    first = engine.client.send(messages.bet(), partition=0)
    await broker.start()
    try:
        async with asyncio.timeout(30):
            assert [await calls.get(), await calls.get()] == [[first.offset], [first.offset]]

            consumer._client.getmany = fail_for_ever
            await eventually_async(lambda: "RuntimeError" in str(consumer.progress.problem()))
            second = engine.client.send(messages.bet(), partition=0)
            while second.offset not in await calls.get():
                pass
    finally:
        await broker.stop()

    assert engine.client.acknowledged("commands")[0] == second.offset + 1


async def test_a_client_whose_offsets_are_never_taken_is_replaced(new_engine, monkeypatch):
    engine = new_engine(kafka_session_timeout_seconds=3)
    for name, value in engine.settings.items():
        monkeypatch.setenv(name, value)
    calls = asyncio.Queue()
    broker = Broker("commit", Settings.load())
    broker.subscribe(Topic.COMMANDS, calls.put, group="commit")
    [consumer] = broker.consumers.values()
    engine.client.send(messages.bet(), partition=0)
    await broker.start()
    try:
        async with asyncio.timeout(40):
            await calls.get()
            consumer._client.commit = lambda *_: asyncio.Event().wait()
            second = engine.client.send(messages.bet(), partition=0)
            await asyncio.to_thread(engine.client.wait_acknowledged, second)
    finally:
        await broker.stop()
