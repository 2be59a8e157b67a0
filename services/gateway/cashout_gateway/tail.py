"""Reading answers and events from their ends, with no consumer group: every replica sees all."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from aiokafka import AIOKafkaConsumer

from cashout_contracts.topics import Topic
from cashout_runtime.kafka.errors import KafkaDownError, deadline, missing_topic
from cashout_runtime.kafka.polling import Poller
from cashout_runtime.kafka.records import Record
from cashout_runtime.settings import KafkaSettings


class Tail:
    def __init__(
        self,
        settings: KafkaSettings,
        readers: Mapping[Topic, Callable[[Record], None]],
        on_gap: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._readers = {settings.topic(topic): reader for topic, reader in readers.items()}
        self._on_gap = on_gap
        self._consumer: AIOKafkaConsumer | None = None
        self._poller: Poller | None = None

    async def read(self) -> None:
        records: list[Record] = []
        try:
            async with deadline(10):
                poller = self._poller or await self._connect()
                await poller.top_up(records, 500)
        except Exception:
            await self.close()
            raise
        for record in records:
            self._readers[record.topic](record)

    async def close(self) -> None:
        consumer, self._consumer, self._poller = self._consumer, None, None
        if consumer is not None:
            with suppress(Exception):
                await asyncio.wait_for(consumer.stop(), 2)

    async def _connect(self) -> Poller:
        self._consumer = consumer = AIOKafkaConsumer(
            **self._settings.client_options(),
            enable_auto_commit=False,
            auto_offset_reset="latest",
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            request_timeout_ms=10_000,
        )
        await consumer.start()
        if missing := self._readers.keys() - await consumer.topics():
            raise KafkaDownError(missing_topic(min(missing)))
        consumer.subscribe(list(self._readers))
        while {p.topic for p in consumer.assignment()} != self._readers.keys():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        for partition in consumer.assignment():  # From here on nothing is missed.
            await consumer.position(partition)
        self._poller = Poller(consumer)
        self._on_gap()
        return self._poller
