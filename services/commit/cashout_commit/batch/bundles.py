"""Bundles: a transaction's results and events for one lane, stored as one outbox row.

A bundle's value is compressed with zstd. It holds six fields for each message, separated by NUL,
which no id and no JSON can contain. Rows can outlast an upgrade, so this is a data format.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import zstandard

BUNDLE = "bundle"
"""A bundle's `topic` and `type`."""

_BUNDLE_BYTES = 256 * 1024
"""Start a new bundle once the current one has this many bytes."""
_COMPRESSOR = zstandard.ZstdCompressor(level=1)


class OutboxRow(NamedTuple):
    topic: str
    """Without its prefix."""
    key: bytes | None
    value: bytes | None
    type: str
    message_id: str
    traceparent: str
    headers: str | None = None
    """A JSON object of headers beyond the CloudEvents ones."""
    bet_ids: list[str] | None = None
    """The bets of a journal record or a bundle."""
    unpacked_bytes: int | None = None


def pack(messages_by_bet: Mapping[str, Sequence[OutboxRow]]) -> Iterator[OutboxRow]:
    """Bundle the messages of bets that share a lane. A bet's messages are never split up."""
    part: dict[str, bytes] = {}
    size_bytes = 0
    for number, (bet_id, messages) in enumerate(messages_by_bet.items(), 1):
        part[bet_id] = b"\0".join(map(_fields, messages))
        size_bytes += len(part[bet_id])
        if size_bytes >= _BUNDLE_BYTES or number == len(messages_by_bet):
            key, value = bet_id.encode(), _COMPRESSOR.compress(b"\0".join(part.values()))
            yield OutboxRow(BUNDLE, key, value, BUNDLE, "", "", None, list(part), size_bytes)
            part, size_bytes = {}, 0


def unpack(row: OutboxRow) -> list[OutboxRow]:
    """Return a bundle's messages, in order. Any other row is a message by itself."""
    if row.topic != BUNDLE:
        return [row]
    fields = iter(zstandard.decompress(row.value or b"").split(b"\0"))
    return [
        OutboxRow(topic.decode(), key, value, kind.decode(), id_.decode(), trace.decode())
        for key, value, topic, kind, id_, trace in zip(*[fields] * 6, strict=True)
    ]


def _fields(message: OutboxRow) -> bytes:
    topic, key, value, kind, id_, trace, *_ = message
    return b"\0".join((key or b"", value or b"", f"{topic}\0{kind}\0{id_}\0{trace}".encode()))
