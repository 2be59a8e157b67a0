"""FastStream's Kafka broker, set up so that no record can be lost."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from typing import Any

from faststream import AckPolicy
from faststream.exceptions import NackMessage
from faststream.kafka import KafkaBroker
from faststream.kafka.message import KafkaAckableMessage

from cashout_contracts.topics import Topic
from cashout_kafka.access import RightsCheck
from cashout_kafka.consumer import GroupConsumer
from cashout_kafka.offsets import OffsetStore
from cashout_kafka.records import Record
from cashout_runtime.halving import run_in_halves
from cashout_runtime.health import Check
from cashout_runtime.logs import log
from cashout_runtime.loops import Loop, Progress
from cashout_runtime.outcomes import start_dead_letter_counter
from cashout_runtime.service import GRACE_SECONDS
from cashout_runtime.settings import Settings
from cashout_store.errors import TooSlowError

Handler = Callable[[Sequence[Record]], Awaitable[None]]


class Broker(KafkaBroker):
    """Runs batch subscribers, each on a `GroupConsumer`. Sending is the `Publisher`'s job."""

    def __init__(self, service: str, settings: Settings) -> None:
        super().__init__(
            settings.kafka_bootstrap,
            consumer_only=True,
            allow_auto_create_topics=False,
            ack_policy=AckPolicy.NACK_ON_ERROR,  # Every other policy loses a batch that fails.
            graceful_timeout=GRACE_SECONDS,
            logger=None,  # It would log the text of exceptions, which can quote customers' data.
            apply_types=False,
            serializer=None,
        )
        self.service = service
        self.settings = settings
        self._rights = RightsCheck(settings, service)
        self.loops = [Loop("Kafka rights", self._rights.run_pass, idle_seconds=10)]
        self.consumers: dict[str, GroupConsumer] = {}

    def subscribe(
        self, topic: Topic, handler: Handler, *, group: str, stored: OffsetStore | None = None
    ) -> GroupConsumer:
        """Pass the topic's records to `handler` in batches, at least once.

        A batch is acknowledged when the handler returns. If it raises, it is called again after
        a backoff, with the same records and any that have arrived since. A batch that is too
        slow for the database is run again at once, in halves.

        A handler that writes to the store needs `stored`. If the store then loses what the handler
        wrote, it is given those records again, before any later ones.
        """
        topic_name, group_id = self.settings.topic(topic), self.settings.group(group)
        consumer = self.consumers[group_id] = GroupConsumer(self.settings, topic, group_id, stored)
        start_dead_letter_counter(topic_name)

        # FastStream's own parser and decoder fail a whole batch for one bad header or value.
        # These pass the records through, and the handler validates each one.
        async def parse(records: Sequence[Record]) -> KafkaAckableMessage:
            return KafkaAckableMessage(raw_message=records, body=b"", consumer=consumer)

        async def decode(message: KafkaAckableMessage) -> Any:
            return message.raw_message

        @self.subscriber(
            topic_name,
            group_id=group_id,
            batch=True,
            max_records=self.settings.batch_size,
            batch_timeout_ms=0,  # FastStream sleeps this long after an empty poll.
            parser=parse,
            decoder=decode,
            no_reply=True,
        )
        async def handle_batch(records: Sequence[Record]) -> None:
            try:
                with stored.require_store(consumer.batch_store_id) if stored else nullcontext():
                    await run_in_halves(records, handler, split_if=_is_too_slow)
            except (Exception, asyncio.CancelledError) as error:
                consumer.progress.record_failure(error)
                # A leaked `CancelledError` would otherwise end the subscriber for good.
                raise NackMessage from error
            consumer.progress.record_success()

        return consumer

    async def start(self) -> None:
        await self.connect()  # It opens no connection, but it resets `builder`, so it goes first.
        self.config.broker_config.builder = lambda group_id, **_: self.consumers[group_id]
        await super().start()

    async def disconnect(self) -> None:
        await self._rights.close()

    def progress(self) -> list[Progress]:
        """The progress of each subscriber and of its background loops."""
        return [
            progress
            for consumer in self.consumers.values()
            for progress in (consumer.progress, *(loop.progress for loop in consumer.loops))
        ]

    def checks(self) -> dict[str, Check]:
        """For each topic, a check that fails while one of its partitions is stalled."""
        return {f"{c.topic} partitions": c.stalled_partitions for c in self.consumers.values()}


def _is_too_slow(error: Exception) -> bool:
    if too_slow := isinstance(error, TooSlowError):
        log.warning("batch too slow, running it in halves")
    return too_slow
