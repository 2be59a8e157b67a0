"""Reading, deleting, postponing and splitting the outbox's rows. Lock their lanes first."""

from collections.abc import Collection
from operator import itemgetter
from typing import NamedTuple

from sqlalchemy import text

from cashout_commit.batch.bundles import BUNDLE, OutboxRow, unpack
from cashout_store.bulk import columns_of
from cashout_store.database import Connection
from cashout_store.schema.commit import OUTBOX_LANE, OUTBOX_WATERMARK
from cashout_store.states import outbox_row_is_ready

_ROWS_PER_PASS = 2000
_BYTES_PER_PASS = 4 * 1024 * 1024

# Read each lane's oldest rows, up to a count and a size. Skip a row if Kafka has refused an earlier
# one with its key. Comparing the pair (lane, id) makes PostgreSQL use that index.
_READ = text(f"""
    SELECT id, place, number = :rows OR bytes_before + bytes >= :bytes AS reaches_limit,
        topic = '{BUNDLE}' AND EXISTS (SELECT FROM outbox WHERE refused_until IS NOT NULL),
        topic, key, value, type, message_id, traceparent, CAST(headers AS text)
    FROM unnest(CAST(:lanes AS integer[])) AS lane, LATERAL (
        SELECT *, row_number() OVER so_far AS number, sum(bytes) OVER so_far - bytes AS bytes_before
        FROM (
            SELECT *, {OUTBOX_LANE} AS own, coalesce(octet_length(key), 0)
                + coalesce(unpacked_bytes, octet_length(value), 0)
                + coalesce(octet_length(CAST(headers AS text)), 0) AS bytes
            FROM outbox AS row
            WHERE ({OUTBOX_LANE}, id) > (lane, {OUTBOX_WATERMARK}) AND {OUTBOX_LANE} <= lane
                AND {outbox_row_is_ready("outbox", "refused_until > now()")}
            ORDER BY own, id, place LIMIT :rows
        ) AS oldest
        WINDOW so_far AS (ORDER BY own, id, place ROWS UNBOUNDED PRECEDING)
    ) AS counted
    WHERE bytes_before < :bytes
""")
_GIVEN = """(id, place) IN (
    SELECT * FROM unnest(CAST(:id AS bigint[]), CAST(:place AS integer[]))
)"""
_DELETE = text(f"DELETE FROM outbox WHERE {_GIVEN}")
_POSTPONE = text(f"UPDATE outbox SET refused_until = now() + interval '10 seconds' WHERE {_GIVEN}")
_MESSAGE = "topic, key, value, type, message_id, traceparent"
_SPLIT = text(f"""
    WITH bundle AS (DELETE FROM outbox WHERE id = :id AND place = 0 RETURNING id, created_at)
    INSERT INTO outbox (id, place, created_at, {_MESSAGE}) OVERRIDING SYSTEM VALUE
    SELECT id, ordinality, created_at, {_MESSAGE}
    FROM bundle, unnest(CAST(:rows AS journaled_outbox_row[])) WITH ORDINALITY
""")


class RowId(NamedTuple):
    id: int
    place: int


Rows = dict[RowId, OutboxRow]
"""In the order in which they are to be published."""


class Page(NamedTuple):
    rows: Rows
    has_more: bool
    must_split: bool
    """Kafka has refused some row, and one of these bundles may hold a message that must wait."""


async def read_oldest(connection: Connection, lanes: list[int]) -> Page:
    limits = {"rows": _ROWS_PER_PASS // len(lanes), "bytes": _BYTES_PER_PASS // len(lanes)}
    found = sorted(await connection.execute(_READ, {"lanes": lanes} | limits), key=itemgetter(0, 1))
    rows = {RowId(*row[:2]): OutboxRow(*row[4:]) for row in found}
    return Page(rows, any(row[2] for row in found), any(row[3] for row in found))


async def delete(connection: Connection, ids: Collection[RowId]) -> None:
    await connection.execute(_DELETE, columns_of(RowId, list(ids)))


async def postpone(connection: Connection, ids: Collection[RowId]) -> None:
    await connection.execute(_POSTPONE, columns_of(RowId, list(ids)))


async def split_bundles(connection: Connection, rows: Rows) -> list[RowId]:
    """Replace each bundle with a row for each message. Return every message's id, in order."""
    ids = []
    for id_, row in rows.items():
        if row.topic == BUNDLE:
            messages = unpack(row)
            await connection.execute(_SPLIT, {"id": id_.id, "rows": messages})
            ids += [RowId(id_.id, place) for place in range(1, len(messages) + 1)]
        else:
            ids.append(id_)
    return ids
