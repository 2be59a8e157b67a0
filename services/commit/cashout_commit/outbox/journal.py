"""The journal: all that a transaction stored, so that `cashout recover` can store it again.

A record holds whole transactions of some bets of one lane, and is published before their events and
results. Its value is lines of a tag and a JSON array, compressed with zstd. The arrays are the
tuples below, so they are a data format: add fields only at their ends, and with a default.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import zstandard
from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_json
from sqlalchemy import text

from cashout_commit.batch.operations import BetPartition, Operation, Refusal
from cashout_commit.batch.state import Change, Decisions
from cashout_commit.outbox.lanes import lanes_of
from cashout_commit.outbox.rows import JOURNAL_KEY, OutboxRow
from cashout_contracts.topics import Topic
from cashout_kafka.records import Record
from cashout_store.database import Connection

REFUSALS_KEPT = timedelta(days=30)
"""At least. It is longer than any record waits to be read again."""

_RECORD_BYTES = 512 * 1024
"""A record takes no further bet once its lines are this long."""
_COMPRESSOR = zstandard.ZstdCompressor(level=1)


class StoredEvent(NamedTuple):
    bet_id: str
    version: int
    fact: str
    correlation_id: str
    traceparent: str
    occurred_at: datetime


Entry = StoredEvent | Operation | Refusal | BetPartition

_TAGS: Mapping[type[Entry], bytes] = {
    StoredEvent: b"event",
    Operation: b"operation",
    Refusal: b"refusal",
    BetPartition: b"partition",
}
_READERS: Mapping[bytes, TypeAdapter[Entry]] = {
    tag: TypeAdapter(kind, config=ConfigDict(val_json_bytes="hex")) for kind, tag in _TAGS.items()
}

_SENT = "json_to_recordset(CAST(CAST(:rows AS text) AS json))"
# An operation may have moved on from `pending` or `invalid`, but never from a final status.
_LOST = {
    StoredEvent: text(f"""
        SELECT number FROM {_SENT}
            AS sent (number integer, bet_id text, version bigint, occurred_at timestamptz)
        WHERE sent.occurred_at IS DISTINCT FROM (
            SELECT occurred_at FROM bet_events WHERE bet_id = sent.bet_id AND version = sent.version
        )
    """),
    Operation: text(f"""
        SELECT number FROM {_SENT} AS sent (
            number integer, bet_id text, kind text, key text, status text, decided_at timestamptz)
        WHERE (
            SELECT CASE sent.status
                WHEN 'pending' THEN true
                WHEN 'invalid' THEN status NOT IN ('pending', 'invalid')
                    OR decided_at >= sent.decided_at
                ELSE status = sent.status END
            FROM operations WHERE bet_id = sent.bet_id AND kind = sent.kind AND key = sent.key
        ) IS NOT TRUE
    """),
    Refusal: text(f"""
        SELECT number FROM {_SENT} AS sent (number integer, record_id text, refused_at timestamptz)
        WHERE refused_at > now() - interval '{REFUSALS_KEPT.days} days'
            AND NOT EXISTS (SELECT FROM refusals WHERE record_id = sent.record_id)
    """),
}
_NOT_COMPARED = {"fact", "input_hash", "result", "parked", "evidence"}


async def journal_rows(connection: Connection, decisions: Decisions) -> list[OutboxRow]:
    """They go in the outbox ahead of the transaction's other rows."""
    lines: dict[str, list[bytes]] = defaultdict(list)
    for entry in _entries(decisions):
        lines[entry.bet_id].append(_line(entry))
    for partition in (each for each in decisions.partitions if each.bet_id in lines):
        lines[partition.bet_id].append(_line(partition))
    return [
        row
        for bet_ids in await lanes_of(connection, lines)
        for row in _rows((bet_id, b"".join(lines[bet_id])) for bet_id in bet_ids)
    ]


def read_entries(record: Record) -> list[Entry]:
    """A record that another program sent to the topic holds none."""
    if record.key != JOURNAL_KEY:
        return []
    lines = (
        line.partition(b" ") for line in zstandard.decompress(record.value or b"").splitlines()
    )
    return [_READERS[tag].validate_json(fields) for tag, _, fields in lines]


async def lost_entries(connection: Connection, records: Sequence[Record]) -> list[Entry]:
    return await find_lost(connection, [entry for each in records for entry in read_entries(each)])


async def find_lost(connection: Connection, entries: Sequence[Entry]) -> list[Entry]:
    """Those of the events, operations and refusals that the store lacks, or holds differently."""
    numbers: list[int] = []
    for kind, query in _LOST.items():
        rows = [_compared(n, each) for n, each in enumerate(entries) if isinstance(each, kind)]
        numbers += await connection.scalars(query, {"rows": to_json(rows).decode()})
    return [entries[number] for number in sorted(numbers)]


def _entries(decisions: Decisions) -> Iterator[Entry]:
    for each in decisions.outputs:
        if isinstance(each, Change):
            bet = each.bet
            yield StoredEvent(bet.bet_id, bet.version, each.stored_event, *each.origin, each.at)
    yield from decisions.operations.values()
    yield from decisions.refusals


def _line(entry: Entry) -> bytes:
    return b"%s %s\n" % (_TAGS[type(entry)], to_json(entry, bytes_mode="hex"))


def _rows(lines_by_bet: Iterable[tuple[str, bytes]]) -> Iterator[OutboxRow]:
    part: dict[str, bytes] = {}
    size_bytes = 0
    for bet_id, lines in lines_by_bet:
        if size_bytes >= _RECORD_BYTES:
            yield _row(part)
            part, size_bytes = {}, 0
        part[bet_id] = lines
        size_bytes += len(lines)
    yield _row(part)


def _row(part: Mapping[str, bytes]) -> OutboxRow:
    """Its key is that of one of its bets, which puts it in their lane."""
    bet_ids, value = list(part), _COMPRESSOR.compress(b"".join(part.values()))
    return OutboxRow(Topic.JOURNAL, bet_ids[0].encode(), value, "journal", "", "", None, bet_ids)


def _compared(number: int, entry: Entry) -> dict[str, Any]:
    fields = {name: value for name, value in entry._asdict().items() if name not in _NOT_COMPARED}
    return fields | {"number": number}
