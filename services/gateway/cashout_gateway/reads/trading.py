"""Controls, policies and the cashouts that can be reversed, for traders."""

from sqlalchemy import text

from cashout_contracts.back_office import (
    ControlPage,
    ControlState,
    PolicyPage,
    PolicyState,
    Reversal,
)
from cashout_contracts.console import PaidCashout, PaidCashouts
from cashout_contracts.controls import Scope
from cashout_domain.bets import Bet
from cashout_domain.events import STORED_EVENT, CashoutCommitted, CashoutReversed, event_id
from cashout_domain.quoted_keys import other_spellings
from cashout_gateway.reads.pages import PageQuery
from cashout_store.database import Connection
from cashout_store.states import BET_IS_LIVE

_CONTROL = text("SELECT * FROM control_view WHERE scope = :scope AND id = :id")
_IF_SWITCHED_OFF = text("""
    SELECT * FROM switched_off_view JOIN control_view USING (scope, id)
    WHERE scope = :scope AND id = :id
""")
_POLICY = text("SELECT * FROM policy_view WHERE scope = :scope AND id = :id")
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
    for source in (
        "policy_view WHERE num_nonnulls(margin, price_tolerance, max_amount, overround) > 0",
        "policy_history_view",
    )
)
_SWITCHED_OFF, _CONTROL_HISTORY = (
    text(_PAGE.format(source=source, on_a_tie="(NOT enabled)"))
    for source in ("switched_off_view JOIN control_view USING (scope, id)", "control_history_view")
)
_LIVE_BETS = {
    scope: text(f"SELECT count(*) FROM bet_view AS bet WHERE {scope}_id = :id AND {BET_IS_LIVE}")
    for scope in (Scope.ACCOUNT, Scope.BET)
}
_PAID = text("""
    SELECT version, CAST(fact AS text), occurred_at FROM history_view
    WHERE bet_id = :bet_id AND fact ->> 'type' IN ('cashed_out', 'reversed') ORDER BY version
""")
_CASHOUT_ID = text("""
    SELECT event_id FROM ledger_view WHERE bet_id = :bet_id AND source = ANY(:sources)
    ORDER BY array_position(CAST(:sources AS text[]), source) LIMIT 1
""")


async def read_control(connection: Connection, scope: str, id_: str) -> ControlState | None:
    row = (await connection.execute(_CONTROL, {"scope": scope, "id": id_})).mappings().first()
    return ControlState.model_validate(dict(row)) if row else None


async def read_switched_off(connection: Connection, scope: str, id_: str) -> ControlState | None:
    found = await connection.execute(_IF_SWITCHED_OFF, {"scope": scope, "id": id_})
    return next((ControlState.model_validate(dict(row)) for row in found.mappings()), None)


async def read_policy(connection: Connection, scope: str, id_: str) -> PolicyState | None:
    row = (await connection.execute(_POLICY, {"scope": scope, "id": id_})).mappings().first()
    return PolicyState.model_validate(dict(row)) if row else None


async def read_controls(connection: Connection, page: PageQuery, *, history: bool) -> ControlPage:
    query = _CONTROL_HISTORY if history else _SWITCHED_OFF
    rows = (await connection.execute(query, page.parameters())).mappings().all()
    controls = tuple(ControlState.model_validate(dict(row)) for row in rows[: page.limit])
    return ControlPage(controls=controls, next_cursor=page.next_cursor(rows))


async def count_live_bets(connection: Connection, scope: Scope, id_: str) -> int:
    count: int = await connection.scalar(_LIVE_BETS[scope], {"id": id_})
    return count


async def read_paid_cashouts(connection: Connection, bet: Bet) -> PaidCashouts:
    paid: dict[str, PaidCashout] = {}
    for version, stored, at in await connection.execute(_PAID, {"bet_id": bet.bet_id}):
        match event := STORED_EVENT.validate_json(stored):
            case CashoutCommitted():
                paid[event_id(bet.bet_id, version)] = PaidCashout(
                    key=event.idempotency_key,
                    cashout_stake=bet.money(event.stake_minor),
                    amount=bet.money(event.amount_minor),
                    paid_at=at,
                )
            case CashoutReversed():
                reversal = {"reversal": Reversal(at=at, actor=event.actor, note=event.note)}
                paid[event.cashout_id] = paid[event.cashout_id].model_copy(update=reversal)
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


async def read_cashout_id(connection: Connection, bet_id: str, key: str) -> str | None:
    """The id of the tap that was paid under this key, or else of the order's step."""
    sources = [*(f"cashout:{each}" for each in (key, *other_spellings(key))), f"step:{key}"]
    found: str | None = await connection.scalar(_CASHOUT_ID, {"bet_id": bet_id, "sources": sources})
    return found
