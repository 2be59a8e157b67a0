"""The relay: publishes outbox rows in id order, and deletes those that Kafka has acknowledged."""

import time
from contextlib import suppress
from typing import NamedTuple

from opentelemetry.trace import SpanKind
from prometheus_client import Gauge
from sqlalchemy import text

from cashout_commit.outbox import OutboxRow
from cashout_runtime.kafka.publisher import PUBLISH_SECONDS, Publisher, Receipt
from cashout_runtime.logs import log
from cashout_runtime.tracing import Spans
from cashout_store.database import SHORT, Connection, Database
from cashout_store.errors import RaceLostError

_ROWS_A_PASS = 2000
_BYTES_A_PASS = 4 * 1024 * 1024
_FLOOR_SECONDS = 30

_SETTINGS = {
    **SHORT,
    # The transaction stays open, holding the relay's lock, while Kafka answers.
    "idle_in_transaction_session_timeout": f"{PUBLISH_SECONDS + 2}s",
    # A delete that a crash undoes costs only a duplicate.
    "synchronous_commit": "off",
}

# The two-number form has a key space of its own, apart from the locks on bets.
_TAKE_TURN = text("SELECT pg_advisory_xact_lock(hashtext('cashout'), hashtext('relay'))")
_READ = text("""
    SELECT topic, key, value, type, message_id, traceparent, CAST(headers AS text), id
    FROM (
        SELECT *, sum(octet_length(value)) OVER earlier_rows AS bytes_before
        FROM outbox AS row
        WHERE id > :floor AND (retry_at IS NULL OR retry_at <= now()) AND NOT EXISTS (
            SELECT FROM outbox AS refused
            WHERE refused.retry_at > now() AND refused.key = row.key
                AND refused.topic = row.topic AND refused.id < row.id
        )
        WINDOW earlier_rows AS (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        ORDER BY id LIMIT :rows
    ) AS oldest
    WHERE coalesce(bytes_before, 0) < :bytes
    ORDER BY id
""")
_DELETE = text("DELETE FROM outbox WHERE id = ANY(:ids)")
_POSTPONE = text("UPDATE outbox SET retry_at = now() + interval '10 seconds' WHERE id = ANY(:ids)")
_LAST_ID = text(
    "SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence('outbox', 'id')), 0)"
)
_SURVEY = text("""
    SELECT oldest.id, extract(epoch FROM now() - oldest.created_at),
        CAST(CAST(pg_snapshot_xmin(pg_current_snapshot()) AS text) AS bigint),
        CAST(CAST(pg_current_xact_id() AS text) AS bigint)
    FROM (SELECT) AS always LEFT JOIN (
        SELECT id, created_at FROM outbox WHERE id > :floor ORDER BY id LIMIT 1
    ) AS oldest ON true
""")
_REFUSED = text("SELECT count(*), min(id) FROM outbox WHERE retry_at IS NOT NULL")

_AGE = Gauge("cashout_outbox_age_seconds", "Age of the oldest row in the outbox")
_REFUSED_ROWS = Gauge("cashout_outbox_refused_rows", "Outbox rows that Kafka has refused")


class _Mark(NamedTuple):
    """Every id up to `row_id` was drawn by a transaction older than `transaction_id`."""

    row_id: int
    transaction_id: int


class Relay:
    """Keeps no cursor: a row that commits late, with a low id, is found like any other.

    It does keep a floor, below which it has proved that no row exists or can still appear.
    Without one, a pass would walk over every deleted row that an old snapshot keeps alive.
    """

    _floor: int
    _check_floor_at: float
    _mark: _Mark | None

    def __init__(self, database: Database, publisher: Publisher) -> None:
        self._database = database
        self._publisher = publisher
        self._problem: str | None = None
        self._forget_floor()

    def problem(self) -> str | None:
        return self._problem

    async def publish(self) -> bool:
        """One pass. Losing the turn to another replica is not a failure."""
        with suppress(RaceLostError):
            async with self._database.transaction(_SETTINGS) as connection:
                await connection.execute(_TAKE_TURN)
                values = {"floor": self._floor, "rows": _ROWS_A_PASS, "bytes": _BYTES_A_PASS}
                rows = (await connection.execute(_READ, values)).all()
                if not rows:
                    return False
                ids = [row[-1] for row in rows]
                receipt = await self._deliver([OutboxRow._make(row[:-1]) for row in rows])
                await connection.execute(_DELETE, {"ids": [ids[i] for i in receipt.acknowledged]})
                await self._postpone(
                    connection, {ids[i]: why for i, why in receipt.refused.items()}
                )
            if receipt.error:
                raise receipt.error
            return len(rows) == _ROWS_A_PASS or sum(len(r[2] or b"") for r in rows) >= _BYTES_A_PASS
        return True

    async def survey(self) -> None:
        """Raise the floor, and measure what is waiting."""
        # The proof holds for one history of the database. A restore would make another, so
        # now and then look below the floor, here, where no row waits for the walk.
        checking = time.monotonic() > self._check_floor_at
        try:
            async with self._database.transaction(_SETTINGS) as connection:
                last_id = await connection.scalar(_LAST_ID)  # Before this transaction has an id.
                floor = 0 if checking else self._floor
                survey = await connection.execute(_SURVEY, {"floor": floor})
                oldest_id, age_seconds, oldest_running, transaction_id = survey.one()
                refused, first_refused = (await connection.execute(_REFUSED)).one()
        except Exception:
            self._forget_floor()
            raise
        if checking:
            self._check_floor_at = time.monotonic() + _FLOOR_SECONDS
        empty_through = oldest_id - 1 if oldest_id else last_id
        if empty_through < self._floor:
            self._forget_floor()
        elif self._mark is None or oldest_running > self._mark.transaction_id:
            if self._mark:  # Its writers have all ended, so what we saw of its ids is all there is.
                self._floor = min(self._mark.row_id, empty_through)
            self._mark = _Mark(last_id, transaction_id)
        _AGE.set(age_seconds or 0)
        _REFUSED_ROWS.set(refused)
        self._problem = (
            f"Kafka refuses {refused} outbox rows, from id {first_refused}" if refused else None
        )

    async def _deliver(self, rows: list[OutboxRow]) -> Receipt:
        with Spans("relay", SpanKind.PRODUCER) as spans:
            receipt = await self._publisher.deliver([row.outgoing(spans) for row in rows])
            if receipt.error:
                spans.fail(str(receipt.error))
        return receipt

    def _forget_floor(self) -> None:
        self._floor = 0
        self._mark = None
        self._check_floor_at = time.monotonic() + _FLOOR_SECONDS

    async def _postpone(self, connection: Connection, refusals: dict[int, str]) -> None:
        if refusals:
            await connection.execute(_POSTPONE, {"ids": list(refusals)})
            first = min(refusals)
            log.error(
                "Kafka refused outbox rows", rows=len(refusals), id=first, why=refusals[first]
            )
