"""Taking records from an aiokafka consumer in batches of bounded size, without losing any.

aiokafka's `getmany` advances each partition's position as it gathers that partition's records.
If a later partition then raises, for example because a batch fails its checksum, the records
already gathered are lost. So each call here asks for one partition, or for one record.
"""

import asyncio
import gc
import time
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CorruptRecordException, IllegalStateError, UnsupportedCodecError

from cashout_kafka.patches.accessors import buffered_partitions
from cashout_kafka.patches.fetching import memory_bytes
from cashout_kafka.records import Record

MAX_BATCH_BYTES = 2 * 1024 * 1024
"""A batch takes no more records once it holds this much."""

_MAX_PARTLY_READ = 3
"""Each partly read response keeps a decompressor's buffers in memory, so limit their number."""
_LARGE_RECORD_BYTES = 8 * 1024
_UNDECODABLE = (CorruptRecordException, UnsupportedCodecError)
_IDLE_WAIT_MS, _LONG_WAIT_MS = 500, 4000
_REFETCH_WAIT_MS = 5
_SEARCH_SECONDS = 2


class _BatchBudget:
    """How many more records a batch can take, given its limits on records and bytes."""

    def __init__(self, batch: list[Record], limit: int) -> None:
        self._batch = batch
        self._limit = limit
        self._size_bytes = sum(map(memory_bytes, batch))

    @property
    def records_left(self) -> int:
        return max(self._limit - len(self._batch), 0) if self._size_bytes < MAX_BATCH_BYTES else 0

    def add(self, records: list[Record]) -> int:
        """Add the records to the batch, and return their size in bytes."""
        size_bytes = sum(map(memory_bytes, records))
        self._batch += records
        self._size_bytes += size_bytes
        return size_bytes


class Poller:
    """Fills batches, and pauses a partition when it reaches a record that cannot be decoded."""

    def __init__(self, client: AIOKafkaConsumer) -> None:
        self._client = client
        self._served_at: dict[TopicPartition, float] = {}
        self._partly_read: set[TopicPartition] = set()
        self._uncollected_bytes = 0
        self._searching_until = 0.0
        """Until then we are looking for an undecodable record, and poll only by partition."""
        self._read_singly: set[TopicPartition] = set()
        self._stalled_at: dict[TopicPartition, int] = {}
        self._wait: asyncio.Timeout | None = None

    def stalled_partitions(self) -> str | None:
        """Name each paused partition and its offset, or return None if there are none."""
        paused = self._client.paused()
        places = [
            f"{partition.topic} partition {partition.partition} offset {offset}"
            for partition, offset in self._stalled_at.items()
            if partition in paused
        ]
        return (
            f"stalled by a record that cannot be decoded: {', '.join(places)}" if places else None
        )

    def stop_waiting(self) -> None:
        """Make a `fill` that is waiting for a record return now."""
        if self._wait and not self._wait.expired():
            self._wait.reschedule(0)

    async def fill(self, batch: list[Record], limit: int, *, wait_long: bool = False) -> None:
        """Add the records that have arrived to `batch`, up to `limit` or `MAX_BATCH_BYTES`.

        It waits for a first record, briefly unless `wait_long`, but never for a full batch. If it
        raises, the records that it had taken are in `batch`.
        """
        budget = _BatchBudget(batch, limit)
        await self._take_buffered(budget)
        if budget.records_left:
            # The client fetches a partition only once its buffer is empty. So wait for one round
            # trip, to also get the records that arrived during the last batch.
            idle_wait_ms = _LONG_WAIT_MS if wait_long else _IDLE_WAIT_MS
            await self._wait_for_one(budget, _REFETCH_WAIT_MS if batch else idle_wait_ms)
            await self._take_buffered(budget)

    async def _take_buffered(self, budget: _BatchBudget) -> None:
        """Take from the partitions in turn, until the batch is full or nothing is buffered."""
        while budget.records_left and (buffered := buffered_partitions(self._client)):
            self._partly_read &= buffered
            if len(self._partly_read) >= _MAX_PARTLY_READ:
                buffered = self._partly_read
            partition = min(buffered, key=lambda each: self._served_at.get(each, 0))
            self._add(budget, partition, await self._take(partition, budget.records_left))

    async def _wait_for_one(self, budget: _BatchBudget, wait_ms: int) -> None:
        if time.monotonic() < self._searching_until:
            await asyncio.sleep(0.02)
            return
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._wait:
                    fetched = await self._client.getmany(timeout_ms=wait_ms, max_records=1)
                    for partition, records in fetched.items():
                        self._add(budget, partition, records)
        except _UNDECODABLE:
            # The error does not name its partition. Only `_take` can find that out.
            self._searching_until = time.monotonic() + _SEARCH_SECONDS
        finally:
            self._wait = None

    def _add(self, budget: _BatchBudget, partition: TopicPartition, records: list[Record]) -> None:
        size_bytes = budget.add(records)
        self._served_at[partition] = time.monotonic()
        if partition in buffered_partitions(self._client):
            self._partly_read.add(partition)
        else:
            self._partly_read.discard(partition)
        # A reference cycle, such as a traceback, can keep a handled record in memory. Python's
        # collector runs after a number of allocations, which a few large records never reach. So
        # run it here.
        if size_bytes > len(records) * _LARGE_RECORD_BYTES:
            self._uncollected_bytes += size_bytes
            if self._uncollected_bytes > 4 * MAX_BATCH_BYTES:
                self._uncollected_bytes = 0
                gc.collect()

    async def _take(self, partition: TopicPartition, limit: int) -> list[Record]:
        singly = partition in self._read_singly
        try:
            fetched = await self._client.getmany(partition, max_records=1 if singly else limit)
        except _UNDECODABLE:
            if singly:
                await self._pause(partition)
            else:  # Good records may come before the bad one, so take them one at a time.
                self._read_singly.add(partition)
            return []
        records: list[Record] = fetched.get(partition, [])
        return records

    async def _pause(self, partition: TopicPartition) -> None:
        # Skipping would lose good records: the client cannot read the rest of that Kafka batch.
        self._read_singly.discard(partition)
        try:
            self._stalled_at[partition] = await self._client.position(partition)
            self._client.pause(partition)
        except IllegalStateError:
            return  # The partition has just moved to another replica, which will stall there too.
        self._searching_until = 0
