"""Loading all that a batch needs, once its bets are locked."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import text

from cashout_commit.rules.commands import AnyCommand, parked_commands
from cashout_commit.rules.replies import ReadyTimer, WaitingRepeat
from cashout_commit.rules.state import Loaded
from cashout_domain.events import STORED_EVENT, PastEvent
from cashout_domain.operations import Operation, OperationId
from cashout_domain.orders import OrderId
from cashout_store import views
from cashout_store.bulk import columns_of
from cashout_store.database import Connection

_COLUMNS = """
    bet_id, kind, key, input_hash, status, CAST(result AS text), CAST(parked AS text),
    correlation_id, created_at, decided_at, CAST(evidence AS text)
"""
# Not `= ANY`: given an empty array, PostgreSQL may scan the whole of any partial index.
_OPERATIONS = text(f"""
    SELECT {_COLUMNS}
    FROM unnest(CAST(:bet_id AS text[]), CAST(:kind AS text[]), CAST(:key AS text[]))
        AS wanted (bet_id, kind, key)
    JOIN operations USING (bet_id, kind, key)
    UNION ALL
    SELECT {_COLUMNS} FROM unnest(CAST(:waiting AS text[])) AS waiting (bet_id)
    JOIN operations USING (bet_id) WHERE status = 'pending'
""")
_UNPAID_COUNTS = text("""
    SELECT bet_id, kind, count(*)
    FROM unnest(CAST(:bet_ids AS text[]), CAST(:kinds AS text[])) AS wanted (bet_id, kind)
    JOIN operations USING (bet_id, kind)
    WHERE status <> 'committed' GROUP BY bet_id, kind
""")
_WAITING_REPEATS = text("""
    SELECT bet_id, kind, key, correlation_id, traceparent
    FROM waiting_repeats WHERE bet_id = ANY(:bet_ids)
""")
_REFUSALS = text("SELECT record_id, CAST(result AS text) FROM refusals WHERE record_id = ANY(:ids)")
_HISTORIES = text("""
    SELECT bet_id, CAST(fact AS text), version, occurred_at
    FROM bet_events WHERE bet_id = ANY(:bet_ids) ORDER BY bet_id, version
""")

# When partitions are added, a key can map to another one. Producers take up to five minutes to
# notice. This is the end of that time, or null if none were added.
_KEYS_MOVED_UNTIL = """(
    SELECT nullif(max(added_at), min(added_at)) + interval '5 minutes'
    FROM commit_offsets WHERE topic = 'commands'
)"""
# A timer waits for the partitions that its bet's commands have used. It waits for every partition
# if we cannot tell which one an amendment would use. That is so for an imported bet, and for one
# placed before `_KEYS_MOVED_UNTIL`.
EARLIER_COMMANDS_DECIDED = f"""
    ready_at <= (SELECT max(caught_up_at) FROM commit_offsets WHERE topic = 'commands')
    AND NOT EXISTS (
        SELECT FROM commit_offsets AS behind
        WHERE topic = 'commands' AND caught_up_at < timer.ready_at AND ((
            SELECT bool_or(partition = behind.partition) OR bool_or(from_sportsbook) IS NOT TRUE
            FROM bet_partitions WHERE bet_id = timer.bet_id
        ) OR {_KEYS_MOVED_UNTIL} IS NOT NULL AND {_KEYS_MOVED_UNTIL} > (
            SELECT coalesce(placed_at, registered_at) FROM bets WHERE bet_id = timer.bet_id
        ))
    )
"""
"""SQL for a row of `ready_timers AS timer`: its bet's earlier commands have all been decided."""

# `IS TRUE` keeps PostgreSQL from using the index on `ready_at`, so it looks the rows up by bet.
_TAKE_TIMERS = text(f"""
    DELETE FROM ready_timers AS timer
    WHERE bet_id = ANY(:bet_ids) AND ({EARLIER_COMMANDS_DECIDED}) IS TRUE
    RETURNING bet_id, bet_version, steps
""")


