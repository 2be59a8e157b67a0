"""Loops that find due cashouts, and run each timer once its bet's earlier commands are decided."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, text

from cashout_commit.batch.load import EARLIER_COMMANDS_DECIDED
from cashout_commit.batch.priority import Priority
from cashout_commit.batch.transaction import Committer
from cashout_pricing.terms import Terms
from cashout_runtime.loops import Loop
from cashout_store.database import SERVICE_SETTINGS, Database, LockSpace, is_unlocked

_SAMPLE_SECONDS = 0.03
_RECENT = timedelta(seconds=2)
"""Poll fast only while a timer is younger than this. An older one is waiting for a backlog."""

# This leaves out cashouts that still wait for a market update.
# It is only a filter: `check_price_after_delay` decides, under the bet's lock.
# `begun` and `delayed` are the stored names of `start_positions` and `in_play_market_ids`.
_ADD_DUE_TIMERS = text("""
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
# Losing these rows in a crash is harmless, because the next pass adds them again.
_SETTINGS = {**SERVICE_SETTINGS, "synchronous_commit": "off"}
_PAUSE_FACTOR = 4
"""`find_due` is slow in a burst, so it then pauses for this many times as long as it took."""

# Skip the bets that another replica has locked, so that replicas share the work. `OFFSET 0` makes
# PostgreSQL filter first, so it tries the lock only for timers that may pay.
_PAYABLE_TIMERS = text(f"""
    SELECT bet_id, waited FROM (
        SELECT bet_id, now() - ready_at AS waited FROM ready_timers AS timer
        WHERE (steps > 0) = :for_orders AND {EARLIER_COMMANDS_DECIDED}
            AND bet_id NOT IN (SELECT bet_id FROM set_aside_bets)
        ORDER BY ready_at OFFSET 0
    ) AS ready
    WHERE {is_unlocked(LockSpace.BETS, "bet_id")} LIMIT :limit
""")
_NEWEST_AGE = text("SELECT now() - max(ready_at) FROM ready_timers WHERE (steps > 0) = :for_orders")


async def find_due(database: Database, terms: Terms, on_found: Callable[[], None]) -> None:
    # A due cashout waits at most this long for its markets to be updated.
    values = {"update_timeout": terms.max_live_price_age}
    async with database.transaction(_SETTINGS) as connection:
        count, took = (await connection.execute(_ADD_DUE_TIMERS, values)).one()
    if count:
        on_found()
    await asyncio.sleep(_PAUSE_FACTOR * took.total_seconds())


async def decide_due(committer: Committer, terms: Terms, ready: Sequence[Row[Any]]) -> None:
    is_overdue = ready[0].waited > terms.max_queue
    priority = Priority.OVERDUE_CASHOUTS if is_overdue else Priority.DUE_CASHOUTS
    await committer.run_timers([row.bet_id for row in ready], priority)


class TimerRunner:
    """Passes the timers that may pay to `decide`, as rows of `bet_id` and `waited`, oldest first.

    One instance handles due cashouts, and another handles orders. `sample_commands` makes the
    consumer record its progress at once, so that a new timer is released sooner.
    """

    def __init__(
        self,
        database: Database,
        decide: Callable[[Sequence[Row[Any]]], Awaitable[None]],
        sample_commands: Callable[[], None],
        limit: int,
        *,
        for_orders: bool,
    ) -> None:
        self._database = database
        self._decide = decide
        self._sample_commands = sample_commands
        self._values = {"for_orders": for_orders, "limit": limit}
        name = "ready orders" if for_orders else "ready cashouts"
        self.loop = Loop(name, self._run_some, idle_seconds=0.25, quiet_seconds=2)

    async def _run_some(self) -> bool:
        async with self._database.transaction() as connection:
            if (newest_age := await connection.scalar(_NEWEST_AGE, self._values)) is None:
                return False
            ready = (await connection.execute(_PAYABLE_TIMERS, self._values)).all()
        self.loop.expect_work()
        if newest_age < _RECENT:
            self._sample_commands()
        if ready:
            await self._decide(ready)
        elif newest_age < _RECENT:
            await asyncio.sleep(_SAMPLE_SECONDS)
        return bool(ready) or newest_age < _RECENT
