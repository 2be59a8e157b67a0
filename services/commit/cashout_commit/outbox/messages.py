"""The outbox rows that publish a batch's events and results.

Their headers carry what the public messages leave out, so that `cashout recover` can rebuild the
store from the topics. Headers do not reach webhooks or customers' sockets.
"""

from collections.abc import Sequence
from itertools import zip_longest

from pydantic_core import to_json

from cashout_commit.batch.operations import Operation
from cashout_commit.batch.state import Change, QueuedReply
from cashout_commit.outbox.rows import OutboxRow
from cashout_contracts.events import Event
from cashout_contracts.topics import Topic
from cashout_domain.events import event_id
from cashout_runtime.history import OPERATION_HEADER
from cashout_runtime.kafka.records import new_message_id

STORED_EVENT_HEADER = "stored_event"
"""On every event: its row in `bet_events`."""
RESULT_HEADER = "result"
"""On a command's event, beside its operation: the result, which may never have been published."""
PARKED_HEADER = "parked"
"""On the result of a command that waits for its bet: the command."""
EVIDENCE_HEADER = "evidence"
"""On the result of a cashout that was rejected at once: what priced it."""


def outbox_rows(outputs: Sequence[Change | QueuedReply]) -> list[OutboxRow]:
    return [
        event_row(output, _operation_of(output, following))
        if isinstance(output, Change)
        else _result_row(output)
        for output, following in zip_longest(outputs, outputs[1:])
    ]


def event_row(change: Change, operation: Operation | None = None) -> OutboxRow:
    event = event_message(change)
    headers = {STORED_EVENT_HEADER: change.stored_event}
    if operation:
        headers |= _operation_headers(operation) | {RESULT_HEADER: operation.result}
    return OutboxRow(
        Topic.EVENTS,
        event.bet_id.encode(),
        event.to_json(),
        event.type,
        event.event_id,
        change.origin.traceparent,
        to_json(headers).decode(),
    )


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
    reply, body, origin, operation = queued
    key = reply.bet_id.encode() if reply.bet_id else None
    headers = to_json(_operation_headers(operation)).decode() if operation else None
    return OutboxRow(
        Topic.RESULTS, key, body, reply.type, new_message_id(), origin.traceparent, headers
    )


def _operation_of(change: Change, following: Change | QueuedReply | None) -> Operation | None:
    """The operation that the event belongs to. It is stored straight after its event."""
    if isinstance(following, QueuedReply) and following.origin is change.origin:
        return following.operation
    return None


def _operation_headers(operation: Operation) -> dict[str, str]:
    headers = {
        OPERATION_HEADER: f"{operation.kind}\n{operation.key}\n{operation.input_hash.hex()}",
        PARKED_HEADER: operation.parked,
        EVIDENCE_HEADER: operation.evidence,
    }
    return {name: value for name, value in headers.items() if value}
