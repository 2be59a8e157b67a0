"""The rows that a decided batch appends to the event log and the ledger."""

from datetime import datetime
from typing import NamedTuple

from cashout_commit.rules.state import Change, Decisions
from cashout_domain.events import event_id

CUSTOMER = "customer"


class EventRow(NamedTuple):
    bet_id: str
    version: int
    fact: str
    """The event, as JSON."""
    correlation_id: str
    occurred_at: datetime


class LedgerEntry(NamedTuple):
    bet_id: str
    source: str
    """What is paid for. The table's primary key lets each source of a bet be paid only once."""
    bet_version: int
    event_id: str
    account_id: str
    debit: str
    credit: str
    amount_minor: int
    currency: str
    exponent: int
    posted_at: datetime
    traceparent: str


def history_rows(decisions: Decisions) -> tuple[list[EventRow], list[LedgerEntry]]:
    changes = [output for output in decisions.outputs if isinstance(output, Change)]
    paying = [change for change in changes if change.wallet_delta_minor]
    return list(map(_event_row, changes)), list(map(_ledger_entry, paying))


def _event_row(change: Change) -> EventRow:
    _, bet, _, origin, at, stored_event = change
    return EventRow(bet.bet_id, bet.version, stored_event, origin.correlation_id, at)


def _ledger_entry(change: Change) -> LedgerEntry:
    event, bet, delta_minor, origin, at, _ = change
    payment = event.payment()
    assert payment, "an event that moves money says what it pays for"
    house = payment.house_account
    debit, credit = (house, CUSTOMER) if delta_minor > 0 else (CUSTOMER, house)
    return LedgerEntry(
        bet.bet_id,
        payment.source,
        bet.version,
        event_id(bet.bet_id, bet.version),
        bet.account_id,
        debit,
        credit,
        abs(delta_minor),
        bet.currency,
        bet.exponent,
        at,
        origin.traceparent,
    )
