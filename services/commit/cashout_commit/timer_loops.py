"""Loops that find due cashouts, and that run a timer once its bet's earlier commands are in."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, text

from cashout_commit.batch.load import MAY_PAY
from cashout_commit.batch.priority import Priority
from cashout_commit.batch.transaction import Committer
from cashout_pricing.terms import Terms
from cashout_runtime.loops import Loop
from cashout_store.database import SERVICE_SETTINGS, Database, LockSpace, is_unlocked

_SAMPLE_SECONDS = 0.03
_RECENT = timedelta(seconds=2)
"""An older timer is waiting for a backlog or a stall, so checking more often would not help."""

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
"""`find_due` is slow in a burst, so it then pauses for this many times as long as it took."""

# Skipping the bets that another replica has locked lets the replicas share the work. The OFFSET
# keeps PostgreSQL from trying the lock of a bet that may not pay.
_NEXT = text(f"""
    SELECT bet_id, waited FROM (
        SELECT bet_id, now() - ready_at AS waited FROM ready_timers AS timer
        WHERE (steps > 0) = :of_orders AND {MAY_PAY}
            AND bet_id NOT IN (SELECT bet_id FROM set_aside_bets)
        ORDER BY ready_at OFFSET 0
    ) AS ready
    WHERE {is_unlocked(LockSpace.BETS, "bet_id")} LIMIT :limit
""")
_NEWEST_AGE = text("SELECT now() - max(ready_at) FROM ready_timers WHERE (steps > 0) = :of_orders")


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
    await committer.run_timers([row.bet_id for row in ready], priority)


class ReadyTimers:
    """Passes the timers that may pay to `decide`, as rows of `bet_id` and `waited`, oldest first.

    One instance runs the due cashouts, and another the orders. `sample_commands` makes the consumer
    check now how far it has got, so that a new timer need not wait for its next regular check.
    """

    def __init__(
        self,
        database: Database,
        decide: Callable[[Sequence[Row[Any]]], Awaitable[None]],
        sample_commands: Callable[[], None],
        limit: int,
        *,
        of_orders: bool,
    ) -> None:
        self._database = database
        self._decide = decide
        self._sample_commands = sample_commands
        self._values = {"of_orders": of_orders, "limit": limit}
        name = "ready orders" if of_orders else "ready cashouts"
        self.loop = Loop(name, self._run_some, idle_seconds=0.25, rest_seconds=2)

    async def _run_some(self) -> bool:
        async with self._database.transaction() as connection:
            if (newest_age := await connection.scalar(_NEWEST_AGE, self._values)) is None:
                return False
            ready = (await connection.execute(_NEXT, self._values)).all()
        self.loop.expect_work()
        if newest_age < _RECENT:
            self._sample_commands()
        if ready:
            await self._decide(ready)
        elif newest_age < _RECENT:
            await asyncio.sleep(_SAMPLE_SECONDS)
        return bool(ready) or newest_age < _RECENT
