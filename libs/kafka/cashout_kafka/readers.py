"""Reading Kafka without joining a consumer group. Nothing here acknowledges an offset."""

import time
from collections.abc import AsyncGenerator, Callable, Mapping

from aiokafka import AIOKafkaConsumer, TopicPartition

from cashout_connection.kafka import stop_client
from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster, Offsets, TopicState
from cashout_kafka.errors import deadline
from cashout_kafka.losses import offset_in_range, report_recreated, start_loss_counters
from cashout_kafka.options import client_options
from cashout_kafka.polling import Poller
from cashout_kafka.records import Record

_PAGE_RECORDS = 500
_PAGE_TIMEOUT_SECONDS = 15
_MAX_RESUME_SECONDS = 30


class Tail:
    """Follows topics from their ends, and passes each new record to its topic's handler.

    `read` connects when needed. After a short break it resumes where it stopped, and after a long
    one it skips to the end. So records can be missed, and `on_connect` lets the caller catch up.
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
            start_loss_counters(topic)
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
    async with Cluster(settings) as cluster:
        state = await cluster.describe(topic)
    client = AIOKafkaConsumer(
        **client_options(settings), auto_offset_reset="earliest", fetch_max_wait_ms=10
    )
    try:
        async with deadline(_PAGE_TIMEOUT_SECONDS):
            await client.start()
        for number, start in sorted((state.starts | (starts or {})).items()):
            partition = TopicPartition(settings.topic(topic), number)
            client.assign([partition])  # One at a time, so that nothing is fetched and left unread.
            client.seek(partition, start)
            while records := await _next_page(client, partition, state.ends.get(number, 0)):
                yield records
    finally:
        await stop_client(client)


async def _next_page(client: AIOKafkaConsumer, partition: TopicPartition, end: int) -> list[Record]:
    async with deadline(_PAGE_TIMEOUT_SECONDS):
        while await client.position(partition) < end:
            fetched = await client.getmany(partition, timeout_ms=500, max_records=_PAGE_RECORDS)
            if records := fetched.get(partition):
                return [record for record in records if record.offset < end]
    return []
