"""Noticing that the store has lost changes that were already published.

A restored backup or a promoted standby can lack changes that consumers have acted on. Carrying on
would pay a stake twice, so the services stop until `cashout recover` has restored them. Every
service but the feed compares the store with `events`. Commit also compares it with the journal,
which only commit may read.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import ContextVar

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster
from cashout_kafka.errors import KafkaDownError
from cashout_kafka.readers import read_topic
from cashout_kafka.records import Record
from cashout_recovery.checkpoints import (
    PUBLISHED_TOPICS,
    missing_range,
    offsets_to_check,
    read_checkpoints,
)
from cashout_recovery.journal import read_entries
from cashout_recovery.lost import lost_entries, lost_events
from cashout_runtime.settings import Settings
from cashout_store.database import SERVICE_SETTINGS, Connection, Database, store_id
from cashout_store.errors import StoreDownError

_RETRY_SECONDS = 1
_LACKS = {
    Topic.EVENTS: "the store lacks events that were published",
    Topic.JOURNAL: "the store lacks changes that are in the journal",
}
_REQUIRED_ID: ContextVar[str | None] = ContextVar("required_store_id", default=None)

_RECOVERING = text("SELECT EXISTS (SELECT FROM recovery_view WHERE finished_at IS NULL)")

_HISTORY_LOST = Gauge("cashout_history_lost", "Whether the service waits for `cashout recover`")


class HistoryLostError(StoreDownError):
    def __init__(self, why: str) -> None:
        super().__init__(f"{why}: run `cashout recover`")


class CheckedDatabase(Database):
    """A service's database. No transaction runs until the store is known to have lost nothing.

    It is checked at the first transaction, after an outage, and when the store's id changes.
    """

    def __init__(
        self, settings: Settings, connections: int = 8, *, reads_journal: bool = False
    ) -> None:
        url = settings.database_url.get_secret_value()
        super().__init__(url, primary_only=True, connections=connections)
        self._settings = settings
        self._topics = PUBLISHED_TOPICS if reads_journal else (Topic.EVENTS,)
        self._checked_id: str | None = None
        self._check_lock = asyncio.Lock()
        self._failure: StoreDownError | None = None
        self._retry_at = 0.0

    @asynccontextmanager
    async def transaction(
        self, settings: Mapping[str, str] = SERVICE_SETTINGS, *, snapshot: bool = False
    ) -> AsyncIterator[Connection]:
        while True:
            try:
                async with super().transaction(settings, snapshot=snapshot) as connection:
                    if (found_id := store_id(connection)) == self._checked_id:
                        if _REQUIRED_ID.get() not in (None, found_id):
                            break
                        yield connection
                        return
            except StoreDownError:
                self._checked_id = None
                raise
            await self._check_once(found_id)
        raise StoreDownError("the store has restarted or been replaced: reading records again")

    async def _check_once(self, found_id: str) -> None:
        """Run the store check. Concurrent callers share one run, and get the same error."""
        async with self._check_lock:
            if self._checked_id == found_id:
                return
            if self._failure and time.monotonic() < self._retry_at:
                raise self._failure.with_traceback(None)
            try:
                await self._check(found_id)
            except (StoreDownError, KafkaDownError) as error:
                _HISTORY_LOST.set(isinstance(error, HistoryLostError))
                self._failure = _as_outage(error)
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                raise self._failure from None
            _HISTORY_LOST.set(False)
            # Connections from before a restore remember types and plans that no longer exist.
            await self.close()
            self._checked_id = found_id

    async def _check(self, found_id: str) -> None:
        async with super().transaction() as connection:
            if await connection.scalar(_RECOVERING):
                raise HistoryLostError("a recovery has started and not finished")
            checkpoints = {t: await read_checkpoints(connection, t) for t in self._topics}
        async with Cluster(self._settings) as cluster:
            states = {topic: await cluster.describe(topic) for topic in self._topics}
        for topic, state in states.items():
            from_other_copy = [c for c in checkpoints[topic] if c.store_id != found_id]
            if gap := missing_range(topic, state, from_other_copy):
                raise HistoryLostError(f"the store may be a restored copy, and {gap}")
            starts = offsets_to_check(state, checkpoints[topic], found_id)
            async with aclosing(read_topic(self._settings, topic, starts)) as pages:
                async for records in pages:
                    async with super().transaction() as connection:
                        if await _lacks_any(connection, topic, records):
                            raise HistoryLostError(_LACKS[topic])


@contextmanager
def only_on_store(required_id: str | None) -> Iterator[None]:
    """In this block, a `CheckedDatabase` raises `StoreDownError` if its store has another id."""
    token = _REQUIRED_ID.set(required_id)
    try:
        yield
    finally:
        _REQUIRED_ID.reset(token)


async def _lacks_any(connection: Connection, topic: Topic, records: Sequence[Record]) -> bool:
    if topic is Topic.EVENTS:
        return bool(await lost_events(connection, records))
    entries = [entry for record in records for entry in read_entries(record)]
    return bool(await lost_entries(connection, entries))


def _as_outage(error: StoreDownError | KafkaDownError) -> StoreDownError:
    if isinstance(error, StoreDownError):
        return error
    return StoreDownError(f"cannot compare the store with what was published: {error}")
