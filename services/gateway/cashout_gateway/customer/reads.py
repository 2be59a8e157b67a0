"""The queries that only a customer's routes and sockets make."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import text

from cashout_contracts.cashouts import CashoutResult, CashoutStatus
from cashout_domain.bets import Bet
from cashout_domain.quoted_keys import other_spellings
from cashout_store.database import Connection
from cashout_store.states import BET_IS_LIVE
from cashout_store.views import BETS, read_unpublished

_MAX_LIVE_BETS = 200

_LIVE_BETS = text(f"""
    SELECT CAST(coalesce(json_agg(bet), '[]') AS text)
    FROM unnest(CAST(:account_ids AS text[])) AS account (id), LATERAL (
        SELECT * FROM bet_view AS bet
        WHERE account_id = account.id AND {BET_IS_LIVE}
        ORDER BY registered_at DESC, bet_id DESC LIMIT {_MAX_LIVE_BETS}
    ) AS bet
""")
_RESULT = text("""
    SELECT input_hash, CAST(result AS text), decided_at FROM operation_view
    WHERE bet_id = :bet_id AND kind = 'cashout' AND key = ANY(:keys)
    ORDER BY key <> :key LIMIT 1
""")


class StoredCashout(NamedTuple):
    input_hash: bytes
    result: CashoutResult


async def read_live_bets(connection: Connection, account_ids: Collection[str]) -> list[Bet]:
    return BETS.validate_json(
        await connection.scalar(_LIVE_BETS, {"account_ids": list(account_ids)})
    )


async def read_cashout(connection: Connection, bet: Bet, key: str) -> StoredCashout | None:
    """Return the cashout under this key, which version 0.1.0 may have stored with quotes.

    The result is `pending` until Kafka has it, because until then a restore could undo it.
    The argument is a bet and not an id, so that the caller must have checked who owns it.
    """
    values = {"bet_id": bet.bet_id, "key": key, "keys": [key, *other_spellings(key)]}
    if not (row := (await connection.execute(_RESULT, values)).first()):
        return None
    input_hash, result, decided_at = row[0], CashoutResult.model_validate_json(row[1]), row[2]
    unpublished = await read_unpublished(connection, [bet.bet_id]) if decided_at else []
    if any(change.since <= decided_at for change in unpublished):
        ids = result.model_dump(include={"bet_id", "idempotency_key", "correlation_id"})
        result = CashoutResult(status=CashoutStatus.PENDING, **ids)
    return StoredCashout(input_hash, result)
