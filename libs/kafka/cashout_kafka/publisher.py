"""Publishing in order, and knowing exactly which records Kafka has acknowledged."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import (
    BrokerResponseError,
    ClusterAuthorizationFailedError,
    TopicAuthorizationFailedError,
)

from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import partition_of
from cashout_kafka.cluster import read_layout
from cashout_kafka.errors import (
    KafkaDownError,
    MissingRightError,
    MissingTopicError,
    deadline,
    diagnose_connection,
)
from cashout_kafka.options import client_options
from cashout_kafka.patches.accessors import stop_without_flushing
from cashout_kafka.records import Outgoing
from cashout_kafka.rights import Right

PUBLISH_SECONDS = 5
_RECOUNT_SECONDS = 1
_RECOUNT_TIMEOUT_SECONDS = 0.5

# Errors caused by a record itself: corrupt, too large, too large for a segment, invalid.
_RECORD_ERROR_CODES = {2, 10, 18, 87}


@dataclass
class Receipt:
    """The indexes of the records that Kafka acknowledged or refused.

    The fate of the rest is unknown.
    """

    acknowledged: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)
    error: KafkaDownError | None = None


@dataclass
class _PartitionQueue:
    """The records still to be sent to one partition, one batch at a time to keep their order."""

    topic: str
    partition: int
    indexes: list[int]
    max_batch: int


class Publisher:
    """Connects when first used, and again after any error. Calls run one at a time."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer: AIOKafkaProducer | None = None
        self._counts: dict[str, tuple[int, float]] = {}
        """For each topic, its number of partitions and when they were counted."""
        self._why_unusable: dict[str, str] = {}
        """For each topic that is missing or forbidden, the reason."""
        self._lock = asyncio.Lock()
        self._closing: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._discard_producer()
        await asyncio.gather(*self._closing)

    async def publish(self, records: Sequence[Outgoing]) -> None:
        """Return once Kafka has all of the records, or raise `KafkaDownError`."""
        receipt = await self.deliver(records)
        if receipt.error:
            raise receipt.error
        if receipt.refused:
            raise KafkaDownError(f"Kafka refused a record: {min(receipt.refused.values())}")

    async def deliver(
        self, records: Sequence[Outgoing], pinned: Mapping[str, int] | None = None
    ) -> Receipt:
        """Send what can be sent. No record overtakes an earlier one of its topic and key.

        A topic's records are spread over all its partitions, or over as many as `pinned` gives.
        """
        receipt = Receipt()
        if not records:
            return receipt
        topics = {record.topic for record in records}
        try:
            async with self._exclusive(topics):
                counts = {topic: await self._count(topic) for topic in topics}
                for topic, count in (pinned or {}).items():
                    if count > counts.get(topic, count):
                        raise KafkaDownError(f"topic {topic} has fewer than {count} partitions")
                    counts[topic] = count
                queues = self._queue_by_partition(records, counts, receipt)
                while queues := [queue for queue in queues if queue.indexes]:
                    await self._send_all(queues, records, receipt)
        except KafkaDownError as error:
            receipt.error = error
        return receipt

    async def count_partitions(self, topic: str, *, fresh: bool = False) -> int:
        """Count the topic's partitions: 0 if it is missing.

        Without `fresh`, a cached count may be used.
        """
        async with self._exclusive([topic]):
            return await (self._look_up(topic) if fresh else self._count(topic))

    @asynccontextmanager
    async def _exclusive(self, topics: Collection[str]) -> AsyncIterator[None]:
        async with self._lock:
            try:
                async with deadline(PUBLISH_SECONDS):
                    yield
            except BaseException as error:
                # A failed batch has used up sequence numbers, so its producer cannot go on.
                self._discard_producer()
                self._counts.clear()
                if isinstance(error.__cause__, ClusterAuthorizationFailedError):
                    # The cluster gives no producer id to a user who may write nowhere.
                    rights = [Right("Write", "topic", self._settings.topic(t)) for t in topics]
                    note = "before Kafka 2.8, grant IdempotentWrite on cluster kafka-cluster too"
                    raise MissingRightError(*sorted(rights), note=note) from error
                raise

    async def _count(self, topic: str) -> int:
        count, counted_at = self._counts.get(topic, (0, 0.0))
        if not count:
            return await self._look_up(topic)
        if time.monotonic() - counted_at > _RECOUNT_SECONDS:
            await self._connect()
            self._counts[topic] = count, time.monotonic()
            # If the broker that we ask is down, keep the old count and send to the others.
            with suppress(KafkaDownError):
                async with deadline(_RECOUNT_TIMEOUT_SECONDS):
                    return await self._look_up(topic)
        return count

    async def _look_up(self, topic: str) -> int:
        producer = await self._connect()
        try:
            layout = await read_layout(producer.client, self._settings.topic(topic), "Write")
            count = len(layout.leaders)
        except (MissingTopicError, MissingRightError) as error:
            count, self._why_unusable[topic] = 0, str(error)
        if count != self._counts.get(topic, (count,))[0]:
            self._discard_producer()  # Its metadata is out of date.
        self._counts[topic] = count, time.monotonic()
        return count

    async def _connect(self) -> AIOKafkaProducer:
        if self._producer is None:
            self._producer = producer = AIOKafkaProducer(
                **client_options(self._settings),
                acks="all",
                compression_type="gzip",  # The one codec that every Kafka client can read.
                enable_idempotence=True,
                max_batch_size=512 * 1024,
                request_timeout_ms=PUBLISH_SECONDS * 1000,
            )
            async with diagnose_connection(self._settings):
                await producer.start()
        return self._producer

    def _queue_by_partition(
        self, records: Sequence[Outgoing], counts: Mapping[str, int], receipt: Receipt
    ) -> list[_PartitionQueue]:
        indexes_by_partition: dict[tuple[str, int], list[int]] = {}
        fallback_key = random.randbytes(4)
        for index, (topic, key, _, _, chosen) in enumerate(records):
            if partitions := counts[topic]:
                partition = (
                    partition_of(key or fallback_key, partitions) if chosen is None else chosen
                )
                indexes_by_partition.setdefault((topic, partition), []).append(index)
            else:
                receipt.refused[index] = self._why_unusable.get(
                    topic, "its topic has no partitions"
                )
        return [
            _PartitionQueue(self._settings.topic(topic), partition, indexes, len(indexes))
            for (topic, partition), indexes in indexes_by_partition.items()
        ]

    async def _send_all(
        self, queues: list[_PartitionQueue], records: Sequence[Outgoing], receipt: Receipt
    ) -> None:
        producer = await self._connect()
        sends = [_send(producer, queue, records, receipt) for queue in queues]
        outcomes = await asyncio.gather(*sends, return_exceptions=True)
        for queue, outcome in zip(queues, outcomes, strict=True):
            if isinstance(outcome, TopicAuthorizationFailedError):
                raise MissingRightError(Right("Write", "topic", queue.topic)) from outcome
            if isinstance(outcome, BaseException):
                raise outcome
        if not all(outcomes):
            self._discard_producer()

    def _discard_producer(self) -> None:
        if self._producer is not None:
            task = asyncio.create_task(stop_without_flushing(self._producer))
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
            self._producer = None


