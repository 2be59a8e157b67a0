"""Loading all that a batch needs, once its bets are locked."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import text

from cashout_commit.rules.identity import operation_id
from cashout_commit.rules.model import Envelope, Operation, OperationId
from cashout_pricing.model import Bet, Board
from cashout_store import views
from cashout_store.database import Connection
from cashout_store.tables import columns_of

_COLUMNS = """
    bet_id, kind, key, input_hash, status, CAST(result AS text), CAST(parked AS text),
    correlation_id, created_at, decided_at
"""
_OPERATIONS = text(f"""
    SELECT {_COLUMNS}
    FROM unnest(CAST(:bet_id AS text[]), CAST(:kind AS text[]), CAST(:key AS text[]))
        AS wanted (bet_id, kind, key)
    JOIN operations USING (bet_id, kind, key)
    UNION ALL
    SELECT {_COLUMNS} FROM operations WHERE status = 'pending' AND bet_id = ANY(:waiting)
""")


class Loaded(NamedTuple):
    bets: Mapping[str, Bet]
    operations: Mapping[OperationId, Operation]
    board: Board


async def load(
    connection: Connection, bet_ids: Collection[str], envelopes: Sequence[Envelope]
) -> Loaded:
    bets = await views.read_bets(connection, bet_ids)
    # Only a bet that is in its delay, or not yet registered, can have a pending operation.
    waiting = [bet_id for bet_id in bet_ids if bet_id not in bets or bets[bet_id].pending]
    wanted = columns_of(OperationId, list({operation_id(command) for command, _ in envelopes}))
    rows = await connection.execute(_OPERATIONS, wanted | {"waiting": waiting})
    operations = {operation.id: operation for operation in map(Operation._make, rows)}
    # The clock is read last, so that no wait above can make an expired quote look alive.
    return Loaded(bets, operations, await views.read_board(connection, bets.values()))
