"""Slow work beside the sending: measuring the queues, and forgetting what was delivered."""

from datetime import timedelta

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_store.database import Database

_ROWS_A_PASS = 5000

_MEASURE = text("""
    SELECT (SELECT count(*) FROM deliveries WHERE state = 'given_up'),
        (SELECT greatest(extract(epoch FROM now() - min(next_try_at)), 0) FROM deliveries)
""")
_MEASURE_TRANSFERS = text("""
    SELECT count(*) FILTER (WHERE state = 'refused'), count(difference),
        coalesce(extract(epoch FROM now() - min(created_at) FILTER (WHERE ended_at IS NULL)), 0)
    FROM transfers WHERE state <> 'confirmed' OR difference IS NOT NULL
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
_REFUSED = Gauge("cashout_transfers_refused", "Transfers that the wallet has refused")
_DIFFERENCES = Gauge("cashout_wallet_differences", "Transfers of which the wallet says otherwise")
_UNPAID = Gauge("cashout_transfer_age_seconds", "Age of the oldest transfer with no outcome")


async def measure(database: Database) -> None:
    async with database.transaction() as connection:
        given_up, overdue_seconds = (await connection.execute(_MEASURE)).one()
        refused, differences, age_seconds = (await connection.execute(_MEASURE_TRANSFERS)).one()
    _REFUSED.set(refused)
    _DIFFERENCES.set(differences)
    _UNPAID.set(age_seconds)
    _GIVEN_UP.set(given_up)
    _OVERDUE.set(overdue_seconds)


async def forget_delivered(database: Database, keep: timedelta) -> bool:
    async with database.transaction() as connection:
        forgotten = await connection.execute(_FORGET, {"limit": _ROWS_A_PASS, "keep": keep})
    return forgotten.rowcount == _ROWS_A_PASS
