"""Reading Kafka without joining a consumer group. Nothing here acknowledges an offset."""

import time
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupAuthorizationFailedError

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster, Offsets, TopicState, read_layout
from cashout_kafka.errors import MissingRightError, deadline, diagnose_connection
from cashout_kafka.losses import expect_losses, offset_in_range, report_recreated
from cashout_kafka.options import client_options
from cashout_kafka.polling import Poller, stop_client
from cashout_kafka.records import Record
from cashout_kafka.rights import Operation, Right
from cashout_runtime.settings import KafkaSettings

_PAGE_RECORDS = 500
_PAGE_TIMEOUT_SECONDS = 15
_MAX_RESUME_SECONDS = 30


class Tail:
    """Follows topics from their ends, and passes each new record to its topic's handler.

    The first `read` connects, and so does the one after an error. It carries on from where it
    was, unless that is long ago. Records may thus be missed, so `on_connect` is called each time.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        handlers: Mapping[Topic, Callable[[Record], None]],
        on_connect: Callable[[], None] = lambda: None,
    ) -> None:
        self._settings = settings
        self._handlers = {settings.topic(topic): handler for topic, handler in handlers.items()}
        self._topics = list(handlers)
        self._on_connect = on_connect
        self._cluster = Cluster(settings)
        self._states: dict[Topic, TopicState] = {}
        """The topics as they were when we connected."""
        self._positions: dict[TopicPartition, int] = {}
        self._read_at = 0.0
        self._outdated = False
        for topic in handlers:
            expect_losses(topic)
        self._client: AIOKafkaConsumer | None = None
        self._poller: Poller | None = None

    async def read(self) -> None:
        """Handle the records that have arrived, waiting briefly if there are none."""
        records: list[Record] = []
        if self._outdated:
            await self._disconnect()
        try:
            async with deadline(10):
                poller = self._poller or await self._connect()
                await poller.fill(records, _PAGE_RECORDS)
        except Exception:
            await self._disconnect()
            raise
        self._read_at = time.monotonic()
        for record in records:
            self._positions[TopicPartition(record.topic, record.partition)] = record.offset + 1
            self._handlers[record.topic](record)

    async def watch_topics(self) -> None:
        """Make `read` connect again if a topic has new partitions, or has been made again."""
        for topic, state in list(self._states.items()):
            layout = await self._cluster.layout(topic)
            if (layout.topic_id, layout.leaders.keys()) != (state.topic_id, state.ends.keys()):
                self._outdated = True

    async def close(self) -> None:
        await self._disconnect()
        await self._cluster.close()

    async def _disconnect(self) -> None:
        client, self._client, self._poller = self._client, None, None
        await stop_client(client)

    async def _connect(self) -> Poller:
        self._outdated = False
        states = {topic: await self._cluster.describe(topic) for topic in self._topics}
        self._positions = {
            place: offset
            for topic, state in states.items()
            for place, offset in self._starts(topic, state).items()
        }
        self._states, self._read_at = states, time.monotonic()
        self._client = client = AIOKafkaConsumer(
            **client_options(self._settings),
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_wait_ms=500,
            request_timeout_ms=10_000,
        )
        await client.start()
        client.assign(list(self._positions))
        for place, offset in self._positions.items():
            client.seek(place, offset)
        self._poller = Poller(client)
        self._on_connect()
        return self._poller

    def _starts(self, topic: Topic, state: TopicState) -> dict[TopicPartition, int]:
        places = [TopicPartition(self._settings.topic(topic), number) for number in state.ends]
        before = self._states.get(topic)
        if before and before.topic_id != state.topic_id:
            report_recreated(topic)
            return {place: state.starts[place.partition] for place in places}
        if before is None or time.monotonic() - self._read_at > _MAX_RESUME_SECONDS:
            return {place: state.ends[place.partition] for place in places}
        return {
            place: offset_in_range(topic, state, place.partition, self._positions.get(place, 0))
            for place in places
        }


async def read_topic(
    settings: KafkaSettings, topic: Topic, starts: Offsets | None = None
) -> AsyncGenerator[list[Record]]:
    """Yield, in pages, the records that the topic holds now, from `starts` or from the first."""
    name = settings.topic(topic)
    client = AIOKafkaConsumer(
        **client_options(settings), auto_offset_reset="earliest", fetch_max_wait_ms=10
    )
    try:
        async with deadline(_PAGE_TIMEOUT_SECONDS), diagnose_connection(settings):
            await client.start()
            partitions = await _partitions(client, name, "Read")
            client.assign(partitions)
            ends = await client.end_offsets(partitions)
        for partition in partitions:
            client.assign([partition])  # What is fetched ahead for the others would lie unread.
            if starts and partition.partition in starts:
                client.seek(partition, starts[partition.partition])
            while records := await _next_page(client, partition, ends[partition]):
                yield records
    finally:
        await stop_client(client)


class GroupOffsets:
    """Reads how far a consumer group has got through a topic. It reconnects after an error."""

    def __init__(self, settings: KafkaSettings, topic: Topic, group: str) -> None:
        self._settings = settings
        self._topic_name = settings.topic(topic)
        self._group_id = settings.group(group)
        self._clients: tuple[AIOKafkaAdminClient, AIOKafkaConsumer] | None = None

    async def read(self) -> tuple[Offsets, Offsets]:
        """Return where each partition ends, and the first offset not yet acknowledged in it."""
        try:
            async with deadline(5):
                admin, client = self._clients or await self._connect()
                partitions = await _partitions(client, self._topic_name, "Describe")
                ends = await client.end_offsets(partitions)
                starts = await client.beginning_offsets(partitions)
                group = await self._read_group(admin)
        except Exception:
            await self.close()
            raise
        return (
            {p.partition: ends[p] for p in partitions},
            {p.partition: max(starts[p], group[p].offset if p in group else 0) for p in partitions},
        )

    async def close(self) -> None:
        if self._clients:
            (admin, client), self._clients = self._clients, None
            await stop_client(client)
            async with deadline(2):
                await admin.close()

    async def _read_group(self, admin: AIOKafkaAdminClient) -> Any:
        try:
            return await admin.list_consumer_group_offsets(self._group_id)
        except GroupAuthorizationFailedError as error:
            raise MissingRightError(Right("Describe", "group", self._group_id)) from error

    async def _connect(self) -> tuple[AIOKafkaAdminClient, AIOKafkaConsumer]:
        options = client_options(self._settings)
        self._clients = AIOKafkaAdminClient(**options), AIOKafkaConsumer(**options)
        async with diagnose_connection(self._settings):
            for client in self._clients:
                await client.start()
        return self._clients


async def _partitions(
    client: AIOKafkaConsumer, topic_name: str, purpose: Operation
) -> list[TopicPartition]:
    # This tries every broker, but it cannot tell a missing topic from one that we may not see.
    numbers = (await client._client.fetch_all_metadata()).partitions_for_topic(topic_name)
    numbers = numbers or (await read_layout(client._client, topic_name, purpose)).leaders
    return [TopicPartition(topic_name, number) for number in sorted(numbers)]


async def _next_page(client: AIOKafkaConsumer, partition: TopicPartition, end: int) -> list[Record]:
    async with deadline(_PAGE_TIMEOUT_SECONDS):
        while await client.position(partition) < end:
            fetched = await client.getmany(partition, timeout_ms=500, max_records=_PAGE_RECORDS)
            if records := fetched.get(partition):
                return [record for record in records if record.offset < end]
    return []
