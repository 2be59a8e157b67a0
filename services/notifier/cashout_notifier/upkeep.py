"""Slow work beside the sending: measuring the queue, and forgetting what was delivered."""

from datetime import timedelta

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_store.database import Database

_ROWS_A_PASS = 5000

_MEASURE = text("""
    SELECT (SELECT count(*) FROM deliveries WHERE state = 'given_up'),
        (SELECT greatest(extract(epoch FROM now() - min(next_try_at)), 0) FROM deliveries)
""")
# One that was given up stays until someone has redriven it.
_FORGET = text("""
    DELETE FROM deliveries WHERE event_id = ANY(ARRAY(
        SELECT event_id FROM deliveries
        WHERE state = 'delivered' AND created_at < now() - CAST(:keep AS interval)
        LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
""")

_GIVEN_UP = Gauge("cashout_webhooks_given_up", "Webhooks that have run out of tries")
_OVERDUE = Gauge("cashout_webhook_overdue_seconds", "How long the most overdue try has waited")


async def measure(database: Database) -> None:
    async with database.transaction() as connection:
        given_up, overdue_seconds = (await connection.execute(_MEASURE)).one()
    _GIVEN_UP.set(given_up)
    _OVERDUE.set(overdue_seconds)


async def forget_delivered(database: Database, keep: timedelta) -> bool:
    async with database.transaction() as connection:
        forgotten = await connection.execute(_FORGET, {"limit": _ROWS_A_PASS, "keep": keep})
    return forgotten.rowcount == _ROWS_A_PASS
