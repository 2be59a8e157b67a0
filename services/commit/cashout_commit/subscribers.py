"""Handling a batch of commands. Its offsets are acknowledged only if `handle` returns."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cashout_commit.batch.priority import BULK_COMMANDS, Priority
from cashout_commit.batch.records import Item, Parsed, parse_record
from cashout_commit.batch.transaction import Committer
from cashout_contracts.reasons import Reason
from cashout_contracts.topics import Topic
from cashout_kafka.answers import answer_record
from cashout_kafka.errors import KafkaDownError
from cashout_kafka.publisher import Publisher
from cashout_kafka.records import Record, record_time
from cashout_runtime.outcomes import report
from cashout_runtime.tracing import Spans
from cashout_store.errors import StoreDownError

_LATE_AFTER = timedelta(seconds=3)
_MAX_PARTS = 8
"""The most parts that a bulk batch is split into, since each may wait a second to start."""


class CommandHandler:
    def __init__(self, committer: Committer, publisher: Publisher, topic: Topic) -> None:
        self._topic = topic
        self._committer = committer
        self._publisher = publisher
        self._answered_pending: set[tuple[int, int]] = set()
        """The partition and offset of each command that was answered `pending` in this outage."""

    async def handle(self, records: Sequence[Record]) -> None:
        with Spans("decide command") as spans:
            items = [parse_record(self._topic, record, spans) for record in records]
            try:
                await self._committer.run(items, self._priority_of(records))
            except StoreDownError:
                with suppress(KafkaDownError):
                    await self._answer_pending(items)
                raise
        self._answered_pending.clear()

    async def handle_bulk(self, records: Sequence[Record]) -> None:
        """Handle a bulk batch. While customers are active, run it in parts between their taps."""
        min_size = len(records) // _MAX_PARTS
        while records:
            await self._committer.give_way()
            limit = max(self._committer.background_limit(BULK_COMMANDS), min_size)
            await self.handle(records[:limit])
            records = records[limit:]

    def _priority_of(self, records: Sequence[Record]) -> Priority:
        if self._topic is Topic.BULK:
            return Priority.BULK
        is_late = datetime.now(UTC) - record_time(records[0]) > _LATE_AFTER
        return Priority.LATE_COMMANDS if is_late else Priority.COMMANDS

    async def _answer_pending(self, items: Sequence[Item]) -> None:
        """Tell each waiting customer, once, that the outcome is not known yet."""
        waiting = {
            partition_offset: command
            for command, record in (item for item in items if isinstance(item, Parsed))
            if command.answers_pending_in_outage
            and (partition_offset := (record.partition, record.offset))
            not in self._answered_pending
        }
        replies = [c.reply("pending", reason=Reason.DEPENDENCY_FAILED) for c in waiting.values()]
        await self._publisher.publish(
            [
                answer_record("commit", Topic.RESULTS, reply, command.origin.traceparent)
                for reply, command in zip(replies, waiting.values(), strict=True)
            ]
        )
        self._answered_pending.update(waiting)
        report(replies)
