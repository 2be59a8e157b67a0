"""The relay: publishes each lane's rows in id order, and deletes those that Kafka acknowledged."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from operator import itemgetter
from typing import NamedTuple

from opentelemetry.trace import SpanKind
from prometheus_client import Gauge
from pydantic_core import from_json
from sqlalchemy import text

from cashout_commit.batch.messages import OutboxRow
from cashout_commit.outbox.lanes import Lanes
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
from cashout_store.schema.commit import OUTBOX_LANE
from cashout_store.states import outbox_row_is_ready

_ROWS_PER_PASS = 2000
_BYTES_PER_PASS = 4 * 1024 * 1024
_FULL_SCAN_SECONDS = 30

_SETTINGS = {
    **SERVICE_SETTINGS,
    # The transaction stays open, holding its lanes, while Kafka answers.
    "idle_in_transaction_session_timeout": f"{PUBLISH_SECONDS + 2}s",
    # If a crash undoes a delete, the row is only published twice.
    "synchronous_commit": "off",
}

# Read each lane's oldest rows, up to a count and a size. Skip a row if Kafka has refused an earlier
# one with its key. Comparing the pair (lane, id) makes PostgreSQL use that index.
_READ = text(f"""
    SELECT topic, key, value, type, message_id, traceparent, CAST(headers AS text),
        place = :rows OR bytes_before + bytes >= :bytes AS reaches_limit, id
    FROM unnest(CAST(:lanes AS integer[])) AS lane, LATERAL (
        SELECT *, row_number() OVER so_far AS place, sum(bytes) OVER so_far - bytes AS bytes_before
        FROM (
            SELECT *, coalesce(octet_length(key), 0) + coalesce(octet_length(value), 0)
                + coalesce(octet_length(CAST(headers AS text)), 0) AS bytes, {OUTBOX_LANE} AS own
            FROM outbox AS row
            WHERE ({OUTBOX_LANE}, id) > (lane, :watermark) AND {OUTBOX_LANE} <= lane
                AND {outbox_row_is_ready("outbox", "retry_at > now()")}
            ORDER BY own, id LIMIT :rows
        ) AS oldest
        WINDOW so_far AS (ORDER BY own, id ROWS UNBOUNDED PRECEDING)
    ) AS counted
    WHERE bytes_before < :bytes
""")
_PINNED = text("SELECT partitions FROM pinned_partitions WHERE topic = :topic")
_PIN = text("""
    INSERT INTO pinned_partitions AS old (topic, partitions) VALUES (:topic, :partitions)
    ON CONFLICT (topic) DO UPDATE SET partitions = least(old.partitions, excluded.partitions)
    RETURNING partitions
""")
_DELETE = text("DELETE FROM outbox WHERE id = ANY(:ids)")
_POSTPONE = text("UPDATE outbox SET retry_at = now() + interval '10 seconds' WHERE id = ANY(:ids)")
_LAST_ID = text(
    "SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('outbox', 'id')), 0)"
)
_OLDEST = text("""
    SELECT oldest.id, extract(epoch FROM now() - oldest.created_at),
        CAST(CAST(pg_snapshot_xmin(pg_current_snapshot()) AS text) AS bigint),
        CAST(CAST(pg_current_xact_id() AS text) AS bigint)
    FROM (SELECT) AS always LEFT JOIN (
        SELECT id, created_at FROM outbox WHERE id > :watermark ORDER BY id LIMIT 1
    ) AS oldest ON true
