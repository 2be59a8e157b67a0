"""Opens transactions, with the timeouts that keep one frozen process from blocking the others."""

import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from datetime import datetime
from enum import IntEnum
from typing import Any, Self

from sqlalchemy import event, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.util import greenlet_spawn
from tenacity import (
    retry,
    retry_if_exception_type,
    retry_if_not_exception_type,
    stop_after_attempt,
    wait_random_exponential,
)

from cashout_store.connections import Connector
from cashout_store.errors import (
    DRIVER_ERRORS,
    READ_ONLY,
    RaceLostError,
    StoreDownError,
    TooSlowError,
    translate,
    was_cut_off,
)
from cashout_store.schema.base import STORE_ID

Connection = AsyncConnection

_IDLE_SECONDS = 5

SERVICE_SETTINGS: Mapping[str, str] = {
    "lock_timeout": "3s",
    "statement_timeout": "5s",
    "idle_in_transaction_session_timeout": f"{_IDLE_SECONDS}s",
    # Also ends a client that froze halfway through a message. PostgreSQL 17 and later.
    "transaction_timeout": "15s",
    # Force index lookups. Services always find rows by key, but a plan that was cached while the
    # tables were nearly empty would keep scanning them as they grow.
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
    "timezone": "UTC",
}
"""PostgreSQL settings for a service's transaction, which must be short."""

SEARCH_SETTINGS: Mapping[str, str] = {**SERVICE_SETTINGS, "enable_bitmapscan": "on"}
"""PostgreSQL can read the indexes of names, groups and markets only with a bitmap scan."""

MAINTENANCE_SETTINGS: Mapping[str, str] = {"timezone": "UTC"}
"""PostgreSQL settings for a migration or an operator's command, which has no time limit."""

_SNAPSHOT = text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

# Settings are made for each transaction, not for the session, so that they work behind PgBouncer.
# A setting that this version of PostgreSQL lacks is skipped.
_CONFIGURE = text(f"""
    SELECT count(set_config(name, value, true)), {STORE_ID}
    FROM unnest(CAST(:names AS text[]), CAST(:values AS text[])) AS setting (name, value)
    WHERE current_setting(name, true) IS NOT NULL
""")

# Locks are taken in hash order, so batches cannot deadlock.
_LOCK = text("""
    SELECT count(pg_advisory_xact_lock(hash))
    FROM (
        SELECT DISTINCT hashtextextended(id, :space) AS hash
        FROM unnest(CAST(:ids AS text[])) AS id
        ORDER BY hash
    ) AS hashes
""")

_HAS_STANDBY = "current_setting('synchronous_standby_names') <> ''"
# A COMMIT waits for the standby only if it has written to the WAL. This does so without a table.
_WRITE_TO_LOG = text(f"SELECT pg_logical_emit_message(true, 'cashout', '') WHERE {_HAS_STANDBY}")

retry_races = retry(
    retry=retry_if_exception_type(RaceLostError) & retry_if_not_exception_type(TooSlowError),
    stop=stop_after_attempt(4),
    wait=wait_random_exponential(multiplier=0.01),
    reraise=True,
)
"""Runs a function again if it loses a race. The function must be one whole transaction."""


class LockSpace(IntEnum):
    """Keeps the advisory locks of different kinds of id apart."""

    BETS = 0
    MARKETS = 1
    MIGRATION = 2
    CONTROLS = 3


