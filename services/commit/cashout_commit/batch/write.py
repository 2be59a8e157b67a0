"""Writing a decided batch. A larger batch needs no more statements than a small one."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import TextClause, text

from cashout_commit.batch.bundles import OutboxRow
from cashout_commit.batch.rows import history_rows
from cashout_commit.rules.state import Decisions, Loaded
from cashout_commit.rules.triggers import triggers
from cashout_domain.bets import Bet
from cashout_domain.operations import Operation
from cashout_domain.orders import Order, OrderId
from cashout_store.bulk import insert_rows, unnest, values_of
from cashout_store.database import Connection
from cashout_store.errors import RaceLostError
from cashout_store.schema import commit as tables
from cashout_store.states import LIVE_ORDER_STATES
from cashout_store.views import BETS, ORDERS

_BET_FIELDS = [field.name for field in fields(Bet)]
_FIXED_FIELDS = {"bet_id", "account_id", "currency", "exponent", "stake_minor"}
_FIXED_FIELDS |= {"each_way", "free_bet", "groups", "placed_at", "metadata", "is_undated"}
_CHANGES = ", ".join(f"{name} = new.{name}" for name in _BET_FIELDS if name not in _FIXED_FIELDS)
_BET_COLUMNS = ", ".join(_BET_FIELDS)
_BET_ROWS = "json_populate_recordset(CAST(NULL AS bets), CAST(CAST(:rows AS text) AS json))"
_ORDER_COLUMNS = ", ".join(field.name for field in fields(Order) if field.name != "placed_at")

_INSERT_BETS = text(f"INSERT INTO bets ({_BET_COLUMNS}) SELECT {_BET_COLUMNS} FROM {_BET_ROWS}")
_UPDATE_BETS = text(f"""
    UPDATE bets SET {_CHANGES}
    FROM ROWS FROM ({_BET_ROWS}, unnest(CAST(:read_versions AS bigint[]))) AS new
    WHERE bets.bet_id = new.bet_id AND bets.version = new.unnest
""")
_UPDATE_OPERATIONS = text(f"""
    UPDATE operations AS old
    SET input_hash = new.input_hash, status = new.status, result = new.result,
        parked = new.parked, correlation_id = new.correlation_id, decided_at = new.decided_at,
        evidence = new.evidence
    FROM ({unnest(tables.operations, Operation._fields)}) AS new
    WHERE (old.bet_id, old.kind, old.key) = (new.bet_id, new.kind, new.key)
        AND old.status IN ('pending', 'invalid')
""")
_UPSERT_ORDERS = text(f"""
    INSERT INTO orders ({_ORDER_COLUMNS}, placed_at)
    SELECT {_ORDER_COLUMNS}, coalesce(placed_at, now())
    FROM json_populate_recordset(CAST(NULL AS orders), CAST(CAST(:rows AS text) AS json))
    ON CONFLICT (bet_id, order_id) DO UPDATE
    SET state = excluded.state, fills_minor = excluded.fills_minor, reason = excluded.reason,
        cause = excluded.cause
    WHERE orders.state IN {LIVE_ORDER_STATES}
""")
_IF_NEW = "ON CONFLICT DO NOTHING"
_DELETE_REPEATS = text("DELETE FROM waiting_repeats WHERE bet_id = ANY(:bet_ids)")
_DELETE_TRIGGERS = text("DELETE FROM order_triggers WHERE bet_id = ANY(:bet_ids)")
_MOVE_GRACE_ENDS = text("""
    UPDATE order_triggers SET grace_ends_at = ends_at
    FROM unnest(CAST(:ids AS text[]), CAST(:ends AS timestamptz[])) AS new (moved_id, ends_at)
    WHERE bet_id = moved_id AND is_stop_loss AND grace_ends_at IS DISTINCT FROM ends_at
