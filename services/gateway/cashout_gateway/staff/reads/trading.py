"""Controls, policies and the cashouts that can be reversed, for traders."""

from datetime import datetime

from sqlalchemy import text

from cashout_contracts.back_office import (
    ControlPage,
    ControlState,
    PolicyPage,
    PolicyState,
    Reversal,
)
from cashout_contracts.cashouts import ReverseCashout
from cashout_contracts.console import PaidCashout, PaidCashouts
from cashout_contracts.controls import Scope
from cashout_contracts.fields import MAX_COUNTER
from cashout_domain.bets import Bet
from cashout_domain.events import STORED_EVENT, CashoutCommitted, CashoutReversed, event_id
from cashout_domain.quoted_keys import other_spellings
from cashout_gateway.staff.reads.paging import PageQuery
from cashout_store.database import Connection
from cashout_store.states import BET_IS_LIVE

_HAS_TERMS = "num_nonnulls(margin, price_tolerance, max_amount, overround) > 0"
_HIGHEST = "SELECT coalesce(max(sequence), -1) FROM {} WHERE scope = :scope AND id = :id"
_POLICY_SEQUENCE = text(_HIGHEST.format("policy_view"))
# Only a lift can have the very highest, and nothing has to be above a lift.
_CONTROL_SEQUENCE = text(_HIGHEST.format("control_history_view") + f" AND sequence < {MAX_COUNTER}")
_SEQUENCE_IN_FORCE = text(
    f"SELECT sequence FROM policy_view WHERE scope = :scope AND id = :id AND {_HAS_TERMS}"
)
_LONGEST_HOLD = text(
    "SELECT * FROM hold_view WHERE scope = :scope AND id = :id ORDER BY off_until DESC LIMIT 1"
)
_PAGE = """
    SELECT * FROM (
        SELECT *, set_at AS at, id AS subject,
            scope || lpad(CAST(sequence AS text), 19, '0') || {on_a_tie} AS tiebreak
        FROM {source}
    ) AS version
    WHERE at >= :at AND at >= :start AND at < :end
        AND (at, subject, tiebreak) > (:at, :subject, :tiebreak)
    ORDER BY at, subject, tiebreak LIMIT :limit
"""
_POLICIES_IN_FORCE, _POLICY_HISTORY = (
    text(_PAGE.format(source=source, on_a_tie="''"))
    for source in (f"policy_view WHERE {_HAS_TERMS}", "policy_history_view")
)
_SWITCHED_OFF, _CONTROL_HISTORY = (
    text(_PAGE.format(source=source, on_a_tie="lpad(CAST(number AS text), 19, '0')"))
    for source in ("hold_view", "control_history_view")
)
_LIVE_BETS = {
    scope: text(f"SELECT count(*) FROM bet_view AS bet WHERE {scope}_id = :id AND {BET_IS_LIVE}")
    for scope in (Scope.ACCOUNT, Scope.BET)
}
_PAID = text("""
    SELECT version, CAST(fact AS text), occurred_at FROM history_view
    WHERE bet_id = :bet_id AND fact ->> 'type' IN ('cashed_out', 'reversed') ORDER BY version
""")
_REQUESTS = text(
    "SELECT key, CAST(parked AS text), decided_at FROM reversal_request_view WHERE bet_id = :bet_id"
)
_PAID_UNDER = text(
    "SELECT source, event_id FROM ledger_view WHERE bet_id = :bet_id AND source = ANY(:sources)"
)
_BET_OF_CASHOUT = text(
    "SELECT bet_id FROM ledger_view WHERE event_id = :cashout_id AND debit = 'house:cashouts'"
)


async def read_control_sequence(connection: Connection, scope: str, id_: str) -> int:
    """The highest that is stored, or -1."""
    highest: int = await connection.scalar(_CONTROL_SEQUENCE, {"scope": scope, "id": id_})
    return highest


async def read_policy_sequence(connection: Connection, scope: str, id_: str) -> int:
    """The highest that is stored, or -1."""
    highest: int = await connection.scalar(_POLICY_SEQUENCE, {"scope": scope, "id": id_})
    return highest


