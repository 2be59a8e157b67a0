"""The relay: publishes each lane's rows in id order, and deletes those that Kafka acknowledged."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from opentelemetry.trace import SpanKind
from pydantic_core import from_json
from sqlalchemy import text

from cashout_commit.batch.bundles import OutboxRow, unpack
from cashout_commit.outbox.lanes import Lanes
from cashout_commit.outbox.rows import Rows, delete, postpone, read_oldest, split_bundles
from cashout_contracts.topics import Topic
from cashout_kafka.errors import KafkaDownError
from cashout_kafka.publisher import PUBLISH_SECONDS, Publisher, Receipt
from cashout_kafka.records import Outgoing, cloud_event
from cashout_recovery.journal import JOURNAL_KEY
from cashout_runtime.logs import log
from cashout_runtime.tracing import Spans
from cashout_store.database import (
    SERVICE_SETTINGS,
    Connection,
    Database,
    has_standby,
    require_standby,
    store_id,
)
from cashout_store.errors import RaceLostError

_SETTINGS = {
    **SERVICE_SETTINGS,
    # The transaction stays open, holding its lanes, while Kafka answers.
    "idle_in_transaction_session_timeout": f"{PUBLISH_SECONDS + 2}s",
    # If a crash undoes a delete, the row is only published twice.
    "synchronous_commit": "off",
}

_PINNED = text("SELECT partitions FROM pinned_partitions WHERE topic = :topic")
_PIN = text("""
    INSERT INTO pinned_partitions AS old (topic, partitions) VALUES (:topic, :partitions)
    ON CONFLICT (topic) DO UPDATE SET partitions = least(old.partitions, excluded.partitions)
    RETURNING partitions
""")


class Relay:
    """Each pass starts at the oldest row, so it also finds a row that commits late."""

    def __init__(self, database: Database, publisher: Publisher) -> None:
        self._database = database
        self._publisher = publisher
        self._lanes = Lanes()

    def expect_rows(self) -> None:
        """Make the next passes read every lane. Call this after a commit."""
        self._lanes.mark_all_unread()

    async def publish(self) -> bool:
        """Publish some rows. Return True if there may be more, or other replicas had every lane."""
        try:
            async with self._database.transaction(_SETTINGS) as connection:
                rows = await self._take_rows(connection)
                error = await self._publish_rows(connection, rows) if rows else None
        except RaceLostError:
            self._lanes.mark_all_unread()
            return True
        if error:
            raise error
        return self._lanes.any_unread

    async def _take_rows(self, connection: Connection) -> Rows:
        """Lock some lanes, and read their oldest rows."""
        lanes = await self._lanes.take(connection)
        rows, has_more, must_split = await read_oldest(connection, lanes)
        self._lanes.finish(lanes, has_more=has_more or must_split)
        if must_split:
            await split_bundles(connection, rows)
            return {}
        return rows

    async def _pin_events(self, connection: Connection) -> dict[str, int]:
        """Return the fixed number of `events` partitions, so that a bet never changes partition.

        The first relay to publish stores the number. It changes only if the topic is made again
        with fewer partitions.
        """
        topic = Topic.EVENTS
        present = await self._publisher.count_partitions(topic)
        pinned = await connection.scalar(_PINNED, {"topic": topic})
        if pinned is None or pinned > present:
            if not (present := await self._publisher.count_partitions(topic, fresh=True)):
                return {topic: 0}  # The topic is missing, so its rows are refused and kept.
            # In a transaction of its own, because it must outlast a crash during this pass.
            async with self._database.transaction() as own:
                pinned = await own.scalar(_PIN, {"topic": topic, "partitions": present})
            log.info("partitions pinned", topic=topic, partitions=pinned)
        return {topic: pinned}

    @asynccontextmanager
    async def _second_transaction(
        self, connection: Connection, settings: Mapping[str, str]
    ) -> AsyncIterator[Connection]:
        """Open a second transaction, which can commit while the first keeps its lanes locked."""
        async with self._database.transaction(settings) as second:
            if store_id(second) != store_id(connection):
                raise RaceLostError("the database failed over during a pass")
            yield second

    async def _wait_for_standby(self, connection: Connection) -> None:
        """Return once the standby has the rows that were read."""
        if await has_standby(connection):
            async with self._second_transaction(connection, SERVICE_SETTINGS) as second:
                await require_standby(second)

    async def _publish_rows(self, connection: Connection, rows: Rows) -> KafkaDownError | None:
        """Publish the journal first, so that whatever a consumer has seen can be recovered."""
        journal = {id_: row for id_, row in rows.items() if row.topic == Topic.JOURNAL}
        rows = {id_: row for id_, row in rows.items() if id_ not in journal}
        messages = [message for row in rows.values() for message in unpack(row)]
        has_events = any(message.topic == Topic.EVENTS for message in messages)
        pinned = await self._pin_events(connection) if has_events else {}
        await self._wait_for_standby(connection)
        if error := await self._publish_journal(connection, journal):
            return error
        receipt = await self._deliver(messages, pinned)
        if len(receipt.acknowledged) == len(messages):
            await delete(connection, rows)
        elif receipt.acknowledged or receipt.refused:
            await _keep_unsent(connection, rows, receipt)
        return receipt.error

    async def _publish_journal(self, connection: Connection, rows: Rows) -> KafkaDownError | None:
        """Publish the journal rows and delete them. The gateway shows `pending` until then."""
        ids = list(rows)
        receipt = await self._deliver(list(rows.values()), {})
        if receipt.acknowledged:
            async with self._second_transaction(connection, _SETTINGS) as second:
                await delete(second, [ids[index] for index in receipt.acknowledged])
        if receipt.refused:
            return KafkaDownError(f"Kafka refuses the journal: {min(receipt.refused.values())}")
        return receipt.error

    async def _deliver(self, rows: list[OutboxRow], pinned: dict[str, int]) -> Receipt:
        with Spans("relay", SpanKind.PRODUCER) as spans:
            receipt = await self._publisher.deliver([_record(row, spans) for row in rows], pinned)
            if receipt.error:
                spans.fail(str(receipt.error))
        return receipt


async def _keep_unsent(connection: Connection, rows: Rows, receipt: Receipt) -> None:
    """Give each message a row of its own. Delete those that were sent, and postpone the refused."""
    ids = await split_bundles(connection, rows)
    await delete(connection, [ids[index] for index in receipt.acknowledged])
    if receipt.refused:
        await postpone(connection, [ids[index] for index in receipt.refused])
        first, why = min(receipt.refused.items())
        log.error("Kafka refused outbox rows", rows=len(receipt.refused), id=ids[first].id, why=why)


def _record(row: OutboxRow, spans: Spans) -> Outgoing:
    if row.topic == Topic.JOURNAL:
        # With one partition and one key, no record can overtake one that Kafka refuses.
        return Outgoing(row.topic, JOURNAL_KEY, row.value, partition=0)
    traceparent = spans.start(row.traceparent, type=row.type)
    headers = cloud_event("commit", row.type, row.message_id, traceparent)
    if row.headers:
        headers += [(name, value.encode()) for name, value in from_json(row.headers).items()]
    return Outgoing(row.topic, row.key, row.value, headers)
