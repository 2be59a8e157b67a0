"""The outbox rows of a batch: its journal records, events, results and dead letters."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import text

from cashout_commit.rules.replies import Origin
from cashout_commit.rules.state import Change, Decisions, QueuedReply
from cashout_contracts.events import Event
from cashout_contracts.metadata import read_metadata
from cashout_contracts.topics import Topic
from cashout_domain.events import event_id
from cashout_kafka.records import DEAD_LETTER_TYPE, DeadLetter, new_message_id
from cashout_recovery import journal
from cashout_store.database import Connection
from cashout_store.schema.commit import OUTBOX_LANE

_BY_LANE = text(f"""
    SELECT array_agg(bet_id)
    FROM unnest(CAST(:bet_ids AS text[])) AS bet_id, convert_to(bet_id, 'UTF8') AS key
    GROUP BY {OUTBOX_LANE}
""")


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
    """The bets that a journal record changes."""


async def journal_rows(connection: Connection, decisions: Decisions) -> list[OutboxRow]:
    """Group the journal entries by lane. Each row is keyed by one of its bets, to keep its lane."""
    entries: dict[str, list[journal.Entry]] = defaultdict(list)
    for entry in _journal_entries(decisions):
        entries[entry.bet_id].append(entry)
    for partition in (each for each in decisions.partitions if each.bet_id in entries):
        entries[partition.bet_id].append(partition)
    lanes = [[bet_id] for bet_id in entries]
    if len(lanes) > 1:
        lanes = list(await connection.scalars(_BY_LANE, {"bet_ids": list(entries)}))
    return [
        OutboxRow(Topic.JOURNAL, bet_ids[0].encode(), value, "journal", "", "", None, bet_ids)
        for lane in lanes
        for bet_ids, value in journal.encode({bet_id: entries[bet_id] for bet_id in lane})
    ]


def message_rows(outputs: Sequence[Change | QueuedReply]) -> list[OutboxRow]:
    return [event_row(each) if isinstance(each, Change) else _result_row(each) for each in outputs]


def event_row(change: Change) -> OutboxRow:
    event = event_message(change)
    key, traceparent = event.bet_id.encode(), change.origin.traceparent
    return OutboxRow(Topic.EVENTS, key, event.to_json(), event.type, event.event_id, traceparent)


def event_message(change: Change) -> Event:
    event, bet, delta_minor, origin, at, _ = change
    common = {
        "event_id": event_id(bet.bet_id, bet.version),
        "bet_id": bet.bet_id,
        "account_id": bet.account_id,
        "bet_version": bet.version,
        "occurred_at": at,
        "correlation_id": origin.correlation_id,
        "wallet_delta": bet.money(delta_minor),
        "currency": bet.currency,
        "bet": bet.summary(),
        "groups": bet.groups,
        "metadata": read_metadata(bet.metadata),
    }
    return event.message(bet, common)


def _result_row(queued: QueuedReply) -> OutboxRow:
    reply, body, origin = queued
    key = reply.bet_id.encode() if reply.bet_id else None
    return OutboxRow(Topic.RESULTS, key, body, reply.type, new_message_id(), origin.traceparent)


def dead_letter_row(letter: DeadLetter, origin: Origin) -> OutboxRow:
    key, value, message_id, headers = letter
    metadata = DEAD_LETTER_TYPE, message_id, origin.traceparent, json.dumps(headers)
    return OutboxRow(Topic.DEAD_LETTERS, key, value, *metadata)


def _journal_entries(decisions: Decisions) -> Iterator[journal.Entry]:
    for each in decisions.outputs:
        if isinstance(each, Change):
            bet_id, version = each.bet.bet_id, each.bet.version
            yield journal.StoredEvent(bet_id, version, each.stored_event, *each.origin, each.at)
    yield from decisions.operations.values()
    yield from decisions.refusals