async def read_sequence_in_force(connection: Connection, scope: str, id_: str) -> int | None:
    """None if there is no policy, or it has been removed."""
    found: int | None = await connection.scalar(_SEQUENCE_IN_FORCE, {"scope": scope, "id": id_})
    return found


async def read_switched_off(connection: Connection, scope: str, id_: str) -> ControlState | None:
    found = await connection.execute(_LONGEST_HOLD, {"scope": scope, "id": id_})
    return next((ControlState.model_validate(dict(row)) for row in found.mappings()), None)


async def read_controls(connection: Connection, page: PageQuery, *, history: bool) -> ControlPage:
    query = _CONTROL_HISTORY if history else _SWITCHED_OFF
    rows = (await connection.execute(query, page.parameters())).mappings().all()
    controls = tuple(ControlState.model_validate(dict(row)) for row in rows[: page.limit])
    return ControlPage(controls=controls, next_cursor=page.next_cursor(rows))


async def count_live_bets(connection: Connection, scope: Scope, id_: str) -> int:
    count: int = await connection.scalar(_LIVE_BETS[scope], {"id": id_})
    return count


def reversal_of(event: CashoutReversed, at: datetime) -> Reversal:
    return Reversal(at=at, actor=event.actor, note=event.note, approved_by=event.approved_by)


async def read_paid_cashouts(connection: Connection, bet: Bet) -> PaidCashouts:
    paid: dict[str, PaidCashout] = {}
    for version, stored, at in await connection.execute(_PAID, {"bet_id": bet.bet_id}):
        match event := STORED_EVENT.validate_json(stored):
            case CashoutCommitted():
                cashout_id = event_id(bet.bet_id, version)
                paid[cashout_id] = PaidCashout(
                    cashout_id=cashout_id,
                    key=event.idempotency_key,
                    order_id=event.order_id,
                    cashout_stake=bet.money(event.stake_minor),
                    amount=bet.money(event.amount_minor),
                    paid_at=at,
                )
            case CashoutReversed():
                reversal = {"reversal": reversal_of(event, at)}
                paid[event.cashout_id] = paid[event.cashout_id].model_copy(update=reversal)
    for cashout_id, parked, at in await connection.execute(_REQUESTS, {"bet_id": bet.bet_id}):
        first = ReverseCashout.model_validate_json(parked)
        request = {"reversal_request": Reversal(at=at, actor=first.actor, note=first.note)}
        paid[cashout_id] = paid[cashout_id].model_copy(update=request)
    return PaidCashouts(
        bet_id=bet.bet_id,
        account_id=bet.account_id,
        currency=bet.currency,
        state=bet.state,
        outcome=bet.outcome,
        cashouts=tuple(paid.values())[-200:],
    )


async def read_policies(connection: Connection, page: PageQuery, *, history: bool) -> PolicyPage:
    query = _POLICY_HISTORY if history else _POLICIES_IN_FORCE
    rows = (await connection.execute(query, page.parameters())).mappings().all()
    policies = tuple(PolicyState.model_validate(dict(row)) for row in rows[: page.limit])
    return PolicyPage(policies=policies, next_cursor=page.next_cursor(rows))


async def read_cashout_ids(connection: Connection, bet_id: str, key: str) -> list[str]:
    """Those of the tap and of the order's step that were paid under this key."""
    taps, step = [f"cashout:{each}" for each in (key, *other_spellings(key))], f"step:{key}"
    found = await connection.execute(_PAID_UNDER, {"bet_id": bet_id, "sources": [*taps, step]})
    ids = {row.source: row.event_id for row in found}
    tap = next((source for source in taps if source in ids), None)
    return [ids[source] for source in (tap, step) if source in ids]


async def read_bet_of_cashout(connection: Connection, cashout_id: str) -> str | None:
    bet_id: str | None = await connection.scalar(_BET_OF_CASHOUT, {"cashout_id": cashout_id})
    return bet_id
