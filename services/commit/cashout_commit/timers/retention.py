"""Deleting old attempts and refusals."""

from datetime import timedelta

from sqlalchemy import text

from cashout_commit.outbox.journal import REFUSALS_KEPT
from cashout_store.database import Database

_ROWS_PER_PASS = 5000

# Ids rise with time, so the oldest attempts are found without an index on the time.
_DELETE_OLD = text("""
    DELETE FROM attempts
    WHERE id = ANY(ARRAY(SELECT id FROM attempts ORDER BY id LIMIT :limit))
        AND attempted_at < now() - CAST(:retention AS interval)
""")
_DELETE_REFUSALS = text("""
    DELETE FROM refusals WHERE record_id = ANY(ARRAY(
        SELECT record_id FROM refusals WHERE refused_at < now() - CAST(:retention AS interval)
        ORDER BY refused_at LIMIT :limit
    ))
""")


async def delete_old_attempts(database: Database, retention: timedelta) -> bool:
    values = {"limit": _ROWS_PER_PASS, "retention": retention}
    async with database.transaction() as connection:
        deleted = await connection.execute(_DELETE_OLD, values)
        values["retention"] = max(retention, REFUSALS_KEPT)
        refusals = await connection.execute(_DELETE_REFUSALS, values)
    return _ROWS_PER_PASS in (deleted.rowcount, refusals.rowcount)
