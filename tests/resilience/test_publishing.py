"""Publishing while topics go missing, gain partitions and are made again."""

import asyncio
import json

from confluent_kafka.admin import NewPartitions, NewTopic

from cashout_commit.outbox.relay import Relay
from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic
from cashout_kafka.publisher import Publisher
from cashout_kafka.readers import read_topic
from cashout_kafka.records import Outgoing
from cashout_local.scratch import run_async
from cashout_store.database import Database
from tests.support.checks import expect
from tests.support.topics import wait_for_partitions

KEYS = [str(number).encode() for number in range(40)]
INSERT_EVENTS = """
    INSERT INTO outbox (topic, key, value, type, message_id, traceparent)
    SELECT 'events', key, $2, 'note', 'id', '' FROM unnest($1::bytea[]) AS key
"""


def kafka_settings(engine):
    bootstrap = engine.settings["CASHOUT_KAFKA_BOOTSTRAP"]
    return KafkaSettings(kafka_bootstrap=bootstrap, topic_prefix=engine.client.prefix)


def resize(client, topic, count, *, recreate=False):
    name = client.named(topic)
    if recreate:
        client.admin.delete_topics([name])[name].result()
        wait_for_partitions(client, name, 0)
        if count:
            client.admin.create_topics([NewTopic(name, count, 1)])[name].result()
    else:
        client.admin.create_partitions([NewPartitions(name, count)])[name].result()
    wait_for_partitions(client, name, count)


async def partitions_by_key(settings, topic, value):
    pages = read_topic(settings, topic)
    return {r.key: r.partition async for page in pages for r in page if r.value == value}


async def test_a_publisher_follows_its_topic_and_acknowledges_only_what_is_there(new_engine):
    engine = new_engine()
    settings = kafka_settings(engine)
    async with Publisher(settings) as publisher, asyncio.timeout(40):
        await publisher.publish([Outgoing(Topic.TRANSFERS, key, b"first") for key in KEYS])
        for count, recreate in [(4, False), (1, True), (3, True)]:
            resize(engine.client, "transfers", count, recreate=recreate)
            stored, tries = {}, 0
            while len(stored) < len(KEYS) or set(stored.values()) != set(range(count)):
                value = f"{count} {(tries := tries + 1)}".encode()
                receipt = await publisher.deliver(
                    [Outgoing(Topic.TRANSFERS, k, value) for k in KEYS]
                )
                stored = await partitions_by_key(settings, Topic.TRANSFERS, value)
                assert {KEYS[index] for index in receipt.acknowledged} <= stored.keys()


async def test_a_bets_events_keep_their_partition_until_new_ones_are_adopted(new_engine):
    engine = new_engine()
    settings, database = kafka_settings(engine), Database(engine.database_url)

    async def relay_in_new_replica(value):
        await asyncio.to_thread(engine.query, INSERT_EVENTS, KEYS, value)
        async with Publisher(settings) as publisher:
            await Relay(database, publisher).publish()
        stored = await partitions_by_key(settings, Topic.EVENTS, value)
        assert stored.keys() == set(KEYS)
        return stored

    async with database:
        before = await relay_in_new_replica(b"before")
        resize(engine.client, "events", 4)
        assert await relay_in_new_replica(b"added") == before

        await asyncio.to_thread(engine.query, "DELETE FROM pinned_partitions")
        assert set((await relay_in_new_replica(b"adopted")).values()) == {0, 1, 2, 3}

        resize(engine.client, "events", 3, recreate=True)
        fewer = await relay_in_new_replica(b"fewer")
        assert set(fewer.values()) == {0, 1, 2}
        resize(engine.client, "events", 5)
        assert await relay_in_new_replica(b"added again") == fewer


def test_services_go_on_without_the_dead_letter_topic_and_say_so(new_engine, webhooks):
    engine = new_engine("quote", "commit", "notifier", **webhooks.settings)
    client = engine.client
    resize(client, "dead-letters", 0, recreate=True)
    readers = {"markets": "quote", "controls": "quote", "quote-requests": "quote"}
    for topic, service in (readers | {"events": "notifier"}).items():
        sent = client.send(b"not JSON", topic=topic, key=b"key", partition=1)
        client.wait_acknowledged(sent)
        lines = engine.replica(service).output().splitlines()
        expect(
            json.loads([line for line in lines if "dead letter dropped" in line][-1]),
            topic=client.named(topic),
            partition="1",
            offset=str(sent.offset),
        )
    assert "cashout_dead_letters_dropped_total 3.0" in engine.replica("quote").get("/metrics")[1]
    client.wait_acknowledged(client.send(b"kept", topic="commands"))
    client.cash_out(client.place())
    assert engine.query("SELECT FROM outbox WHERE value = 'kept'")

    assert engine.run("migrate").returncode == 0
    client.wait_acknowledged(client.send(b"later", topic="controls", key=b"key"))
    letters = partitions_by_key(kafka_settings(engine), Topic.DEAD_LETTERS, b"later")
    assert run_async(letters).keys() == {b"key"}
