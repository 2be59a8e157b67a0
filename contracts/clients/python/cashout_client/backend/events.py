"""Reads the events as a member of a consumer group."""

import asyncio
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from cashout_client.backend.errors import CannotConnectError, describe, is_refusal
from cashout_client.backend.sender import METADATA_AGE_MS
from cashout_client.state import log
from cashout_connection.failover import with_failover
from cashout_connection.kafka import connection_options, stop_client
from cashout_connection.settings import KafkaSettings
from cashout_contracts.consumer import RecentEvents, parse_event
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.events import Event

_JOIN_SECONDS = 60
_SILENT_SECONDS = 10


class EventReader:
    def __init__(self, settings: KafkaSettings, name: str, group: str) -> None:
        self._settings = settings
        self._name = name
        self._group = group
        self._consumer: AIOKafkaConsumer | None = None
        self._seen = RecentEvents()
        self._unacknowledged: dict[TopicPartition, int] = {}

    async def close(self) -> None:
        """Leave the group, without acknowledging the last event."""
        consumer, self._consumer, self._unacknowledged = self._consumer, None, {}
        await stop_client(consumer)

    async def next_event(self) -> Event:
        """Acknowledge the last event, and wait for one that this reader has not returned."""
        while True:
            try:
                event = _parse(await self._next_record())
            except (KafkaError, OSError) as error:
                fault = describe(error, "Read", self._name)
                if is_refusal(error):
                    raise CannotConnectError(fault) from error
                log.warning("%s. Trying again", fault)
                await self.close()
                await asyncio.sleep(1)
                continue
            if event.event_id not in self._seen:
                self._seen.add(event.event_id)
                return event

    async def _next_record(self) -> ConsumerRecord:
        if (consumer := self._consumer) is None:
            self._consumer = consumer = with_failover(self._new_consumer())
            async with asyncio.timeout(_JOIN_SECONDS):
                await consumer.start()
        if self._unacknowledged:
            with suppress(KafkaError, TimeoutError):  # As in a rebalance. The event comes again.
                async with asyncio.timeout(_SILENT_SECONDS):
                    await consumer.commit(self._unacknowledged)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SILENT_SECONDS):
                    record = await consumer.getone()
                break
            await consumer.topics()  # This raises if no broker answers. A poll would only wait.
        self._unacknowledged = {TopicPartition(record.topic, record.partition): record.offset + 1}
        return record

    def _new_consumer(self) -> AIOKafkaConsumer:
        session_ms = int(self._settings.kafka_session_timeout_seconds * 1000)
        return AIOKafkaConsumer(
            self._name,
            **connection_options(self._settings),
            group_id=self._group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 6,
            request_timeout_ms=session_ms + 5000,  # Joining the group can take a whole session.
            metadata_max_age_ms=METADATA_AGE_MS,
        )


def _parse(record: ConsumerRecord) -> Event:
    try:
        return parse_event(record.value)
    except InvalidMessageError as error:
        place = f"{record.topic} partition {record.partition} offset {record.offset}"
        raise InvalidMessageError(error.field, f"{error.detail}, at {place}") from None
