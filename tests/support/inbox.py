"""Everything that the engine has published, read from the start of each topic."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests.support.messages import new_id


@dataclass(frozen=True)
class Record:
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: dict[str, bytes | None]
    body: dict
    """The value as a JSON object, or empty if it is not one."""


class Inbox:
    """Reads in the background, outside any consumer group."""

    def __init__(self, bootstrap, partitions_by_topic):
        self._records = defaultdict(list)
        self._closing = threading.Event()
        self._consumer = Consumer(
            {
                "bootstrap.servers": bootstrap,
                "group.id": new_id("inbox"),
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "fetch.error.backoff.ms": 50,
                "reconnect.backoff.max.ms": 500,
                "log_level": 2,
            }
        )
        self._consumer.assign(
            [
                TopicPartition(topic, partition, OFFSET_BEGINNING)
                for topic, partitions in partitions_by_topic.items()
                for partition in range(partitions)
            ]
        )
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def records(self, topic):
        return list(self._records[topic])

    def close(self):
        self._closing.set()
        self._thread.join()
        self._consumer.close()

    def _read(self):
        while not self._closing.is_set():
            message = self._consumer.poll(0.1)
            if message is not None and not message.error():
                self._records[message.topic()].append(_record(message))


def _record(message):
    body = None
    with suppress(ValueError, RecursionError):
        body = json.loads(message.value() or b"")
    return Record(
        message.partition(),
        message.offset(),
        message.key(),
        message.value(),
        dict(message.headers() or ()),
        body if isinstance(body, dict) else {},
    )
