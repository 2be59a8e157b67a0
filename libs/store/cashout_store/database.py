"""Transactions, with the timeouts that keep one frozen process from blocking the others."""

from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from enum import IntEnum

import asyncpg
from sqlalchemy import exc, text
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from cashout_store.errors import RaceLostError, translate

Connection = AsyncConnection

SHORT: Mapping[str, str] = {
    "lock_timeout": "3s",
    "statement_timeout": "5s",
    "idle_in_transaction_session_timeout": "5s",
    # Also ends a client that froze halfway through a message. PostgreSQL 17 and later.
    "transaction_timeout": "15s",
    # Every statement of a service looks rows up by key. A plan cached while the tables were
    # nearly empty would go on scanning them as they grow.
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
    "timezone": "UTC",
}
"""The settings of a service's transaction."""

LONG: Mapping[str, str] = {"timezone": "UTC"}
"""The settings of a migration or a report, which may take its time."""

_SNAPSHOT = text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

# Set for each transaction, not for the session, so that they survive PgBouncer.
_CONFIGURE = text("""
    SELECT count(set_config(name, value, true))
    FROM unnest(CAST(:names AS text[]), CAST(:values AS text[])) AS setting (name, value)
    WHERE current_setting(name, true) IS NOT NULL
""")

# Locks go in hash order, so batches cannot deadlock. The transaction takes its id here, before
# it can draw an outbox id: the relay's proof that no row is still to come rests on that.
_LOCK = text("""
    SELECT count(pg_advisory_xact_lock(hash)), CAST(pg_current_xact_id() AS text)
    FROM (
        SELECT DISTINCT hashtextextended(id, :space) AS hash
        FROM unnest(CAST(:ids AS text[])) AS id
        ORDER BY hash
    ) AS hashes
""")

retry_races = retry(
    retry=retry_if_exception_type(RaceLostError),
    stop=stop_after_attempt(4),
    wait=wait_random_exponential(multiplier=0.01),
    reraise=True,
)
"""Decorates a function that is one whole transaction."""


class LockSpace(IntEnum):
    BETS = 0
    MARKETS = 1
    MIGRATION = 2


class Database:
    def __init__(self, url: str, *, patience_seconds: float | None = 8) -> None:
        """`patience_seconds` bounds a statement from our side, for a server that has frozen."""
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            # asyncpg reads the URL itself, so libpq's options, such as sslmode, work.
            async_creator=lambda: asyncpg.connect(url, timeout=3, command_timeout=patience_seconds),
            isolation_level="READ COMMITTED",
            hide_parameters=True,
            pool_size=8,
            max_overflow=0,
            pool_timeout=5,
            pool_use_lifo=True,  # The connection used last has the warmest caches.
        )

    @asynccontextmanager
    async def transaction(
        self, settings: Mapping[str, str] = SHORT, *, snapshot: bool = False
    ) -> AsyncIterator[Connection]:
        """Commits on leaving. Never catch an SQL error inside: the work would silently be lost.

        With `snapshot`, every statement sees the same moment and none can write.
        """
        try:
            async with self._engine.begin() as connection:
                if snapshot:
                    await connection.execute(_SNAPSHOT)
                values = {"names": list(settings), "values": list(settings.values())}
                await connection.execute(_CONFIGURE, values)
                yield connection
        except (
            exc.DBAPIError,
            exc.TimeoutError,
            asyncpg.PostgresError,
            asyncpg.InterfaceError,
            OSError,
        ) as error:
            raise translate(error) from error

    async def close(self) -> None:
        await self._engine.dispose()


def is_unlocked(space: LockSpace, column: str) -> str:
    """An SQL condition that never waits. Each row that meets it takes a place in the lock table."""
    return f"pg_try_advisory_xact_lock_shared(hashtextextended({column}, {space.value}))"


async def lock(connection: Connection, space: LockSpace, ids: Collection[str]) -> None:
    """Lock each id, whether or not it has a row, until the transaction ends.

    Read in a later statement: this one's snapshot is from before the wait.
    """
    await connection.execute(_LOCK, {"space": int(space), "ids": list(ids)})
