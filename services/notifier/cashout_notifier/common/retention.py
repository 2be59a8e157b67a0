"""Deletes old offers and old webhook deliveries."""

from datetime import timedelta

from sqlalchemy import text

from cashout_store.database import Database

_BATCH_SIZE = 5000

OLD_OFFERS = """
    DELETE FROM offers WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM offers WHERE at < now() - CAST(:kept AS interval)
        ORDER BY at LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
"""
# A delivery that was given up is kept, so that an operator can redrive it.
OLD_DELIVERIES = """
    DELETE FROM deliveries WHERE event_id = ANY(ARRAY(
        SELECT event_id FROM deliveries
        WHERE state = 'delivered' AND created_at < now() - CAST(:kept AS interval)
        LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
"""


async def delete_old(database: Database, statement: str, days: float) -> bool:
    """Delete one batch of rows that are older than `days`. Return whether there may be more."""
    values = {"limit": _BATCH_SIZE, "kept": timedelta(days=days)}
    async with database.transaction() as connection:
        deleted = await connection.execute(text(statement), values)
    return deleted.rowcount == _BATCH_SIZE