class Database:
    def __init__(
        self,
        url: str,
        *,
        timeout_seconds: float | None = 8,
        primary_only: bool = False,
        connections: int = 8,
    ) -> None:
        """`timeout_seconds` limits a statement on the client, in case the server has frozen."""
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=Connector(url, timeout_seconds, primary_only=primary_only).connect,
            isolation_level="READ COMMITTED",
            hide_parameters=True,
            pool_size=connections,
            max_overflow=0,
            pool_timeout=5,
            pool_use_lifo=True,  # The connection used last has the warmest caches.
        )
        event.listen(self._engine.sync_engine, "connect", _listen_for_warnings)
        event.listen(self._engine.sync_engine, "handle_error", _leave_read_only_server)

    @asynccontextmanager
    async def transaction(
        self, settings: Mapping[str, str] = SERVICE_SETTINGS, *, snapshot: bool = False
    ) -> AsyncIterator[Connection]:
        """Open a transaction that commits when the block ends.

        Never catch an SQL error inside the block: the commit would silently become a rollback.
        With `snapshot`, the transaction is read-only and every statement sees the same data.
        """
        started_at, pool = time.monotonic(), self._engine.pool
        try:
            async with self._engine.begin() as connection:
                if snapshot:
                    await connection.execute(_SNAPSHOT)
                values = {"names": list(settings), "values": list(settings.values())}
                info = connection.info
                _, info["store_id"] = (await connection.execute(_CONFIGURE, values)).one()
                yield connection
                info["warned"] = False
            if info.get("warned"):
                # PostgreSQL reports success for a COMMIT whose wait for the standby is cancelled.
                raise StoreDownError("PostgreSQL is unavailable: the standby confirmed no COMMIT")
        except DRIVER_ERRORS as error:
            if was_cut_off(error) and time.monotonic() - started_at > _IDLE_SECONDS:
                # PostgreSQL ends a transaction that is idle for too long by closing its connection.
                raise TooSlowError("a transaction was too slow: PostgreSQL ended it") from error
            raise translate(error) from error
        finally:
            if pool is not self._engine.pool:
                # `close` has replaced the pool, and nothing else will close what is returned to it.
                await greenlet_spawn(pool.dispose)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close idle connections now, and others when their transactions end. It can be reused."""
        await self._engine.dispose()


def store_id(connection: Connection) -> str:
    """Identify the copy of the data that this transaction runs on.

    The id changes with every failover and every kind of restore, and also with a plain restart.
    While it stays the same, the store has lost nothing.
    """
    return str(connection.info["store_id"])


async def read_clock(connection: Connection) -> datetime:
    """Read the database's time now, and not its time at the start of the transaction."""
    now: datetime = await connection.scalar(text("SELECT clock_timestamp()"))
    return now


async def has_standby(connection: Connection) -> bool:
    """Whether the server's commits wait for a synchronous standby.

    Ask after reading: a standby can become synchronous while a transaction is open.
    """
    return bool(await connection.scalar(text(f"SELECT {_HAS_STANDBY}")))


async def require_standby(connection: Connection) -> None:
    """Make this transaction's COMMIT fail unless the standby has all that it has read.

    A COMMIT that times out waiting for the standby is visible on the primary all the same. Call
    this after reading anything that will leave the engine, or a failover could undo it.
    """
    await connection.execute(_WRITE_TO_LOG)


def is_unlocked(space: LockSpace, column: str) -> str:
    """Return an SQL condition that no other transaction has locked the id in `column`.

    The condition never waits. Each matching row takes a shared lock, so limit the number of rows.
    """
    return f"pg_try_advisory_xact_lock_shared(hashtextextended({column}, {space.value}))"


async def lock(connection: Connection, space: LockSpace, ids: Collection[str]) -> None:
    """Lock each id, whether or not it has a row, until the transaction ends.

    Read the rows afterwards, in a separate statement, to see what the last lock holder wrote.
    """
    await connection.execute(_LOCK, {"space": int(space), "ids": list(ids)})


def _listen_for_warnings(connection: Any, pool_entry: Any) -> None:
    info = pool_entry.info

    def on_message(_: object, message: Any) -> None:
        if message.severity_en == "WARNING":
            info["warned"] = True

    connection.driver_connection.add_log_listener(on_message)


def _leave_read_only_server(context: ExceptionContext) -> None:
    """Drop the pool's connections when their server is demoted, to look for the new primary."""
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
        context.is_disconnect = True
