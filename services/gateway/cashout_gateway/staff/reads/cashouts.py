"""Reads the cashouts that bets have paid, and their reversals."""

from sqlalchemy import text

from cashout_contracts import console
from cashout_domain.quoted_keys import other_spellings
from cashout_reversals.preview import read_bet_cashouts
from cashout_store.database import Connection

_MAX_LISTED = 200

_IDS_BY_SOURCE = text(
    "SELECT source, event_id FROM ledger_view WHERE bet_id = :bet_id AND source = ANY(:sources)"
)
_BET_OF_CASHOUT = text(
    "SELECT bet_id FROM ledger_view WHERE event_id = :cashout_id AND debit = 'house:cashouts'"
)


async def read_paid_cashouts(
    connection: Connection, bet_id: str, actor: str
) -> console.PaidCashouts | None:
    """Each cashout shows what reversing it alone would move. None if there is no such bet."""
    if not (found := await read_bet_cashouts(connection, [bet_id])):
        return None
    (cashouts,) = found
    bet, latest = cashouts.bet, list(cashouts.paid)[-_MAX_LISTED:]
    return console.PaidCashouts(
        bet_id=bet.bet_id,
        account_id=bet.account_id,
        currency=bet.currency,
        state=bet.state,
        outcome=bet.outcome,
        cashouts=tuple(row for id_ in latest for row in cashouts.preview([id_], actor)),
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
