"""What the world sees of a change: one public event, and a ledger entry if money moves."""

from datetime import datetime
from typing import Any, NamedTuple

from cashout_commit.rules.facts import (
    Amended,
    CashedOut,
    Delayed,
    OrderChanged,
    Refused,
    Registered,
    Settled,
    event_id,
)
from cashout_commit.rules.model import Change
from cashout_contracts import bets, events
from cashout_contracts.bets import Outcome
from cashout_pricing.model import Bet

CUSTOMER = "customer"
HOUSE_CASHOUTS = "house:cashouts"
HOUSE_SETTLEMENTS = "house:settlements"


class LedgerEntry(NamedTuple):
    bet_id: str
    source: str
    """What is paid for. The table's key lets each source of a bet be paid once."""
    bet_version: int
    event_id: str
    account_id: str
    debit: str
    credit: str
    amount_minor: int
    currency: str
    exponent: int
    posted_at: datetime


def public_event(change: Change, at: datetime) -> events.Event:
    fact, bet, delta_minor, origin = change
    cashout = bet.last_cashout if isinstance(fact, CashedOut) else None
    common: dict[str, Any] = {
        "event_id": cashout.cashout_id if cashout else event_id(bet.bet_id, bet.version),
        "bet_id": bet.bet_id,
        "account_id": bet.account_id,
        "bet_version": bet.version,
        "occurred_at": at,
        "correlation_id": origin.correlation_id,
        "wallet_delta": bet.money(delta_minor),
        "currency": bet.currency,
        "bet": bet.summary(),
    }
    match fact:
        case CashedOut():
            assert cashout
            return events.CashoutCommitted(
                idempotency_key=fact.idempotency_key,
                cashout=cashout,
                order_id=fact.order_id,
                **common,
            )
        case Registered():
            return events.BetRegistered(legs=_legs(bet), **common)
        case Amended():
            return events.BetAmended(revision=fact.revision, legs=_legs(bet), **common)
        case OrderChanged():
            return events.OrderChanged(order=fact.order.summary(bet), **common)
        case Delayed():
            return events.CashoutPending(
                idempotency_key=fact.pending.claim.idempotency_key,
                cashout_stake=bet.money(fact.pending.claim.stake_minor),
                due_at=fact.due_at,
                order_id=fact.pending.claim.order_id,
                **common,
            )
        case Refused():
            return events.CashoutRejected(
                idempotency_key=fact.idempotency_key,
                reason=fact.reason,
                cause=fact.cause,
                order_id=fact.order_id,
                **common,
            )
        case Settled() if fact.outcome is Outcome.REOPENED:
            return events.BetReopened(revision=fact.revision, **common)
        case Settled():
            payout = bet.money(fact.payout_minor)
            return events.BetSettled(
                revision=fact.revision, outcome=fact.outcome, payout=payout, **common
            )


def ledger_entry(change: Change, event: events.Event) -> LedgerEntry | None:
    fact, bet, delta_minor, _ = change
    if not delta_minor:
        return None
    if isinstance(fact, CashedOut):
        kind = "cashout" if fact.order_id is None else "step"
        source, house = f"{kind}:{fact.idempotency_key}", HOUSE_CASHOUTS
    else:
        source, house = f"settlement:{bet.revision}", HOUSE_SETTLEMENTS
    debit, credit = (house, CUSTOMER) if delta_minor > 0 else (CUSTOMER, house)
    return LedgerEntry(
        bet.bet_id,
        source,
        bet.version,
        event.event_id,
        bet.account_id,
        debit,
        credit,
        abs(delta_minor),
        bet.currency,
        bet.exponent,
        event.occurred_at,
    )


def _legs(bet: Bet) -> tuple[bets.Leg, ...]:
    return tuple(bets.Leg.model_validate(leg, from_attributes=True) for leg in bet.legs)
