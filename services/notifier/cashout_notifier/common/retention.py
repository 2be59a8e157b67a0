"""Deletes old offers and old webhook deliveries."""

from datetime import timedelta

from sqlalchemy import text

from cashout_store.database import Database
from cashout_store.queue_head import QueueHead

_BATCH_SIZE = 5000

OLD_OFFERS = """
    DELETE FROM offers WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM offers WHERE at BETWEEN :head AND now() - CAST(:kept AS interval)
        ORDER BY at LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING at
"""
# A delivery that was given up is kept, so that an operator can redrive it.
OLD_DELIVERIES = """
    DELETE FROM deliveries WHERE event_id = ANY(ARRAY(
        SELECT event_id FROM deliveries
        WHERE state = 'delivered' AND created_at BETWEEN :head AND now() - CAST(:kept AS interval)
        ORDER BY created_at LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING created_at AS at
"""


async def delete_old(database: Database, statement: str, days: float, head: QueueHead) -> bool:
    """Delete one batch of rows that are older than `days`. Return whether there may be more."""
    delete = text(f"WITH deleted AS ({statement}) SELECT max(at), count(*) FROM deleted")
    async with database.transaction() as connection:
        values = {"head": head.start(connection), "limit": _BATCH_SIZE, "kept": timedelta(days)}
        newest, count = (await connection.execute(delete, values)).one()
        head.found(newest, newest)
    return bool(count == _BATCH_SIZE)
