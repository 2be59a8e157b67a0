"""Parsing `markets`. A tombstone closes its market, and an invalid record suspends it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import TypeAdapter

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Counter, Time, read_id
from cashout_contracts.keys import folded
from cashout_contracts.markets import MarketUpdated, ResetMarket, check_sent_result
from cashout_contracts.parsing import parse, readable_fields, salvage
from cashout_contracts.sources import KEY_PREFIX, SourceHeartbeat
from cashout_contracts.topics import Topic
from cashout_kafka.answers import dead_letter_record
from cashout_kafka.records import Outgoing, Record
from cashout_quote.intake.missed import Unreadable
from cashout_quote.intake.save import MarketRecord
from cashout_quote.intake.sources import HeartbeatRow

_PART_BYTES = 512 * 1024
"""Market updates are stored in parts of about this size, so that each transaction is short."""
_SEQUENCE: TypeAdapter[int] = TypeAdapter(Counter)
_TIME: TypeAdapter[datetime] = TypeAdapter(Time)


@dataclass
class MarketBatch:
    changes: list[MarketRecord] = field(default_factory=list)
    heartbeats: list[HeartbeatRow] = field(default_factory=list)
    dead_letters: list[Outgoing] = field(default_factory=list)


def split_by_size(records: Sequence[Record]) -> Iterator[list[Record]]:
    part: list[Record] = []
    size_bytes = 0
    for record in records:
        part.append(record)
        size_bytes += len(record.value or b"")
        if size_bytes >= _PART_BYTES:
            yield part
            part, size_bytes = [], 0
    if part:
        yield part


def parse_markets(records: Sequence[Record]) -> MarketBatch:
    batch = MarketBatch()
    for record in records:
        if record.value is None and (market_id := id_in_key(record)):
            batch.changes.append(MarketRecord(market_id, None, record))
            continue
        try:
            match parse(Topic.MARKETS, record.value):
                case MarketUpdated() as update:
                    _check_results(update)
                    batch.changes.append(MarketRecord(update.market_id, update, record))
                case ResetMarket() as reset:
                    batch.changes.append(MarketRecord(reset.market_id, reset, record))
                case SourceHeartbeat() as heartbeat:
                    batch.heartbeats.append(HeartbeatRow.of(heartbeat, record))
        except InvalidMessageError as error:
            batch.dead_letters.append(dead_letter_record("quote", record, error))
            _halt_for_invalid(batch, record)
    return batch


def _check_results(update: MarketUpdated) -> None:
    for number, selection in enumerate(update.selections):
        if selection.result:
            check_sent_result(selection.result, f"selections.{number}.result")


def _halt_for_invalid(batch: MarketBatch, record: Record) -> None:
    """Stop offers on the record's market or source. The record may have been a suspension."""
    market_id, key = salvage(record.value).get("market_id"), id_in_key(record) or ""
    if not market_id and key.startswith(KEY_PREFIX):
        batch.heartbeats.append(HeartbeatRow.for_invalid(key.removeprefix(KEY_PREFIX), record))
    elif market_id or key:
        batch.changes.append(MarketRecord(market_id or key, _unreadable(record), record))


def _unreadable(record: Record) -> Unreadable:
    fields = dict(readable_fields(record.value))
    sequence = as_of = None
    with suppress(ValueError):
        sequence = _SEQUENCE.validate_python(fields.get("sequence"))
    with suppress(ValueError):
        as_of = _TIME.validate_python(fields.get(folded("as_of")))
    return Unreadable(
        sequence,
        as_of,
        has_deductions=bool(fields.get("deductions")),
        has_voids=fields.get("voids") is not None,
        has_parts=bool(fields.get(folded("depends_on"))),
    )


def id_in_key(record: Record) -> str | None:
    try:
        return read_id((record.key or b"").decode())
    except ValueError:
        return None