""")


async def write(
    connection: Connection, loaded: Loaded, decisions: Decisions, outbox: Sequence[OutboxRow]
) -> None:
    events, ledger = history_rows(decisions)
    await _write_bets(connection, loaded, decisions)
    await _write_operations(connection, loaded, decisions)
    await _write_waiting_repeats(connection, loaded, decisions)
    await _write_orders(connection, decisions)
    await _write_triggers(connection, loaded, decisions)
    await insert_rows(connection, tables.bet_events, events)
    await insert_rows(connection, tables.ledger, ledger)
    await insert_rows(connection, tables.attempts, decisions.attempts)
    await insert_rows(connection, tables.refusals, decisions.refusals, _IF_NEW)
    await insert_rows(connection, tables.bet_partitions, list(decisions.partitions), _IF_NEW)
    await insert_rows(connection, tables.ready_timers, decisions.ready_timers, _IF_NEW)
    await insert_rows(connection, tables.outbox, outbox)


async def _write_bets(connection: Connection, loaded: Loaded, decisions: Decisions) -> None:
    if new := [bet for bet in decisions.bets.values() if bet.bet_id not in loaded.bets]:
        await connection.execute(_INSERT_BETS, {"rows": _as_json(new)})
    if changed := [bet for bet in decisions.bets.values() if bet.bet_id in loaded.bets]:
        read_versions = [loaded.bets[bet.bet_id].version for bet in changed]
        values = {"rows": _as_json(changed), "read_versions": read_versions}
        await _execute_expecting(connection, _UPDATE_BETS, values, len(changed))


async def _write_operations(connection: Connection, loaded: Loaded, decisions: Decisions) -> None:
    new = [op for id_, op in decisions.operations.items() if id_ not in loaded.operations]
    await insert_rows(connection, tables.operations, new)
    if changed := [op for id_, op in decisions.operations.items() if id_ in loaded.operations]:
        values = values_of(tables.operations, changed)
        await _execute_expecting(connection, _UPDATE_OPERATIONS, values, len(changed))


async def _write_waiting_repeats(
    connection: Connection, loaded: Loaded, decisions: Decisions
) -> None:
    waiting = [repeat for repeats in decisions.waiting_repeats.values() for repeat in repeats]
    if set(waiting) != set(loaded.waiting_repeats):
        await connection.execute(_DELETE_REPEATS, {"bet_ids": list(decisions.waiting_repeats)})
        await insert_rows(connection, tables.waiting_repeats, waiting)


async def _write_orders(connection: Connection, decisions: Decisions) -> None:
    if changed := list(decisions.orders.values()):
        rows = ORDERS.dump_json(changed, exclude_none=True).decode()
        await _execute_expecting(connection, _UPSERT_ORDERS, {"rows": rows}, len(changed))


async def _write_triggers(connection: Connection, loaded: Loaded, decisions: Decisions) -> None:
    """Replace the triggers of each changed bet that has live orders, or had some."""
    had_orders = {bet.bet_id for bet in loaded.bets.values() if bet.live_orders}
    bets = [bet for bet in decisions.bets.values() if bet.live_orders or bet.bet_id in had_orders]
    if bets:
        orders = {**loaded.orders, **decisions.orders}
        new = []
        for bet in bets:
            live = [orders[OrderId(bet.bet_id, name)] for name in bet.live_orders]
            new += triggers(bet, live, decisions.grace_ends.get(bet.bet_id))
        await connection.execute(_DELETE_TRIGGERS, {"bet_ids": [bet.bet_id for bet in bets]})
        await insert_rows(connection, tables.order_triggers, new)
    # A policy can move the end of a grace period without changing the bet.
    if ends := {k: at for k, at in decisions.grace_ends.items() if k not in decisions.bets}:
        await connection.execute(_MOVE_GRACE_ENDS, {"ids": [*ends], "ends": [*ends.values()]})


async def _execute_expecting(
    connection: Connection, statement: TextClause, values: dict[str, Any], expected_rows: int
) -> None:
    # The bets' locks already rule this out. The check is a second defence, since money is at stake.
    if (await connection.execute(statement, values)).rowcount != expected_rows:
        raise RaceLostError("a row changed after it was read")


def _as_json(bets: list[Bet]) -> str:
    return BETS.dump_json(bets, exclude_none=True).decode()
