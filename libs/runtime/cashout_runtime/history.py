"""Noticing a store that has lost changes which were already published.

A restored backup or a promoted replica can lack events and results that consumers have acted on.
Working on from there would pay a stake twice, so every service stops until `cashout recover` has
put them back.

Commit keeps a checkpoint in the store: an offset in each partition of `events` and `results`, below
which the store has every record. A backup holds the checkpoint of its own time, so whatever it has
lost lies after that offset.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from prometheus_client import Gauge
from pydantic_core import from_json
from sqlalchemy import text

from cashout_contracts.topics import Topic
from cashout_runtime.kafka.cluster import Cluster, Offsets, TopicState
from cashout_runtime.kafka.errors import KafkaDownError
from cashout_runtime.kafka.readers import read_topic
from cashout_runtime.kafka.records import Record
from cashout_runtime.settings import Settings
from cashout_store.bulk import columns_of
from cashout_store.database import SERVICE_SETTINGS, Connection, Database, store_id
from cashout_store.errors import StoreDownError

PUBLISHED_TOPICS = (Topic.EVENTS, Topic.RESULTS)
OPERATION_HEADER = "operation"
"""On a result that is stored: its kind, key and input hash, one on each line."""

_TAIL_RECORDS = 20
_RETRY_SECONDS = 1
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
# A stored operation may have moved on from `pending` or `invalid`, but never from a final status.
_LOST_RESULTS = text("""
    SELECT number
    FROM unnest(
        CAST(:bet_id AS text[]), CAST(:kind AS text[]), CAST(:key AS text[]),
        CAST(:status AS text[])
    ) WITH ORDINALITY AS published (bet_id, kind, key, status, number)
    WHERE (
        SELECT published.status IN (status, 'pending', 'invalid') FROM operation_view
        WHERE bet_id = published.bet_id AND kind = published.kind AND key = published.key
    ) IS NOT TRUE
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


class _Result(NamedTuple):
    bet_id: str
    kind: str
    key: str
    status: str


class CheckedDatabase(Database):
    """A service's database. No transaction runs until the store is known to have lost nothing.

    It is checked at the first transaction, after an outage, and when the store's id changes.
    """

    def __init__(self, settings: Settings, connections: int = 8) -> None:
        url = settings.database_url.get_secret_value()
        super().__init__(url, primary_only=True, connections=connections)
        self._settings = settings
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
            checkpoints = {t: await read_checkpoints(connection, t) for t in PUBLISHED_TOPICS}
        async with Cluster(self._settings) as cluster:
            states = {topic: await cluster.describe(topic) for topic in PUBLISHED_TOPICS}
        for topic, state in states.items():
            from_other_copy = [c for c in checkpoints[topic] if c.store_id != found_id]
            if gap := missing_range(topic, state, from_other_copy):
                raise HistoryLostError(f"the store may be a restored copy, and {gap}")
            starts = offsets_to_check(state, checkpoints[topic], found_id)
            async with aclosing(read_topic(self._settings, topic, starts)) as pages:
                async for records in pages:
                    async with super().transaction() as connection:
                        if await lost_records(connection, topic, records):
                            raise HistoryLostError(f"the store lacks {topic} that were published")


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


def header(record: Record, name: str) -> str | None:
    """A header of a record that commit published."""
    return next((value.decode() for key, value in record.headers if key == name and value), None)


def is_from_commit(record: Record) -> bool:
    return ("ce_source", b"/cashout/commit") in record.headers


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


async def lost_records(
    connection: Connection, topic: Topic, records: Sequence[Record]
) -> list[Record]:
    """Those of the events or results that the store lacks, or holds differently. In order."""
    ours = [record for record in records if is_from_commit(record) and record.value]
    if topic is Topic.EVENTS:
        events = b"[%s]" % b",".join(record.value or b"" for record in ours)
        lost = await connection.scalars(_LOST_EVENTS, {"rows": events.decode()})
    else:
        ours = [record for record in ours if header(record, OPERATION_HEADER)]
        lost = await connection.scalars(
            _LOST_RESULTS, columns_of(_Result, list(map(_result, ours)))
        )
    return [ours[number - 1] for number in sorted(lost)]


def _result(record: Record) -> _Result:
    reply = from_json(record.value or b"")
    kind, key, _ = str(header(record, OPERATION_HEADER)).split("\n")
    return _Result(reply["bet_id"], kind, key, reply["status"])


def _as_outage(error: StoreDownError | KafkaDownError) -> StoreDownError:
    if isinstance(error, StoreDownError):
        return error
    return StoreDownError(f"cannot compare the store with what was published: {error}")
