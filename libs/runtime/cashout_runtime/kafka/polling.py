"""Taking buffered records from a consumer without ever dropping one.

aiokafka's `getmany` moves past each partition's records as it gathers them. If a later
partition then raises, as a header name that is not UTF-8 makes it, those records are gone.
So each call here reads one partition, or else one record.
"""

import asyncio
import time

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CorruptRecordException, IllegalStateError, UnsupportedCodecError

from cashout_runtime.kafka.records import Record

_UNDECODABLE = (UnicodeDecodeError, CorruptRecordException, UnsupportedCodecError)
_WAIT_MS = 250
_REFETCH_MS = 5
_SEARCH_SECONDS = 2


class Poller:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self._turn = 0
        self._searching_until = 0.0
        self._suspects: set[TopicPartition] = set()
        self._blocked: dict[TopicPartition, int] = {}

    def problem(self) -> str | None:
        paused = self._consumer.paused()
        places = [
            f"{partition.topic} partition {partition.partition} offset {offset}"
            for partition, offset in self._blocked.items()
            if partition in paused
        ]
        return (
            f"stalled by a record that cannot be decoded: {', '.join(places)}" if places else None
        )

    async def top_up(self, batch: list[Record], limit: int) -> None:
        """Add what has arrived to `batch`. Wait a moment for a first record, never to fill it."""
        await self._take_buffered(batch, limit)
        if len(batch) < limit:
            # The client fetches for a partition only when its buffer is empty, so those records
            # are from before the last batch. All that came during it is one round trip away.
            await self._wait_for_one(batch, _REFETCH_MS if batch else _WAIT_MS)
            await self._take_buffered(batch, limit)

    async def _take_buffered(self, batch: list[Record], limit: int) -> None:
        partitions = sorted(self._consumer.assignment())
        self._turn += 1  # Under a backlog, each partition takes its turn to go first.
        for place in range(len(partitions)):
            if len(batch) < limit:
                partition = partitions[(self._turn + place) % len(partitions)]
                batch += await self._take(partition, limit - len(batch))

    async def _wait_for_one(self, batch: list[Record], wait_ms: int) -> None:
        if time.monotonic() < self._searching_until:
            await asyncio.sleep(0.02)
            return
        try:
            for records in (
                await self._consumer.getmany(timeout_ms=wait_ms, max_records=1)
            ).values():
                batch += records
        except _UNDECODABLE:
            # The error does not name its partition. Only `_take` can find that out.
            self._searching_until = time.monotonic() + _SEARCH_SECONDS

    async def _take(self, partition: TopicPartition, most: int) -> list[Record]:
        careful = partition in self._suspects
        try:
            fetched = await self._consumer.getmany(partition, max_records=1 if careful else most)
        except _UNDECODABLE:
            if careful:
                await self._block(partition)
            else:  # Good records may come before the bad one: take those singly.
                self._suspects.add(partition)
            return []
        records: list[Record] = fetched.get(partition, [])
        return records

    async def _block(self, partition: TopicPartition) -> None:
        """Skipping is not safe: the client cannot read the record's neighbours in its batch."""
        self._suspects.discard(partition)
        try:
            self._blocked[partition] = await self._consumer.position(partition)
            self._consumer.pause(partition)
        except IllegalStateError:
            return  # It has just gone to another replica, which will find the same.
        self._searching_until = 0
