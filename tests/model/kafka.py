"""Judging a test's engine by what its topics hold."""

from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.model.payments import Model
from tests.model.records import Record, grouped
from tests.support.messages import new_id
from tests.support.waiting import TIMEOUT_SECONDS

_ACKNOWLEDGED_WITHIN_SECONDS = 0.1
_TOPICS = ("markets", "controls", "commands", "bulk", "events")


def wrong_payments(engine, since=0):
    """What the model says of the bets that have been paid since this Unix time."""
    by_topic = grouped(read_topics(engine, _TOPICS), lambda record: record.topic)
    markets, controls, commands, bulk, events = (by_topic.get(topic, []) for topic in _TOPICS)
    model, by_bet = Model(markets + controls), grouped(commands + bulk, _bet_id)
    found = []
    for bet_id, copies in grouped(events, _bet_id).items():
        if copies[-1].at >= since:
            first_copies = {record.value: record.read() for record in copies}
            found += model.judge(by_bet[bet_id], list(first_copies.values()))
    return found


def read_topics(engine, topics):
    """All that can be read of them now."""
    client, records = engine.client, []
    config = {"bootstrap.servers": engine.settings["CASHOUT_KAFKA_BOOTSTRAP"], "log_level": 2}
    config |= {"group.id": new_id("model"), "enable.partition.eof": True, "fetch.wait.max.ms": 10}
    known = client.admin.list_topics(timeout=TIMEOUT_SECONDS).topics
    unread = {(name, p) for name in map(client.named, topics) for p in known[name].partitions}
    with closing(Consumer(config | {"enable.auto.commit": False})) as consumer:
        consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in unread])
        while unread:
            message = consumer.poll(TIMEOUT_SECONDS)
            if not message.error():
                records.append(_record(message, client.named("")))
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unread.discard((message.topic(), message.partition()))
    return records


def _record(message, prefix):
    at, key = message.timestamp()[1] / 1000, (message.key() or b"").decode()
    place = message.offset(), message.partition(), message.topic().removeprefix(prefix)
    return Record(at, *place, at + _ACKNOWLEDGED_WITHIN_SECONDS, key, message.value())


def _bet_id(record):
    return record.read().get("bet_id")
