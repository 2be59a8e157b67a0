"""Noticing a store that has lost changes which were already published.

A restored backup or a promoted replica can lack changes that consumers have acted on. Working on
from there would pay a stake twice, so the services stop until `cashout recover` has put them back.
Each service compares the store with `events`. Commit also compares it with the journal, which has
the answers too, and which no other service may read.

Commit keeps a checkpoint in the store: an offset in each partition of those topics, below which the
store has every record. A backup holds the checkpoint of its own time, so whatever it has lost lies
after that offset.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster, Offsets, TopicState
from cashout_kafka.errors import KafkaDownError
from cashout_kafka.readers import read_topic
from cashout_kafka.records import Record, is_from
from cashout_runtime.settings import Settings
from cashout_store.database import SERVICE_SETTINGS, Connection, Database, store_id
from cashout_store.errors import StoreDownError

IsLost = Callable[[Connection, Sequence[Record]], Awaitable[object]]
"""Returns something true if the store lacks any of what these records hold."""

_TAIL_RECORDS = 20
_RETRY_SECONDS = 1
_LACKS = {
    Topic.EVENTS: "the store lacks events that were published",
    Topic.JOURNAL: "the store lacks changes that are in the journal",
}
_REQUIRED_ID: ContextVar[str | None] = ContextVar("required_store_id", default=None)

_CHECKPOINTS = text("""
    SELECT partition, topic_id, next_offset, recovered_offset, store_id
    FROM published_offset_view WHERE topic = :topic
""")
_RECOVERING = text("SELECT EXISTS (SELECT FROM recovery_view WHERE finished_at IS NULL)")
_LOST_EVENTS = text("""
    SELECT number
    FROM ROWS FROM (
        json_to_recordset(CAST(CAST(:rows AS text) AS json))
            AS (bet_id text, bet_version bigint, occurred_at timestamptz)
    ) WITH ORDINALITY AS published (bet_id, version, occurred_at, number)
    WHERE published.occurred_at IS DISTINCT FROM (
        SELECT occurred_at FROM event_view
        WHERE bet_id = published.bet_id AND version = published.version
    )
""")

_HISTORY_LOST = Gauge("cashout_history_lost", "Whether the service waits for `cashout recover`")


class HistoryLostError(StoreDownError):
    def __init__(self, why: str) -> None:
        super().__init__(f"{why}: run `cashout recover`")


class Checkpoint(NamedTuple):
    partition: int
    topic_id: str
    next_offset: int
    recovered_offset: int
    """Where the last recovery ended. Nothing before it is checked again."""
    store_id: str


class CheckedDatabase(Database):
    """A service's database. No transaction runs until the store is known to have lost nothing.

    It is checked at the first transaction, after an outage, and when the store's id changes.
    """

    def __init__(
        self, settings: Settings, connections: int = 8, lacks_journal: IsLost | None = None
    ) -> None:
        url = settings.database_url.get_secret_value()
        super().__init__(url, primary_only=True, connections=connections)
        self._settings = settings
        self._is_lost: dict[Topic, IsLost] = {Topic.EVENTS: lost_events}
        if lacks_journal:
            self._is_lost[Topic.JOURNAL] = lacks_journal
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
        """Transactions that wait together share one check, and its failure."""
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
            checkpoints = {t: await read_checkpoints(connection, t) for t in self._is_lost}
        async with Cluster(self._settings) as cluster:
            states = {topic: await cluster.describe(topic) for topic in self._is_lost}
        for topic, state in states.items():
            from_other_copy = [c for c in checkpoints[topic] if c.store_id != found_id]
            if gap := missing_range(topic, state, from_other_copy):
                raise HistoryLostError(f"the store may be a restored copy, and {gap}")
            starts = offsets_to_check(state, checkpoints[topic], found_id)
            async with aclosing(read_topic(self._settings, topic, starts)) as pages:
                async for records in pages:
                    async with super().transaction() as connection:
                        if await self._is_lost[topic](connection, records):
                            raise HistoryLostError(_LACKS[topic])


@contextmanager
def only_on_store(required_id: str | None) -> Iterator[None]:
    """In this block, a `CheckedDatabase` is down if its store has another id."""
    token = _REQUIRED_ID.set(required_id)
    try:
        yield
    finally:
        _REQUIRED_ID.reset(token)


async def read_checkpoints(connection: Connection, topic: Topic) -> list[Checkpoint]:
    return list(map(Checkpoint._make, await connection.execute(_CHECKPOINTS, {"topic": topic})))


def missing_range(topic: Topic, state: TopicState, checkpoints: Sequence[Checkpoint]) -> str | None:
    """Say so if Kafka no longer has every record from the checkpoints on."""
    for checkpoint in checkpoints:
        partition, offset = checkpoint.partition, checkpoint.next_offset
        if checkpoint.topic_id != state.topic_id:
            return f"topic {topic} has been made again since the store last saw it"
        if offset < (start := state.starts.get(partition, 0)):
            return f"{topic} partition {partition} no longer has offsets {offset} to {start - 1}"
    return None


def offsets_to_check(
    state: TopicState, checkpoints: Sequence[Checkpoint], current_store_id: str | None = None
) -> Offsets:
    """The last records of each partition, and all after a checkpoint that another copy saved."""
    starts = {partition: end - _TAIL_RECORDS for partition, end in state.ends.items()}
    for partition, topic_id, next_offset, recovered_offset, saved_by in checkpoints:
        if topic_id == state.topic_id and partition in starts:
            if saved_by != current_store_id:
                starts[partition] = min(starts[partition], next_offset)
            starts[partition] = max(starts[partition], recovered_offset)
    return {p: min(max(start, state.starts[p]), state.ends[p]) for p, start in starts.items()}


async def lost_events(connection: Connection, records: Sequence[Record]) -> list[Record]:
    """Those of the events that the store lacks, or holds differently. In order."""
    ours = [record for record in records if is_from(record, "commit") and record.value]
    events = b"[%s]" % b",".join(record.value or b"" for record in ours)
    lost = await connection.scalars(_LOST_EVENTS, {"rows": events.decode()})
    return [ours[number - 1] for number in sorted(lost)]


def _as_outage(error: StoreDownError | KafkaDownError) -> StoreDownError:
    if isinstance(error, StoreDownError):
        return error
    return StoreDownError(f"cannot compare the store with what was published: {error}")
