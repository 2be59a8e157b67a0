"""The rows that a decided batch appends: its event log, its ledger entries and its outbox."""

import secrets
from datetime import datetime
from typing import NamedTuple

from cashout_commit.outbox import OutboxRow
from cashout_commit.rules.effects import LedgerEntry, ledger_entry, public_event
from cashout_commit.rules.facts import FACT
from cashout_commit.rules.model import Answered, Change, Decided
from cashout_contracts.topics import Topic


class EventRow(NamedTuple):
    bet_id: str
    version: int
    fact: str
    correlation_id: str
    occurred_at: datetime


class Rows(NamedTuple):
    log: list[EventRow]
    ledger: list[LedgerEntry]
    outbox: list[OutboxRow]


def rows_of(decided: Decided, now: datetime) -> Rows:
    log, ledger, outbox = rows = Rows([], [], [])
    for output in decided.outputs:
        if isinstance(output, Change):
            bet, (correlation_id, traceparent) = output.bet, output.origin
            fact = FACT.dump_json(output.fact, exclude_none=True).decode()
            log.append(EventRow(bet.bet_id, bet.version, fact, correlation_id, now))
            event = public_event(output, now)
            if entry := ledger_entry(output, event):
                ledger.append(entry)
            key, body = bet.bet_id.encode(), event.to_json()
            outbox.append(
                OutboxRow(Topic.EVENTS, key, body, event.type, event.event_id, traceparent)
            )
        elif isinstance(output, Answered):
            outbox.append(_result_row(output))
    return rows


def _result_row(answered: Answered) -> OutboxRow:
    reply, body, origin = answered
    key = reply.bet_id.encode() if reply.bet_id else None
    return OutboxRow(
        Topic.RESULTS, key, body, reply.type, secrets.token_hex(16), origin.traceparent
    )
