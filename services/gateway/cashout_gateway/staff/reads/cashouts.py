"""Reads the cashouts that bets have paid, and their reversals."""

from collections.abc import Collection

from sqlalchemy import text

from cashout_contracts import console
from cashout_contracts.back_office import Reversal
from cashout_contracts.cashouts import ReverseCashout
from cashout_domain.bets import Bet
from cashout_domain.events import STORED_EVENT, PastEvent
from cashout_domain.paid_cashouts import PaidCashout, paid_cashouts
from cashout_domain.quoted_keys import other_spellings
from cashout_store.database import Connection

_MAX_LISTED = 200

_CASHOUT_EVENTS = text("""
    SELECT bet_id, CAST(fact AS text), version, occurred_at FROM history_view
    WHERE bet_id = ANY(:bet_ids) AND fact->>'type' IN ('cashed_out', 'refused', 'reversed')
    ORDER BY bet_id, version
""")
_AWAITING_APPROVAL = text(
    "SELECT key, CAST(parked AS text), decided_at FROM reversal_request_view WHERE bet_id = :bet_id"
)
_IDS_BY_SOURCE = text(
    "SELECT source, event_id FROM ledger_view WHERE bet_id = :bet_id AND source = ANY(:sources)"
)
_BET_OF_CASHOUT = text(
    "SELECT bet_id FROM ledger_view WHERE event_id = :cashout_id AND debit = 'house:cashouts'"
)


async def read_cashout_events(
    connection: Connection, bet_ids: Collection[str]
) -> dict[str, list[PastEvent]]:
    """Return each bet's events that paid, rejected or reversed a cashout, oldest first."""
    events: dict[str, list[PastEvent]] = {bet_id: [] for bet_id in bet_ids}
    rows = await connection.execute(_CASHOUT_EVENTS, {"bet_ids": list(bet_ids)})
    for bet_id, stored, version, at in rows:
        events[bet_id].append(PastEvent(STORED_EVENT.validate_json(stored), version, at))
    return events


def reversal_of(paid: PaidCashout) -> Reversal | None:
    if not (event := paid.reversal) or not (at := paid.reversed_at):
        return None
    return Reversal(at=at, actor=event.actor, note=event.note, approved_by=event.approved_by)


async def read_paid_cashouts(connection: Connection, bet: Bet) -> console.PaidCashouts:
    events = await read_cashout_events(connection, [bet.bet_id])
    awaiting_approval = {}
    rows = await connection.execute(_AWAITING_APPROVAL, {"bet_id": bet.bet_id})
    for cashout_id, stored, at in rows:
        request = ReverseCashout.model_validate_json(stored)
        awaiting_approval[cashout_id] = Reversal(at=at, actor=request.actor, note=request.note)
    cashouts = tuple(
        console.PaidCashout(
            cashout_id=cashout_id,
            key=paid.event.idempotency_key,
            order_id=paid.event.order_id,
            cashout_stake=bet.money(paid.event.stake_minor),
            amount=bet.money(paid.event.amount_minor),
            paid_at=paid.paid_at,
            reversal=reversal_of(paid),
            reversal_request=awaiting_approval.get(cashout_id),
        )
        for cashout_id, paid in paid_cashouts(bet.bet_id, events[bet.bet_id]).items()
    )
    return console.PaidCashouts(
        bet_id=bet.bet_id,
        account_id=bet.account_id,
        currency=bet.currency,
        state=bet.state,
        outcome=bet.outcome,
        cashouts=cashouts[-_MAX_LISTED:],
    )


async def read_cashout_ids(connection: Connection, bet_id: str, key: str) -> list[str]:
    """Return the ids of the cashouts paid under this key, which a tap and a step may share."""
    taps, step = [f"cashout:{each}" for each in (key, *other_spellings(key))], f"step:{key}"
    found = await connection.execute(_IDS_BY_SOURCE, {"bet_id": bet_id, "sources": [*taps, step]})
    ids = {row.source: row.event_id for row in found}
    tap = next((source for source in taps if source in ids), None)
    return [ids[source] for source in (tap, step) if source in ids]


async def read_bet_of_cashout(connection: Connection, cashout_id: str) -> str | None:
    bet_id: str | None = await connection.scalar(_BET_OF_CASHOUT, {"cashout_id": cashout_id})
    return bet_id
