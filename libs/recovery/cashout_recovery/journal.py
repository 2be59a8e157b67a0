"""The format of the journal, from which `cashout recover` restores events and stored answers.

A record's value is compressed with zstd. Each line in it is a tag and a JSON array that holds one
`Entry`. Those tuples are thus a data format: add fields only at their ends, and with a default.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import zstandard
from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_json

from cashout_domain.operations import BetPartition, Operation, Refusal
from cashout_kafka.records import Record

JOURNAL_KEY = b"journal"

_RECORD_BYTES = 512 * 1024
"""Start a new record once the current one has this many bytes."""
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


def encode(entries_by_bet: Mapping[str, Sequence[Entry]]) -> Iterator[tuple[list[str], bytes]]:
    """Yield the bet ids and the value of each record. A bet's entries are never split up."""
    part: dict[str, bytes] = {}
    size_bytes = 0
    for number, (bet_id, entries) in enumerate(entries_by_bet.items(), 1):
        part[bet_id] = b"".join(map(_line, entries))
        size_bytes += len(part[bet_id])
        if size_bytes >= _RECORD_BYTES or number == len(entries_by_bet):
            yield list(part), _COMPRESSOR.compress(b"".join(part.values()))
            part, size_bytes = {}, 0


def read_entries(record: Record) -> list[Entry]:
    """Decode a journal record. One with another key is not ours, and has no entries."""
    if record.key != JOURNAL_KEY:
        return []
    lines = (
        line.partition(b" ") for line in zstandard.decompress(record.value or b"").splitlines()
    )
    return [_READERS[tag].validate_json(fields) for tag, _, fields in lines]


def _line(entry: Entry) -> bytes:
    return b"%s %s\n" % (_TAGS[type(entry)], to_json(entry, bytes_mode="hex"))