async def load(
    connection: Connection,
    bet_ids: Collection[str],
    commands: Sequence[AnyCommand],
    timer_bet_ids: Collection[str] = (),
) -> Loaded:
    # Read the timers before the bets, so that the bets include every command they waited for.
    timers = await _take_timers(connection, timer_bet_ids)
    bets = await views.read_bets(connection, bet_ids)

    # Only a bet that is in its delay, or not yet registered, can have a pending operation.
    waiting = [bet_id for bet_id in bet_ids if bet_id not in bets or bets[bet_id].pending]
    ids = [c.operation_id for c in commands] + [id_ for c in commands for id_ in c.aliases]
    operations = await load_operations(connection, ids, waiting)
    unpaid_counts = await _unpaid_counts(connection, commands)
    repeats = await _waiting_repeats(connection, operations.values())
    refusals = await _refusals(connection, commands)
    registered = [(c, bets[c.bet_id]) for c in commands if c.bet_id in bets]
    histories = await _histories(
        connection, {c.bet_id for c, bet in registered if c.needs_history(bet)}
    )

    order_ids = {OrderId(bet.bet_id, name) for bet in bets.values() for name in bet.live_orders}
    order_ids |= {OrderId(c.bet_id, name) for c in commands for name in c.order_ids()}
    orders = await views.read_orders(connection, order_ids)

    # An order can fill at once on a bet that this batch registers or amends, so the snapshot must
    # also cover that bet's new markets, and its controls and policies.
    changing = [c for c in commands if order_ids or c.needs_new_markets()]
    changing += parked_commands(operations.values()) if order_ids else []
    new_market_ids = [market_id for c in changing for market_id in c.new_market_ids()]
    new_bets = {(c.bet_id, c.account_id) for c in changing if c.account_id}
    new_groups = [group for c in changing for group in c.new_groups()]
    check_holds_from = [c.received.queued_at for c in commands if c.needs_ended_holds]
    check_holds_from += [
        bet.pending.started_at or bet.due_at for bet in bets.values() if bet.pending
    ]
    since = min(filter(None, check_holds_from), default=None)

    # The clock is read last, so that time spent above cannot make an expired offer look valid.
    snapshot = await views.read_market_snapshot(
        connection,
        bets.values(),
        new_market_ids,
        new_bets,
        new_groups,
        since,
        for_orders=bool(order_ids),
    )
    return Loaded(
        bets, operations, orders, snapshot, unpaid_counts, repeats, histories, refusals, timers
    )


async def load_operations(
    connection: Connection, ids: Iterable[OperationId], waiting_bet_ids: Collection[str] = ()
) -> dict[OperationId, Operation]:
    """The operations with these ids, and the pending ones of the waiting bets."""
    values = columns_of(OperationId, list(set(ids))) | {"waiting": list(waiting_bet_ids)}
    rows = await connection.execute(_OPERATIONS, values)
    return {operation.id: operation for operation in map(Operation._make, rows)}


async def _take_timers(connection: Connection, bet_ids: Collection[str]) -> list[ReadyTimer]:
    """Remove and return the timers of these bets that may pay."""
    rows = await connection.execute(_TAKE_TIMERS, {"bet_ids": list(bet_ids)}) if bet_ids else ()
    return list(map(ReadyTimer._make, rows))


async def _unpaid_counts(
    connection: Connection, commands: Sequence[AnyCommand]
) -> dict[tuple[str, str], int]:
    if not (wanted := {(c.bet_id, c.kind) for c in commands if c.owner_only}):
        return {}
    bet_ids, kinds = zip(*wanted, strict=True)
    rows = await connection.execute(_UNPAID_COUNTS, {"bet_ids": bet_ids, "kinds": kinds})
    return {(bet_id, kind): count for bet_id, kind, count in rows}


async def _refusals(connection: Connection, commands: Sequence[AnyCommand]) -> dict[str, str]:
    ids = [command.received.record_id for command in commands]
    rows = await connection.execute(_REFUSALS, {"ids": ids}) if ids else ()
    return {row.record_id: row.result for row in rows}


async def _histories(connection: Connection, bet_ids: set[str]) -> dict[str, list[PastEvent]]:
    histories: dict[str, list[PastEvent]] = {bet_id: [] for bet_id in bet_ids}
    rows = await connection.execute(_HISTORIES, {"bet_ids": list(bet_ids)}) if bet_ids else ()
    for bet_id, stored, version, at in rows:
        histories[bet_id].append(PastEvent(STORED_EVENT.validate_json(stored), version, at))
    return histories


async def _waiting_repeats(
    connection: Connection, operations: Iterable[Operation]
) -> list[WaitingRepeat]:
    if not (bet_ids := list({op.bet_id for op in operations if op.status == "pending"})):
        return []
    rows = await connection.execute(_WAITING_REPEATS, {"bet_ids": bet_ids})
    return list(map(WaitingRepeat._make, rows))
