"""The lease that lets one replica at a time follow a provider."""

import time
from datetime import datetime, timedelta

from sqlalchemy import text

from cashout_runtime.logs import log
from cashout_store.database import Database

_TAKE_OR_RENEW = text("""
    INSERT INTO feed_leases AS lease
    VALUES (:feed, coalesce(:term, clock_timestamp()), clock_timestamp() + :length)
    ON CONFLICT (feed) DO UPDATE SET expires_at = excluded.expires_at,
        taken_at = CASE WHEN lease.taken_at = :term THEN lease.taken_at ELSE clock_timestamp() END
    WHERE lease.taken_at = :term OR lease.expires_at < clock_timestamp()
    RETURNING taken_at
""")
_RELEASE = text("DELETE FROM feed_leases WHERE feed = :feed AND taken_at = :term")


class Lease:
    def __init__(self, database: Database, feed: str, seconds: float) -> None:
        self._database = database
        self._feed = feed
        self._seconds = seconds
        self._taken_at: datetime | None = None
        self._expires_at = 0.0

    @property
    def term(self) -> datetime | None:
        """The database's time when this replica took the lease, or None if it has no lease."""
        return self._taken_at if time.monotonic() < self._expires_at else None

    async def take_or_renew(self) -> None:
        # We count from before the statement, so we give the lease up before others can take it.
        term, asked_at = self.term, time.monotonic()
        values = {"feed": self._feed, "term": term, "length": timedelta(seconds=self._seconds)}
        async with self._database.transaction() as connection:
            taken_at = await connection.scalar(_TAKE_OR_RENEW, values)
        if taken_at == term != self.term:
            return  # The lease expired during the statement, and an ended term is never resumed.
        if taken_at != self._taken_at:
            log.info("lease taken" if taken_at else "lease lost", feed=self._feed)
        self._taken_at, self._expires_at = taken_at, asked_at + self._seconds

    async def release(self) -> None:
        term, self._taken_at = self.term, None
        if term:
            async with self._database.transaction() as connection:
                await connection.execute(_RELEASE, {"feed": self._feed, "term": term})
