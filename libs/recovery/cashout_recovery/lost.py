"""Finding which published events, and which entries of the journal, the store lacks."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import text

from cashout_domain.operations import Operation, Refusal
from cashout_kafka.records import Record, is_from
from cashout_recovery.journal import Entry, StoredEvent
from cashout_store.database import Connection

REFUSALS_KEPT = timedelta(days=30)
"""Refusals are kept at least this long, which is longer than Kafka could redeliver a record."""

_SENT = "json_to_recordset(CAST(CAST(:rows AS text) AS json))"
# An operation may have moved on from `pending` or `invalid`, but never from a final status.
_LOST = {
    StoredEvent: text(f"""
        SELECT number FROM {_SENT}
            AS sent (number integer, bet_id text, version bigint, occurred_at timestamptz)
        WHERE sent.occurred_at IS DISTINCT FROM (
            SELECT occurred_at FROM event_view WHERE bet_id = sent.bet_id AND version = sent.version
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


async def lost_entries(connection: Connection, entries: Sequence[Entry]) -> list[Entry]:
    """Return the events, operations and refusals that are missing or different in the store."""
    numbers: list[int] = []
    for kind, query in _LOST.items():
        rows = [_compared(n, each) for n, each in enumerate(entries) if isinstance(each, kind)]
        numbers += await connection.scalars(query, {"rows": to_json(rows).decode()})
    return [entries[number] for number in sorted(numbers)]


async def lost_events(connection: Connection, records: Sequence[Record]) -> list[tuple[str, int]]:
    """Return the bet id and version of each record of `events` that the store lacks, in order."""
    events = [from_json(each.value) for each in records if is_from(each, "commit") and each.value]
    rows = [
        event | {"number": n, "version": event["bet_version"]} for n, event in enumerate(events)
    ]
    numbers = await connection.scalars(_LOST[StoredEvent], {"rows": to_json(rows).decode()})
    return [(rows[number]["bet_id"], rows[number]["version"]) for number in sorted(numbers)]


def _compared(number: int, entry: Entry) -> dict[str, Any]:
    fields = {name: value for name, value in entry._asdict().items() if name not in _NOT_COMPARED}
    return fields | {"number": number}
