"""Deferring the updates of a snapshot, so that they do not hold up every other market.

Storing a record as it came is many times quicker than applying it. No bet on a market is priced
while it has a deferred update, so intake can count that update as handled.

A market has at most one deferred update. Its next record is applied at once, after the deferred
one. So the table stays bounded, and markets whose prices are moving go first.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import text

from cashout_contracts.controls import EVERYTHING, Scope
from cashout_contracts.fields import read_id
from cashout_contracts.keys import respell
from cashout_contracts.markets import MarketUpdated
from cashout_contracts.parsing import salvage, type_of
from cashout_kafka.records import LOG_APPEND_TIME, Record
from cashout_quote.intake.changes import OfferChange, note_changes
from cashout_quote.intake.records import id_in_key
from cashout_store.bulk import columns_of, unnest
from cashout_store.database import Connection, read_clock
from cashout_store.schema.quote import PRICE_SCOPE, deferred_updates

_MAX_BYTES = 16 * 1024
_PAGE_UPDATES = 500


class _Row(NamedTuple):
    market_id: str
    partition: int
    record_offset: int
    arrived_at_ms: int
    value: bytes


_COLUMNS = ", ".join(_Row._fields)
_DEFER = text(f"""
    INSERT INTO deferred_updates ({_COLUMNS}) {unnest(deferred_updates, _Row._fields)}
    ON CONFLICT DO NOTHING RETURNING market_id
""")
_HAS_ANY = text("SELECT min(market_id) IS NOT NULL FROM deferred_updates")
_READ = text(f"SELECT {_COLUMNS} FROM deferred_updates WHERE market_id = ANY(:ids)")
# The remainder gives an owner to the partitions that a recreated topic no longer has.
_READ_PAGE = text(f"""
    SELECT {_COLUMNS} FROM deferred_updates
    WHERE market_id > :after AND partition % :partition_count = ANY(:partitions)
    ORDER BY market_id LIMIT {_PAGE_UPDATES}
""")
_DELETE = text("""
    DELETE FROM deferred_updates
    WHERE market_id = ANY(:ids) AND (market_id, partition, record_offset, arrived_at_ms) IN (
        SELECT * FROM unnest(
            CAST(:ids AS text[]), CAST(:partitions AS integer[]),
            CAST(:offsets AS bigint[]), CAST(:times AS bigint[])
        )
    )
""")


class Share(NamedTuple):
    """The partitions of `markets` that this replica reads."""

    partitions: Collection[int]
    partition_count: int


@dataclass(slots=True)
class DeferredRecord:
    """A `Record` that was read back from the store."""

    topic: str
    market_id: str
    partition: int
    offset: int
    timestamp: int
    value: bytes | None
    key: bytes | None
    timestamp_type: int = LOG_APPEND_TIME
    headers: Sequence[tuple[str, bytes | None]] = ()


async def defer(connection: Connection, records: Sequence[Record]) -> list[Record]:
    """Defer the records that can wait, and return the others."""
    counts = Counter(record.key for record in records)
    rows = [row for record in records if counts[record.key] == 1 and (row := _row_for(record))]
    rows.sort()  # Two replicas then cannot deadlock.
    deferred = {name.encode() for name in await connection.scalars(_DEFER, columns_of(_Row, rows))}
    return [record for record in records if record.key not in deferred]


async def read_deferred_before(
    connection: Connection, topic: str, records: Sequence[Record]
) -> list[DeferredRecord]:
    """Read the deferred updates of the markets that these records name, in a key or a value."""
    if not await connection.scalar(_HAS_ANY):
        return []
    named = {salvage(record.value).get("market_id") for record in records}
    ids = list(named.union(map(id_in_key, records)) - {None})
    return [_record(topic, _Row(*row)) for row in await connection.execute(_READ, {"ids": ids})]


async def read_deferred_page(
    connection: Connection, topic: str, share: Share, after: str
) -> list[DeferredRecord]:
    rows = await connection.execute(_READ_PAGE, share._asdict() | {"after": after})
    return [_record(topic, _Row(*row)) for row in rows]


async def delete_deferred(connection: Connection, applied: Sequence[DeferredRecord]) -> None:
    """End the doubt about these markets, and have commit check their standing orders."""
    values = {
        "ids": [record.market_id for record in applied],
        "partitions": [record.partition for record in applied],
        "offsets": [record.offset for record in applied],
        "times": [record.timestamp for record in applied],
    }
    await connection.execute(_DELETE, values)
    changes = [OfferChange(PRICE_SCOPE, each.market_id) for each in applied]
    # A price leads to no order whose leg on that market is decided, so a sweep follows. Its time is
    # rounded up, so that many pages share one.
    now = await read_clock(connection)
    sweep_at = now.replace(microsecond=0) + timedelta(seconds=5 - now.second % 5)
    await note_changes(connection, [*changes, OfferChange(Scope.ALL, EVERYTHING, sweep_at)])


def _row_for(record: Record) -> _Row | None:
    """A record can wait if it is a small pre-match update, and plainly says which market's."""
    market_id, value = id_in_key(record), record.value
    if not (market_id and value) or len(value) > _MAX_BYTES:
        return None
    if record.timestamp_type != LOG_APPEND_TIME:  # Its time of arrival is unknown.
        return None
    with suppress(ValueError):
        fields = respell(MarketUpdated, data) if isinstance(data := from_json(value), dict) else {}
        is_pre_match = type_of(fields) == "market.updated" and not fields.get("delay_seconds")
        if is_pre_match and read_id(fields.get("market_id")) == market_id:
            return _Row(market_id, record.partition, record.offset, record.timestamp, value)
    return None


def _record(topic: str, row: _Row) -> DeferredRecord:
    return DeferredRecord(topic, *row, key=row.market_id.encode())
