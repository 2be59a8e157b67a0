"""The backend client, while the broker, the topics and the services change under it."""

import asyncio
from decimal import Decimal

import pytest

from cashout_client.backend import UnknownOutcomeError
from cashout_local.scratch import Servers
from cashout_local.stack import Kafka, Postgres
from cashout_local.stack.ports import HOST, free_port
from tests.model.kafka import read_topics
from tests.support import messages, topics
from tests.support.backend import backend, new_offer, typed
from tests.support.waiting import eventually_async


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def spare_address():
    """An address that clients are given too, where no broker listens yet."""
    return f"{HOST}:{free_port()}"


@pytest.fixture(scope="module")
def servers(kafka, spare_address, tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield Servers(f"{kafka.bootstrap},{spare_address}", postgres.url)


def collect_events(connection):
    events = []

    async def consume():
        async for event in connection.events(messages.new_id("group")):
            events.append(event)

    return events, asyncio.create_task(consume())


async def test_added_partitions_are_used_and_read(new_engine):
    # An offer is held while other calls miss their answers and ask again.
    engine = new_engine("quote", "commit", quote_ttl_seconds=120)
    market_id = engine.client.open_market()
    async with backend(engine) as connection:
        events, consuming = collect_events(connection)
        await new_offer(connection, market_id)
        for topic in ("commands", "quote-requests", "quotes", "results", "events"):
            await asyncio.to_thread(topics.add_partitions, engine, topic, 8)
        paid = []

        async def a_new_partition_is_used():
            offers = await asyncio.gather(*(new_offer(connection, market_id) for _ in range(8)))
            paid.extend(await asyncio.gather(*(connection.cash_out(o, "k") for o in offers)))
            used = (topics.end_offsets(engine, topic)[2:] for topic in ("commands", "results"))
            return all(map(any, used))

        await eventually_async(a_new_partition_is_used)
        assert {result.status for result in paid} == {"committed"}
        await eventually_async(lambda: sum(e.wallet_delta for e in events) == 19 * len(paid))
    await consuming


async def test_an_invalid_answer_is_not_given_if_a_later_copy_was_applied(new_engine):
    engine = new_engine("quote")
    bet = messages.bet(engine.client.open_market())

    def sent(count):
        return lambda: sum(topics.end_offsets(engine, "commands")) >= count

    async with backend(engine) as connection:
        order = messages.order(bet, ("10.00", "30.00"), correlation_id="mine")
        placing = asyncio.create_task(connection.ask(typed(order)))
        await eventually_async(sent(1), "the order")
        await connection.publish(typed(bet))
        await eventually_async(sent(3), "the order to be sent again")
        await asyncio.to_thread(engine.start, "commit")
        result = await placing
    assert engine.client.records("results", correlation_id="mine")[0].body["status"] == "invalid"
    assert (result.status, result.correlation_id) == ("applied", "mine")


async def test_a_bulk_command_that_waits_its_turn_is_not_sent_again_as_often(new_engine):
    engine = new_engine()
    async with backend(engine) as connection:
        asks = [connection.ask(typed(messages.bet()), bulk=bulk) for bulk in (True, False)]
        asking = asyncio.gather(*asks)
        await eventually_async(lambda: sum(topics.end_offsets(engine, "commands")) >= 3)
        bulk_copies = sum(topics.end_offsets(engine, "bulk"))
        await asyncio.to_thread(engine.start, "commit")
        assert [result.status for result in await asking] == ["applied"] * 2
    assert bulk_copies == 1


async def test_a_heartbeat_never_passes_an_update_that_its_caller_gave_up_on(
    new_engine, kafka, caplog
):
    engine = new_engine()

    async def give_up_on(message):
        with pytest.raises(UnknownOutcomeError):
            await connection.publish(typed(message))

    def markets_is_down():
        return f"cannot write {engine.client.named('markets')}" in caplog.text

    async with backend(engine, timeout_seconds=0.5) as connection:
        kafka.kill()
        try:
            await give_up_on(messages.market("m1", status="suspended"))
            await eventually_async(markets_is_down, "aiokafka to give up on it too")
            await give_up_on(messages.heartbeat("s"))
        finally:
            await asyncio.to_thread(kafka.start)
        await eventually_async(lambda: sum(topics.end_offsets(engine, "markets")) >= 3)
    records = read_topics(engine, ["markets"])
    assert next(record.offset for record in records if record.key == "m1") == 0


async def test_closing_while_the_broker_is_down_leaves_nothing_running(new_engine, kafka, caplog):
    engine, tasks_before = new_engine("commit"), asyncio.all_tasks()
    try:
        async with backend(engine) as connection:
            await connection.ask(typed(messages.bet()))
            kafka.kill()
            await eventually_async(lambda: "Failed fetch messages" in caplog.text)
        await eventually_async(lambda: asyncio.all_tasks() == tasks_before, "every task to end")
    finally:
        await asyncio.to_thread(kafka.start)


async def test_calls_and_events_go_on_when_the_broker_comes_back_at_another_address(
    new_engine, kafka, spare_address
):
    """The old connections then fail without raising, so the client must notice by itself."""
    engine = new_engine("quote", "commit")
    market_id = engine.client.open_market()
    async with backend(engine, timeout_seconds=80) as connection:
        events, consuming = collect_events(connection)
        await new_offer(connection, market_id)
        await eventually_async(lambda: events)

        engine.stop()
        kafka.kill()
        properties = kafka.nodes[0].properties
        for name in ("listeners", "advertised.listeners"):
            properties[name] = properties[name].replace(kafka.bootstrap, spare_address)
        registering = asyncio.create_task(connection.ask(typed(messages.bet(market_id))))
        await asyncio.to_thread(kafka.start)
        await asyncio.to_thread(engine.start, "quote", "commit")

        assert (await registering).status == "applied"
        result = await connection.cash_out(await new_offer(connection, market_id), "k")
        assert result.cashout.amount == Decimal("19.00")
        await eventually_async(lambda: len(events) == 4, "the events")
    await consuming