""")
_REFUSED = text("SELECT count(*), min(id) FROM outbox WHERE retry_at IS NOT NULL")

_AGE = Gauge("cashout_outbox_age_seconds", "Age of the oldest row in the outbox")
_REFUSED_ROWS = Gauge("cashout_outbox_refused_rows", "Outbox rows that Kafka has refused")


class _IdSample(NamedTuple):
    """Every outbox id up to `row_id` was taken by a transaction older than `transaction_id`."""

    row_id: int
    transaction_id: int


class Relay:
    """Publishes the outbox.

    Each pass starts at the oldest row, so it finds a row that commits late.

    The watermark makes that row quick to find. No row has an id at or below it, and no running
    transaction can add one. Without it, each pass would scan the deleted rows that PostgreSQL has
    not yet vacuumed.
    """

    _watermark: int
    _full_scan_at: float
    _id_sample: _IdSample | None

    def __init__(self, database: Database, publisher: Publisher) -> None:
        self._database = database
        self._publisher = publisher
        self._problem: str | None = None
        self._store_id = ""
        self._lanes = Lanes()
        self._reset_watermark()

    def problem(self) -> str | None:
        return self._problem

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

    async def measure(self) -> None:
        """Measure the rows that are waiting, and raise the watermark."""
        # Rows copied in by hand can land below the watermark, so now and then scan from the start.
        # That is done here, where the slow scan delays no publishing.
        full_scan = time.monotonic() > self._full_scan_at
        try:
            async with self._database.transaction(_SETTINGS) as connection:
                measured_id = self._check_store_id(connection)
                last_id = await connection.scalar(_LAST_ID)  # Before this transaction has an id.
                watermark = 0 if full_scan else self._watermark
                oldest = await connection.execute(_OLDEST, {"watermark": watermark})
                oldest_id, age_seconds, oldest_running, transaction_id = oldest.one()
                refused, first_refused = (await connection.execute(_REFUSED)).one()
        except Exception:
            self._reset_watermark()
            raise
        if measured_id != self._store_id:
            return
        if full_scan:
            self._full_scan_at = time.monotonic() + _FULL_SCAN_SECONDS
        empty_through = oldest_id - 1 if oldest_id else last_id
        if empty_through < self._watermark:
            self._reset_watermark()
        elif self._id_sample is None or oldest_running > self._id_sample.transaction_id:
            # Every transaction from before that sample has ended, so none can add a lower id.
            if self._id_sample:
                self._watermark = min(self._id_sample.row_id, empty_through)
            self._id_sample = _IdSample(last_id, transaction_id)
        _AGE.set(age_seconds or 0)
        _REFUSED_ROWS.set(refused)
        self._problem = (
            f"Kafka refuses {refused} outbox rows, from id {first_refused}" if refused else None
        )

    async def _take_rows(self, connection: Connection) -> dict[int, OutboxRow]:
        """Lock some lanes, and read their oldest rows. The result is by id, in order."""
        lanes = await self._lanes.take(connection)
        self._check_store_id(connection)
        values = {"watermark": self._watermark, "lanes": lanes}
        limits = {"rows": _ROWS_PER_PASS // len(lanes), "bytes": _BYTES_PER_PASS // len(lanes)}
        rows = (await connection.execute(_READ, values | limits)).all()
        self._lanes.finish(lanes, has_more=any(row[-2] for row in rows))
        return {row[-1]: OutboxRow(*row[:-2]) for row in sorted(rows, key=itemgetter(-1))}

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

    async def _publish_rows(
        self, connection: Connection, rows: dict[int, OutboxRow]
    ) -> KafkaDownError | None:
        """Publish the journal first, so that whatever a consumer has seen can be recovered."""
        has_events = any(row.topic == Topic.EVENTS for row in rows.values())
        pinned = await self._pin_events(connection) if has_events else {}
        await self._wait_for_standby(connection)
        if error := await self._publish_journal(connection, rows):
            return error
        ids = [id_ for id_, row in rows.items() if row.topic != Topic.JOURNAL]
        receipt = await self._deliver([rows[id_] for id_ in ids], pinned)
        await connection.execute(_DELETE, {"ids": [ids[index] for index in receipt.acknowledged]})
        await self._postpone(
            connection, {ids[index]: why for index, why in receipt.refused.items()}
        )
        return receipt.error

    async def _publish_journal(
        self, connection: Connection, rows: dict[int, OutboxRow]
    ) -> KafkaDownError | None:
        """Publish the journal rows and delete them. The gateway shows `pending` until then."""
        ids = [id_ for id_, row in rows.items() if row.topic == Topic.JOURNAL]
        receipt = await self._deliver([rows[id_] for id_ in ids], {})
        if published := [ids[index] for index in receipt.acknowledged]:
            async with self._second_transaction(connection, _SETTINGS) as second:
                await second.execute(_DELETE, {"ids": published})
        if receipt.refused:
            return KafkaDownError(f"Kafka refuses the journal: {min(receipt.refused.values())}")
        return receipt.error

    async def _deliver(self, rows: list[OutboxRow], pinned: dict[str, int]) -> Receipt:
        with Spans("relay", SpanKind.PRODUCER) as spans:
            receipt = await self._publisher.deliver([_record(row, spans) for row in rows], pinned)
            if receipt.error:
                spans.fail(str(receipt.error))
        return receipt

    def _check_store_id(self, connection: Connection) -> str:
        """Reset the watermark after a failover or a restore, and return the store's id."""
        if store_id(connection) != self._store_id:
            self._store_id = store_id(connection)
            self._reset_watermark()
        return self._store_id

    def _reset_watermark(self) -> None:
        self._watermark = 0
        self._id_sample = None
        self._full_scan_at = time.monotonic() + _FULL_SCAN_SECONDS

    async def _postpone(self, connection: Connection, refusals: dict[int, str]) -> None:
        if refusals:
            await connection.execute(_POSTPONE, {"ids": list(refusals)})
            first = min(refusals)
            log.error(
                "Kafka refused outbox rows", rows=len(refusals), id=first, why=refusals[first]
            )


def _record(row: OutboxRow, spans: Spans) -> Outgoing:
    if row.topic == Topic.JOURNAL:
        # With one partition and one key, no record can overtake one that Kafka refuses.
        return Outgoing(row.topic, JOURNAL_KEY, row.value, partition=0)
    traceparent = spans.start(row.traceparent, type=row.type)
    headers = cloud_event("commit", row.type, row.message_id, traceparent)
    if row.headers:
        headers += [(name, value.encode()) for name, value in from_json(row.headers).items()]
    return Outgoing(row.topic, row.key, row.value, headers)
