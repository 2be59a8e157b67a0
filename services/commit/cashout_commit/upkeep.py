"""Commit's background upkeep: retrying bets that are set aside, metrics and retention."""

from collections.abc import Callable
from datetime import timedelta

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_commit.batch.transaction import Committer
from cashout_recovery.lost import REFUSALS_KEPT
from cashout_store.database import Database

_ROWS_PER_PASS = 5000
_RETRY_SECONDS = 10
_BETS_PER_PASS = 20

_TO_RETRY = text("""
    SELECT bet_id FROM set_aside_bets WHERE tried_at < now() - make_interval(secs => :seconds)
    ORDER BY tried_at LIMIT :limit
""")
# An open transaction that has written also shows in this statement's own snapshot, whichever
# database it is in. Autovacuum has no user, and holds nothing back. A standby has no database.
_MEASURE = text("""
    SELECT (SELECT count(*) FROM set_aside_bets), parked.*, pending.*, (
        SELECT max(age(backend_xmin)) FROM pg_stat_activity
        WHERE usesysid IS NOT NULL AND (datname = current_database()) IS NOT FALSE
    )
    FROM (
        SELECT count(*), coalesce(extract(epoch FROM now() - min(created_at)), 0)
        FROM operations WHERE status = 'pending' AND parked IS NOT NULL
    ) AS parked, (
        SELECT count(*), greatest(extract(epoch FROM now() - min(due_at)), 0)
        FROM bets WHERE due_at IS NOT NULL AND bet_id NOT IN (SELECT bet_id FROM set_aside_bets)
    ) AS pending
""")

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

_PENDING_COUNT = Gauge("cashout_pending_cashouts", "Cashouts in their in-play delay")
_OVERDUE = Gauge("cashout_pending_overdue_seconds", "How far past its due time the oldest one is")
_SET_ASIDE = Gauge("cashout_bets_set_aside", "Bets that commit could not decide")
_PARKED = Gauge("cashout_parked_commands", "Settlements and amendments that wait for their bet")
_PARKED_AGE = Gauge("cashout_parked_age_seconds", "How long the oldest of those has waited")
_SNAPSHOT_AGE = Gauge(
    "cashout_oldest_snapshot_age", "Transactions since the database's oldest open snapshot"
)


async def measure(
    database: Database, on_set_aside: Callable[[], None], on_pending: Callable[[], None]
) -> None:
    async with database.transaction() as connection:
        row = (await connection.execute(_MEASURE)).one()
    set_aside, parked, parked_seconds, pending, overdue_seconds, snapshot_age = row
    _SET_ASIDE.set(set_aside)
    _PARKED.set(parked)
    _PARKED_AGE.set(parked_seconds)
    _PENDING_COUNT.set(pending)
    _OVERDUE.set(overdue_seconds)
    _SNAPSHOT_AGE.set(snapshot_age)
    if set_aside:
        on_set_aside()
    if pending:
        on_pending()


async def retry_set_aside(database: Database, committer: Committer) -> None:
    values = {"seconds": _RETRY_SECONDS, "limit": _BETS_PER_PASS}
    async with database.transaction() as connection:
        bet_ids = (await connection.scalars(_TO_RETRY, values)).all()
    for bet_id in bet_ids:
        await committer.retry_set_aside(bet_id)


async def delete_old_attempts(database: Database, retention: timedelta) -> bool:
    values = {"limit": _ROWS_PER_PASS, "retention": retention}
    async with database.transaction() as connection:
        deleted = await connection.execute(_DELETE_OLD, values)
        values["retention"] = max(retention, REFUSALS_KEPT)
        refusals = await connection.execute(_DELETE_REFUSALS, values)
    return _ROWS_PER_PASS in (deleted.rowcount, refusals.rowcount)
