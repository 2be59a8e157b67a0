"""The outbox rows that publish a batch's events and results."""

from collections.abc import Sequence

from cashout_commit.batch.state import Change, QueuedReply
from cashout_commit.outbox.rows import OutboxRow
from cashout_contracts.events import Event
from cashout_contracts.topics import Topic
from cashout_domain.events import event_id
from cashout_kafka.records import new_message_id


def outbox_rows(outputs: Sequence[Change | QueuedReply]) -> list[OutboxRow]:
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
    }
    return event.message(bet, common)


def _result_row(queued: QueuedReply) -> OutboxRow:
    reply, body, origin = queued
    key = reply.bet_id.encode() if reply.bet_id else None
    return OutboxRow(Topic.RESULTS, key, body, reply.type, new_message_id(), origin.traceparent)
