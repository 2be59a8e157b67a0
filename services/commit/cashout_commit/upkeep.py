"""Slow work beside the money: measuring what is pending, and forgetting old attempts."""

from datetime import timedelta

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_store.database import Database

_ROWS_A_PASS = 5000

_PENDING = text("""
    SELECT count(*), greatest(extract(epoch FROM now() - min(due_at)), 0)
    FROM bets WHERE due_at IS NOT NULL
""")
# Ids rise with time, so the oldest attempts are found without an index of their own.
_FORGET = text("""
    DELETE FROM attempts
    WHERE id = ANY(ARRAY(SELECT id FROM attempts ORDER BY id LIMIT :limit))
        AND attempted_at < now() - CAST(:keep AS interval)
""")

_COUNT = Gauge("cashout_pending_cashouts", "Cashouts in their in-play delay")
_OVERDUE = Gauge("cashout_pending_overdue_seconds", "How far past its due time the oldest one is")


async def measure_pending(database: Database) -> None:
    async with database.transaction() as connection:
        count, overdue_seconds = (await connection.execute(_PENDING)).one()
    _COUNT.set(count)
    _OVERDUE.set(overdue_seconds)


async def forget_attempts(database: Database, keep: timedelta) -> bool:
    async with database.transaction() as connection:
        forgotten = await connection.execute(_FORGET, {"limit": _ROWS_A_PASS, "keep": keep})
    return forgotten.rowcount == _ROWS_A_PASS
