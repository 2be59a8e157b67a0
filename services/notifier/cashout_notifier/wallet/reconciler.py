"""Compares finished transfers with the wallet. It reports a difference and never moves money."""

import asyncio

from sqlalchemy import text

from cashout_notifier.wallet.client import TransferStatus, WalletClient, describe_difference
from cashout_runtime.logs import log
from cashout_store.database import Database

_BATCH_SIZE = 20

# Transfers that were never checked come first, then those checked longest ago.
_CLAIM = text("""
    UPDATE transfers SET checked_at = now()
    WHERE event_id = ANY(ARRAY(
        SELECT event_id FROM transfers
        WHERE ended_at IS NOT NULL AND checked_at < now() - make_interval(secs => :recheck_seconds)
        ORDER BY checked_at LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING event_id, bet_id, state, difference
""")
_SET_DIFFERENCE = text("""
    UPDATE transfers SET difference = :difference WHERE event_id = :event_id AND state = :state
""")


async def reconcile(database: Database, wallet: WalletClient, recheck_seconds: float) -> None:
    async with database.transaction() as connection:
        values = {"recheck_seconds": recheck_seconds, "limit": _BATCH_SIZE}
        rows = (await connection.execute(_CLAIM, values)).all()
    responses = await asyncio.gather(*(wallet.look_up(row.event_id) for row in rows))
    changes = []
    for (event_id, bet_id, state, stored), (status, _) in zip(rows, responses, strict=True):
        if status is TransferStatus.UNKNOWN:
            continue
        if found := describe_difference(state, status):
            log.error("wallet differs", event_id=event_id, bet_id=bet_id, difference=found)
        if found != stored:
            changes.append({"event_id": event_id, "state": state, "difference": found})
    if changes:
        async with database.transaction() as connection:
            await connection.execute(_SET_DIFFERENCE, changes)
