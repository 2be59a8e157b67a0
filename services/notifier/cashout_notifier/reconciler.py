"""Asking the wallet again, slowly, about transfers that have ended. It only reports."""

import asyncio

from sqlalchemy import text

from cashout_notifier.wallet import Said, Wallet, difference
from cashout_runtime.logs import log
from cashout_store.database import Database

_AT_ONCE = 20

# Those never checked come first, then those checked longest ago.
_TAKE = text("""
    UPDATE transfers SET checked_at = now()
    WHERE event_id = ANY(ARRAY(
        SELECT event_id FROM transfers
        WHERE ended_at IS NOT NULL AND checked_at < now() - make_interval(secs => :every_seconds)
        ORDER BY checked_at LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING event_id, bet_id, state, difference
""")
_NOTE = text("""
    UPDATE transfers SET difference = :difference WHERE event_id = :event_id AND state = :state
""")


async def reconcile(database: Database, wallet: Wallet, every_seconds: float) -> None:
    async with database.transaction() as connection:
        values = {"every_seconds": every_seconds, "limit": _AT_ONCE}
        rows = (await connection.execute(_TAKE, values)).all()
    words = await asyncio.gather(*(wallet.ask(row.event_id) for row in rows))
    changes = []
    for (event_id, bet_id, state, known), (said, _) in zip(rows, words, strict=True):
        if said is Said.UNKNOWN:
            continue
        if found := difference(state, said):
            log.error("wallet differs", event_id=event_id, bet_id=bet_id, difference=found)
        if found != known:
            changes.append({"event_id": event_id, "state": state, "difference": found})
    if changes:
        async with database.transaction() as connection:
            await connection.execute(_NOTE, changes)
