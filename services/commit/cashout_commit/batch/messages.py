"""The outbox rows of a batch: its journal records, events, results and dead letters."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import text

from cashout_commit.batch.bundles import OutboxRow, pack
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


async def outbox_rows(connection: Connection, decisions: Decisions) -> list[OutboxRow]:
    """Return a journal record and a bundle for each lane that the batch has bets in."""
    entries = _journal_entries(decisions)
    rows = []
    messages: dict[str, list[OutboxRow]] = defaultdict(list)
    for message in message_rows(decisions.outputs):
        if message.key:
            messages[message.key.decode()].append(message)
        else:
            rows.append(message)
    for lane in await _by_lane(connection, list(entries.keys() | messages.keys())):
        for bet_ids, value in journal.encode({b: entries[b] for b in lane if b in entries}):
            key = bet_ids[0].encode()  # Any of its bets would put the row in this lane.
            rows.append(OutboxRow(Topic.JOURNAL, key, value, "journal", "", "", None, bet_ids))
        rows += pack({bet_id: messages[bet_id] for bet_id in lane if bet_id in messages})
    return rows


async def _by_lane(connection: Connection, bet_ids: list[str]) -> Iterable[list[str]]:
    if len(bet_ids) < 2:
        return [bet_ids]
    return await connection.scalars(_BY_LANE, {"bet_ids": bet_ids})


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


def _journal_entries(decisions: Decisions) -> dict[str, list[journal.Entry]]:
    entries: dict[str, list[journal.Entry]] = defaultdict(list)
    for each in decisions.outputs:
        if isinstance(each, Change):
            bet_id, version = each.bet.bet_id, each.bet.version
            event = journal.StoredEvent(bet_id, version, each.stored_event, *each.origin, each.at)
            entries[bet_id].append(event)
    for operation in decisions.operations.values():
        entries[operation.bet_id].append(operation)
    for refusal in decisions.refusals:
        entries[refusal.bet_id].append(refusal)
    for partition in (each for each in decisions.partitions if each.bet_id in entries):
        entries[partition.bet_id].append(partition)
    return entries
