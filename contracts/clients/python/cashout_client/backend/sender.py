"""Sends records to Kafka in order, and tries each again for as long as its caller waits."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.producer.message_accumulator import BatchBuilder

from cashout_client.backend.errors import (
    CannotConnectError,
    UnknownOutcomeError,
    describe,
    is_refusal,
)
from cashout_client.state import log
from cashout_connection.backoff import backoff_seconds
from cashout_connection.failover import with_failover
from cashout_connection.kafka import connection_options, sign_in_fault
from cashout_connection.settings import KafkaSettings
from cashout_contracts.catalog import AnyInput, key_of
from cashout_contracts.decoding import refuse_oversize
from cashout_contracts.sources import SourceHeartbeat
from cashout_contracts.topics import MAX_BYTES, Topic, partition_of

METADATA_AGE_MS = 3000
"""How soon a client notices partitions that are added."""


class _Record(NamedTuple):
    key: bytes
    value: bytes
    sent: asyncio.Future[None]
    """Done once Kafka has the record, or its caller has stopped waiting."""


class Sender:
    """Each partition has its own queue, so one whose broker is down delays no other."""

    _producer: AIOKafkaProducer

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._partition_counts: dict[str, int] = {}
        self._queues: dict[TopicPartition, deque[_Record]] = {}
        self._drains: dict[TopicPartition, asyncio.Task[None]] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._reconnecting = asyncio.Lock()

    async def start(self) -> None:
        """Connect, or raise `CannotConnectError`."""
        # Not idempotent: the engine ignores a repeat, and an idempotent producer never gives up.
        producer = AIOKafkaProducer(
            **connection_options(self._settings),
            acks="all",
            max_batch_size=256 * 1024,
            request_timeout_ms=5000,
            metadata_max_age_ms=METADATA_AGE_MS,
        )
        try:
            await with_failover(producer).start()
            # List every topic, since asking for a missing one by name could create it.
            cluster = await producer.client.fetch_all_metadata()
            names = cluster.topics() & {self._settings.topic(topic) for topic in Topic}
            await producer.client.set_topics(names)
        except BaseException as error:
            await producer.stop()
            if not isinstance(error, KafkaError):
                raise
            cause = await sign_in_fault(self._settings) or "no broker answers"
            raise CannotConnectError(f"cannot connect to Kafka: {cause}") from error
        self._partition_counts |= {name: len(cluster.partitions_for_topic(name)) for name in names}
        self._producer = producer

    async def close(self) -> None:
        for task in self._drains.values():
            task.cancel()
        await asyncio.gather(*self._drains.values(), *self._stopping, return_exceptions=True)
        await self._producer.stop()

    def require_topic(self, topic: Topic, operation: str) -> str:
        """Return the topic's name on the broker, or raise `CannotConnectError`."""
        name = self._settings.topic(topic)
        if name not in self._partition_counts:
            raise CannotConnectError(
                f"topic {name} does not exist (check CASHOUT_TOPIC_PREFIX, and run `cashout "
                f"migrate`), or Kafka's ACLs do not allow {operation} on topic {name}"
            )
        return name

    def send(self, topic: Topic, message: AnyInput) -> Awaitable[object]:
        """Queue the message, and return a future that is done once Kafka has it."""
        name, key, value = self.require_topic(topic, "Write"), key_of(message), message.to_json()
        refuse_oversize(value, MAX_BYTES[topic])
        if partitions := self._producer.client.cluster.partitions_for_topic(name):
            self._partition_counts[name] = len(partitions)
        count = self._partition_counts[name]
        to_all = isinstance(message, SourceHeartbeat)
        numbers = range(count) if to_all else [partition_of(key, count)]
        copies = [self._queue(TopicPartition(name, n), key, value) for n in numbers]
        sent: asyncio.Future[Any] = asyncio.gather(*copies) if to_all else copies[0]
        # A price is sent even if its caller gives up, or a heartbeat would keep the old one fresh.
        return asyncio.shield(sent) if topic is Topic.MARKETS else sent

    def _queue(self, partition: TopicPartition, key: bytes, value: bytes) -> asyncio.Future[None]:
        if partition not in self._queues:
            self._queues[partition] = deque()
            self._drains[partition] = asyncio.create_task(self._drain(partition))
        self._queues[partition].append(record := _Record(key, value, asyncio.Future()))
        return record.sent

    async def _drain(self, partition: TopicPartition) -> None:
        """Send one batch at a time, so that no record overtakes one that is being tried again."""
        (topic, number), queue, failures = partition, self._queues[partition], 0
        while queue:
            producer = self._producer
            batch = producer.create_batch()
            records = _fill(batch, queue)
            if not records:
                break
            try:
                await (await producer.send_batch(batch, topic, partition=number))
            except Exception as error:
                fault = describe(error, "Write", topic)
                if is_refusal(error):
                    _finish(records, fault)
                    continue
                log.warning("%s. Trying again", fault)
                queue.extendleft(reversed(records))
                await asyncio.sleep(backoff_seconds(failures := failures + 1, 0.1, 1))
                await self._replace(producer)
            else:
                _finish(records)
        del self._queues[partition], self._drains[partition]

    async def _replace(self, failed: AIOKafkaProducer) -> None:
        """Make a new producer. The old one may be broken, or know only brokers that have moved."""
        async with self._reconnecting:
            if failed is self._producer:
                with suppress(Exception):
                    await self.start()
                    self._stopping.add(stopping := asyncio.create_task(failed.stop()))
                    stopping.add_done_callback(self._stopping.discard)


def _fill(batch: BatchBuilder, queue: deque[_Record]) -> list[_Record]:
    """Move records from the queue into the batch until it is full. Drop those given up on."""
    records = []
    while queue:
        key, value, sent = queue[0]
        if sent.done():
            queue.popleft()
        elif batch.append(key=key, value=value, timestamp=None):
            records.append(queue.popleft())
        else:
            break
    return records


def _finish(records: list[_Record], fault: str | None = None) -> None:
    for record in records:
        if record.sent.done():
            continue
        if fault:  # An earlier try may have arrived.
            record.sent.set_exception(UnknownOutcomeError(fault))
        else:
            record.sent.set_result(None)
