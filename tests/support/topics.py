"""What an operator, or an accident, can do to an engine's topics."""

import random
from contextlib import closing, contextmanager

from confluent_kafka import TIMESTAMP_CREATE_TIME, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from tests.model.kafka import read_topics
from tests.support.messages import market, new_id, policy
from tests.support.waiting import TIMEOUT_SECONDS, eventually


def too_large_id():
    """About 850 bytes, even when compressed."""
    return "".join(map(chr, random.Random(1).choices(range(0x20000, 0x110000), k=255)))


def limit_events_to(client, size_bytes):
    configure_topic(client, "events", "max.message.bytes", str(size_bytes))


def configure_topic(client, topic, name, value):
    """Returns the value that the setting had."""
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", client.named(topic), incremental_configs=[entry])

    def current():
        return client.admin.describe_configs([resource])[resource].result()[name].value

    before = current()
    client.admin.incremental_alter_configs([resource])[resource].result()
    eventually(lambda: current() == value)
    return before


def keep_senders_times(engine, topic):
    """Have Kafka keep each sender's timestamp. Invalid records are sent until it does."""
    configure_topic(engine.client, topic, "message.timestamp.type", "CreateTime")
    kinds = []
    config = {"on_delivery": lambda _, record: kinds.append(record.timestamp()[0])}
    with closing(_producer(engine, config)) as producer:

        def is_applied():
            for partition in range(2):
                producer.produce(engine.client.named(topic), b"{}", b"key", partition)
            assert producer.flush(TIMEOUT_SECONDS) == 0
            return kinds[-2:] == [TIMESTAMP_CREATE_TIME] * 2

        eventually(is_applied, "the broker to apply the setting")


def add_partitions(engine, topic, total):
    name = engine.client.named(topic)
    engine.client.admin.create_partitions([NewPartitions(name, total)])[name].result()
    wait_for_partitions(engine.client, name, total)


def wait_for_partitions(client, name, count):
    """Wait until the topic has `count` partitions, and a broker serves each."""

    def is_served():
        ends = _served_ends(client.admin, name)
        return ends is not None and len(ends) == count

    eventually(is_served, f"{count} partitions")


def end_offsets(engine, topic):
    """How many records each partition has had, in order of their numbers."""
    admin, name = engine.client.admin, engine.client.named(topic)
    return eventually(lambda: _served_ends(admin, name), f"the end offsets of {topic}")


def _served_ends(admin, name):
    """None while a partition is not served. A broker is named as its leader a moment earlier."""
    try:
        topic = admin.list_topics(timeout=TIMEOUT_SECONDS).topics.get(name)
        places = [TopicPartition(name, n) for n in sorted(topic.partitions)] if topic else []
        ends = admin.list_offsets(dict.fromkeys(places, OffsetSpec.latest())) if places else {}
        return [ends[place].result().offset for place in places]
    except KafkaException:
        return None


def delete_topic(engine, topic):
    name = engine.client.named(topic)
    engine.client.admin.delete_topics([name])[name].result()


def create_topic(engine, topic, partitions=2):
    name = engine.client.named(topic)

    def created():
        try:
            engine.client.admin.create_topics([NewTopic(name, partitions, 1)])[name].result()
        except KafkaException:  # Its deletion is not over yet.
            return False
        return True

    eventually(created, f"{topic} to be made")
    wait_for_partitions(engine.client, name, partitions)


def expire(engine, topic, partition, below_offset):
    place = TopicPartition(engine.client.named(topic), partition, below_offset)
    for deletion in engine.client.admin.delete_records([place]).values():
        deletion.result()


def produce(engine, topic, partition, values):
    """With a new producer, which knows the topic as it is now."""
    failures = []
    config = {"queue.buffering.max.messages": 0, "delivery.report.only.error": True}
    config["on_delivery"] = lambda error, _: failures.append(error)
    with closing(_producer(engine, config)) as producer:
        for value in values:
            producer.produce(engine.client.named(topic), value, b"key", partition)
        assert producer.flush(TIMEOUT_SECONDS) == 0
    assert not failures


@contextmanager
def open_transaction(engine, topic, partition):
    """A producer that hangs in a transaction for the block, and then aborts it."""
    with closing(_producer(engine, {"transactional.id": new_id("hung")})) as producer:
        producer.init_transactions(TIMEOUT_SECONDS)
        producer.begin_transaction()
        producer.produce(engine.client.named(topic), b"{}", b"key", partition)
        assert producer.flush(TIMEOUT_SECONDS) == 0
        try:
            yield
        finally:
            producer.abort_transaction(TIMEOUT_SECONDS)


def _producer(engine, config):
    server = {"bootstrap.servers": engine.settings["CASHOUT_KAFKA_BOOTSTRAP"], "log_level": 2}
    return Producer(server | {"enable.idempotence": True} | config)


def compact(engine, topic):
    """Have Kafka's cleaner leave only the last record of each key, and wait until it has."""
    settings = {
        "segment.ms": "1",
        "min.cleanable.dirty.ratio": "0.01",
        "min.compaction.lag.ms": "0",
    }
    for name, value in settings.items():
        configure_topic(engine.client, topic, name, value)
    filler = {"markets": market("unused"), "controls": policy("market", "unused")}[topic]

    def is_compact():
        for partition in range(2):  # The cleaner leaves a partition's last segment alone.
            engine.client.send(filler, topic=topic, key="unused", partition=partition)
        keys = [each.key for each in read_topics(engine, [topic]) if b"unused" not in each.value]
        return len(set(keys)) == len(keys)

    eventually(is_compact, f"{topic} to be compacted", timeout=60, every=1)
