"""Finding the cashouts whose in-play delay is over, and measuring those that wait."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from prometheus_client import Gauge
from sqlalchemy import Row, text

from cashout_commit.batch.priority import Priority
from cashout_commit.batch.records import CommandBatch
from cashout_commit.batch.transaction import Committer
from cashout_pricing.terms import Terms
from cashout_store.database import SERVICE_SETTINGS, Database

# This leaves out cashouts that still wait for a market update.
# It is only a filter: `check_price_after_delay` decides, under the bet's lock.
# `begun` and `delayed` are the stored names of `start_positions` and `in_play_market_ids`.
_NOTE_READY = text("""
    WITH noted AS (
        INSERT INTO ready_timers (bet_id, bet_version, steps)
        SELECT bet_id, version, 0 FROM (
            SELECT bet_id, version FROM bets
            WHERE due_at <= now() AND NOT EXISTS (
                SELECT FROM ready_timers WHERE (bet_id, bet_version) = (bets.bet_id, bets.version)
            ) AND (
                due_at <= now() - CAST(:update_timeout AS interval)
                OR NOT EXISTS (
                    SELECT FROM jsonb_object_keys(pending -> 'begun') AS leg (market_id)
                    JOIN market_view AS market USING (market_id)
                    WHERE market.status = 'open' AND NOT market.source_is_down
                        AND market.missed_update IS NULL
                        AND market.book IS DISTINCT FROM 'impossible'
                        AND greatest(market.as_of, market.vouched_at) < bets.due_at
                        AND (market.delay_seconds > 0 OR pending -> 'delayed' ? market_id)
                )
            )
            ORDER BY due_at LIMIT 10000
        ) AS due
        ORDER BY bet_id
        ON CONFLICT DO NOTHING RETURNING 1
    )
    SELECT count(*), clock_timestamp() - statement_timestamp() FROM noted
""")
# If a crash loses these rows, they are only found again.
_SETTINGS = {**SERVICE_SETTINGS, "synchronous_commit": "off"}
_REST_FACTOR = 4
"""In a burst the search steps over many cashouts that it has noted, so it rests in proportion."""
_PENDING = text("""
    SELECT count(*), greatest(extract(epoch FROM now() - min(due_at)), 0)
    FROM bets WHERE due_at IS NOT NULL
""")

_COUNT = Gauge("cashout_pending_cashouts", "Cashouts in their in-play delay")
_OVERDUE = Gauge("cashout_pending_overdue_seconds", "How far past its due time the oldest one is")


async def find_due(database: Database, terms: Terms, on_found: Callable[[], None]) -> None:
    # After its delay, a cashout waits for its markets' updates for as long as a live price lasts.
    values = {"update_timeout": terms.max_live_price_age}
    async with database.transaction(_SETTINGS) as connection:
        count, took = (await connection.execute(_NOTE_READY, values)).one()
    if count:
        on_found()
    await asyncio.sleep(_REST_FACTOR * took.total_seconds())


async def decide_due(committer: Committer, terms: Terms, ready: Sequence[Row[Any]]) -> None:
    is_overdue = ready[0].waited > terms.max_queue
    priority = Priority.OVERDUE_CASHOUTS if is_overdue else Priority.DUE_CASHOUTS
    await committer.run(CommandBatch(), [row.bet_id for row in ready], priority)


async def measure_pending(database: Database, on_pending: Callable[[], None]) -> None:
    async with database.transaction() as connection:
        count, overdue_seconds = (await connection.execute(_PENDING)).one()
    _COUNT.set(count)
    _OVERDUE.set(overdue_seconds)
    if count:
        on_pending()
