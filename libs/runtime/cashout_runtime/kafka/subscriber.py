"""At-least-once consumption in batches: an offset is acknowledged only after its handler."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError, RebalanceInProgressError
from prometheus_client import Gauge

from cashout_contracts.topics import Topic
from cashout_runtime.kafka.access import explained
from cashout_runtime.kafka.errors import KafkaDownError, deadline, missing_topic
from cashout_runtime.kafka.polling import Poller
from cashout_runtime.kafka.records import Record
from cashout_runtime.loops import Loop
from cashout_runtime.outcomes import expect_dead_letters
from cashout_runtime.settings import Settings

Handler = Callable[[Sequence[Record]], Awaitable[None]]

_PROBE_SECONDS = 1
_REBALANCING = (CommitFailedError, IllegalStateError, RebalanceInProgressError)

_LAG = Gauge("cashout_consumer_lag", "Records not yet handled, on our partitions", ["topic"])


class Subscriber:
    """If the handler raises, it gets the same records again, and any that have come since."""

    def __init__(self, settings: Settings, topic: Topic, group: str, handler: Handler) -> None:
        self._settings = settings
        self.topic = topic
        self._group = settings.group(group)
        self._handler = handler
        self._consumer: AIOKafkaConsumer | None = None
        self._poller: Poller | None = None
        self._leaving: asyncio.Task[None] | None = None
        self._held: list[Record] = []
        self._handled: dict[TopicPartition, int] = {}
        self._acknowledged: dict[TopicPartition, int] = {}
        self._probed_at = 0.0
        expect_dead_letters(settings.topic(topic))
        self.loops = [
            Loop(str(topic), self._consume),
            Loop(f"{topic} offsets", self._tend, idle_seconds=0.2),
        ]

    def problem(self) -> str | None:
        return self._poller.problem() if self._poller else None

    async def close(self) -> None:
        if self._consumer is not None:
            with suppress(KafkaDownError):
                await self._acknowledge()
            await self._consumer.stop()

    async def _consume(self) -> None:
        poller = self._poller or await self._join()
        # A poll blocks for as long as the group has no coordinator.
        async with deadline(self._settings.kafka_session_timeout_seconds + 10):
            try:
                await poller.top_up(self._held, self._settings.batch_size)
            except Exception:
                self._leave()
                raise
        if self._held:
            await self._handler(self._held)
            for partition, offset in {r.partition: r.offset for r in self._held}.items():
                self._handled[TopicPartition(self._held[0].topic, partition)] = offset + 1
            self._held = []

    def _leave(self) -> None:
        """A consumer whose background task has died raises for ever, so start a new one."""
        if self._consumer is not None:
            self._leaving = asyncio.create_task(self._consumer.stop())
            self._leaving.add_done_callback(lambda task: task.cancelled() or task.exception())
        self._consumer = self._poller = None

    async def _join(self) -> Poller:
        session_ms = int(self._settings.kafka_session_timeout_seconds * 1000)
        consumer = AIOKafkaConsumer(
            **self._settings.client_options(),
            group_id=self._group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
            request_timeout_ms=session_ms + 5000,
            fetch_max_wait_ms=100,
            max_partition_fetch_bytes=512 * 1024,
        )
        name = self._settings.topic(self.topic)
        try:
            async with deadline(session_ms / 1000 + 10), explained(self._settings):
                await consumer.start()
                # Subscribing to a missing topic would make a lax broker create it, wrongly.
                if name not in await consumer.topics():
                    raise KafkaDownError(missing_topic(name))
                joined = asyncio.Event()
                consumer.subscribe([name], listener=_Listener(self._hand_over, joined.set))
                await joined.wait()
        except BaseException:
            with suppress(Exception):
                await asyncio.wait_for(consumer.stop(), 2)
            raise
        self._consumer, self._poller = consumer, Poller(consumer)
        return self._poller

    async def _tend(self) -> None:
        """Runs beside the handler, so that it waits for neither of these."""
        await self._acknowledge()
        if self._consumer and time.monotonic() - self._probed_at > _PROBE_SECONDS:
            await self._probe(self._consumer)
            self._probed_at = time.monotonic()

    async def _acknowledge(self) -> None:
        if self._consumer is None or not self._handled:
            return
        sent, ours = dict(self._handled), self._consumer.assignment()
        async with deadline(2):
            # In a rebalance the next owner reads these records again, which is safe.
            with suppress(*_REBALANCING):
                # A batch can outlast all of its partitions, and the client refuses an empty list.
                if offsets := {p: sent[p] for p in sent.keys() & ours}:
                    await self._consumer.commit(offsets)
                self._acknowledged |= sent
        self._handled = dict(self._handled.items() - sent.items())

    async def _hand_over(self) -> None:
        with suppress(KafkaDownError):
            await self._acknowledge()

    async def _probe(self, consumer: AIOKafkaConsumer) -> None:
        """A poll looks the same whether the topic is quiet or the broker is gone, so ask."""
        async with deadline(3):
            if not (partitions := consumer.assignment()):
                await consumer.topics()
            ends = await consumer.end_offsets(partitions) if partitions else {}
            with suppress(IllegalStateError):
                unread = 0
                for partition, end in ends.items():
                    position = await consumer.position(partition)
                    unread += max(end - position, 0)
                    # Transaction markers take offsets too. Left unacknowledged, they look like lag.
                    if not self._held and position > self._acknowledged.get(partition, -1):
                        self._handled[partition] = position
                _LAG.labels(self.topic).set(unread + len(self._held))


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, revoked: Callable[[], Awaitable[None]], assigned: Callable[[], None]
    ) -> None:
        self._revoked = revoked
        self._assigned = assigned

    async def on_partitions_revoked(self, revoked: object) -> None:
        await self._revoked()

    def on_partitions_assigned(self, assigned: object) -> None:
        self._assigned()
