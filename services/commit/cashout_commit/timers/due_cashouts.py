"""Finding the cashouts whose in-play delay is over, and measuring those that wait."""

from collections.abc import Callable

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_commit.batch.priority import Priority
from cashout_commit.batch.records import CommandBatch
from cashout_commit.batch.transaction import Committer
from cashout_pricing.terms import Terms
from cashout_store.database import Database, LockSpace, is_unlocked

# This leaves out cashouts that still wait for a market update, so that they cannot fill the batch.
# It is only a filter: `check_price_after_delay` decides, under the bet's lock.
# `begun` and `delayed` are the stored names of `start_positions` and `in_play_market_ids`.
_READY = """
    SELECT bet_id, now() - due_at AS waited FROM bets
    WHERE due_at <= now() AND bet_id NOT IN (SELECT bet_id FROM set_aside_bets) AND (
        due_at <= now() - CAST(:update_timeout AS interval)
        OR NOT EXISTS (
            SELECT FROM jsonb_object_keys(pending -> 'begun') AS leg (market_id)
            JOIN market_view AS market USING (market_id)
            WHERE market.status = 'open' AND NOT market.source_is_down
                AND market.missed_update IS NULL AND market.book IS DISTINCT FROM 'impossible'
                AND greatest(market.as_of, market.vouched_at) < bets.due_at
                AND (market.delay_seconds > 0 OR pending -> 'delayed' ? market_id)
        )
    )
    ORDER BY due_at
"""
# Skipping the bets that another replica has locked lets the replicas share the work. The OFFSET
# keeps PostgreSQL from trying the lock of a bet that is not ready.
_READY_AND_UNLOCKED = text(f"""
    SELECT bet_id, waited FROM ({_READY} OFFSET 0) AS ready
    WHERE {is_unlocked(LockSpace.BETS, "bet_id")} LIMIT :limit
""")
_PENDING = text("""
    SELECT count(*), greatest(extract(epoch FROM now() - min(due_at)), 0)
    FROM bets WHERE due_at IS NOT NULL
""")

_COUNT = Gauge("cashout_pending_cashouts", "Cashouts in their in-play delay")
_OVERDUE = Gauge("cashout_pending_overdue_seconds", "How far past its due time the oldest one is")


async def decide_due(database: Database, committer: Committer, terms: Terms, limit: int) -> bool:
    # After its delay, a cashout waits for its markets' updates for as long as a live price lasts.
    values = {"update_timeout": terms.max_live_price_age, "limit": limit}
    async with database.transaction() as connection:
        due = (await connection.execute(_READY_AND_UNLOCKED, values)).all()
    if due:
        is_overdue = due[0].waited > terms.max_queue
        priority = Priority.OVERDUE_CASHOUTS if is_overdue else Priority.DUE_CASHOUTS
        await committer.run(CommandBatch(), [row.bet_id for row in due], priority)
    return len(due) == limit


async def measure_pending(database: Database, on_pending: Callable[[], None]) -> None:
    async with database.transaction() as connection:
        count, overdue_seconds = (await connection.execute(_PENDING)).one()
    _COUNT.set(count)
    _OVERDUE.set(overdue_seconds)
    if count:
        on_pending()