async def _send(
    producer: AIOKafkaProducer,
    queue: _PartitionQueue,
    records: Sequence[Outgoing],
    receipt: Receipt,
) -> bool:
    """Send the queue's records, and return False if Kafka refuses a batch.

    A refused batch is halved for the next try, until the refused record is alone. That record is
    then dropped from the queue, with the later records of its key, which must not overtake it.
    """
    if queue.partition not in await producer.partitions_for(queue.topic):
        raise KafkaDownError(f"topic {queue.topic} has no partition {queue.partition}")
    while queue.indexes:
        batch = producer.create_batch()
        for index in queue.indexes[: queue.max_batch]:
            _, key, value, headers, _ = records[index]
            if not batch.append(timestamp=None, key=key, value=value, headers=list(headers)):
                break
        count = batch.record_count()
        try:
            await (await producer.send_batch(batch, queue.topic, partition=queue.partition))
        except BrokerResponseError as error:
            if error.errno not in _RECORD_ERROR_CODES:
                raise
            if count > 1:
                queue.max_batch = count // 2
            else:
                refused, *rest = queue.indexes
                receipt.refused[refused] = type(error).__name__
                key = records[refused].key
                queue.indexes = [i for i in rest if key is None or records[i].key != key]
                queue.max_batch = len(rest)
            return False
        receipt.acknowledged += queue.indexes[:count]
        del queue.indexes[:count]
    return True
