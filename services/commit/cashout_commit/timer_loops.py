"""Loops that find due cashouts, and run each timer once its bet's earlier commands are decided."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, text

from cashout_commit.batch.load import EARLIER_COMMANDS_DECIDED
from cashout_commit.batch.priority import LEGS_TO_FILL, Priority, up_to_legs
from cashout_commit.batch.transaction import Committer
from cashout_pricing.terms import Terms
from cashout_runtime.loops import Loop
from cashout_store.database import SERVICE_SETTINGS, Database, LockSpace, is_unlocked
from cashout_store.queue_head import QueueHead

_SAMPLE_SECONDS = 0.03
_RECENT = timedelta(seconds=2)
"""Poll fast only while a timer is younger than this. An older one is waiting for a backlog."""

_NOT_SET_ASIDE = "bet_id NOT IN (SELECT bet_id FROM set_aside_bets)"

# This leaves out cashouts that still wait for a market update.
# It is only a filter: `check_price_after_delay` decides, under the bet's lock.
# `begun` and `delayed` are the stored names of `start_positions` and `in_play_market_ids`.
_ADD_DUE_TIMERS = text(f"""
    WITH noted AS (
        INSERT INTO ready_timers (bet_id, bet_version, steps)
        SELECT bet_id, version, 0 FROM (
            SELECT bet_id, version FROM bets
            WHERE due_at BETWEEN :head AND now() AND NOT EXISTS (
                SELECT FROM ready_timers WHERE (bet_id, bet_version) = (bets.bet_id, bets.version)
                OFFSET 0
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
    SELECT count(*), clock_timestamp() - statement_timestamp(), now(), (
        SELECT due_at FROM bets WHERE due_at >= :head AND {_NOT_SET_ASIDE} ORDER BY due_at LIMIT 1
    ) FROM noted
""")
# Losing these rows in a crash is harmless, because the next pass adds them again.
_SETTINGS = {**SERVICE_SETTINGS, "synchronous_commit": "off"}
_PAUSE_FACTOR = 4
"""In a burst, finding is slow, and then pauses for this many times as long as it took."""

_TIMERS = f"""
    ready_timers AS timer WHERE (steps > 0) = :for_orders AND ready_at >= :head AND {_NOT_SET_ASIDE}
"""
# Skip the bets that another replica has locked, so that replicas share the work. `OFFSET 0` makes
# PostgreSQL filter first, so it tries the lock only for timers that may pay.
_PAYABLE_TIMERS = text(f"""
    SELECT bet_id, waited, coalesce((
        SELECT leg_count FROM order_triggers WHERE :for_orders AND bet_id = ready.bet_id
        ORDER BY market_id LIMIT 1
    ), 1) AS leg_count FROM (
        SELECT bet_id, now() - ready_at AS waited FROM {_TIMERS} AND {EARLIER_COMMANDS_DECIDED}
        ORDER BY ready_at OFFSET 0
    ) AS ready
    WHERE {is_unlocked(LockSpace.BETS, "bet_id")} LIMIT :limit
""")
_OLDEST_AND_NEWEST = text(f"""
    SELECT now(), (SELECT ready_at FROM {_TIMERS} ORDER BY ready_at LIMIT 1),
        (SELECT ready_at FROM {_TIMERS} ORDER BY ready_at DESC LIMIT 1)
""")


class DueFinder:
    """Adds a timer for each cashout whose delay has ended."""

    def __init__(self, database: Database, terms: Terms, on_found: Callable[[], None]) -> None:
        self._database = database
        # A due cashout waits at most this long for its markets to be updated.
        self._update_timeout = terms.max_live_price_age
        self._on_found = on_found
        self._head = QueueHead()

    async def find(self) -> None:
        async with self._database.transaction(_SETTINGS) as connection:
            values = {"update_timeout": self._update_timeout, "head": self._head.start(connection)}
            count, took, now, oldest = (await connection.execute(_ADD_DUE_TIMERS, values)).one()
            self._head.found(oldest, now)
        if count:
            self._on_found()
        await asyncio.sleep(_PAUSE_FACTOR * took.total_seconds())


async def decide_due(committer: Committer, terms: Terms, ready: Sequence[Row[Any]]) -> None:
    is_overdue = ready[0].waited > terms.max_queue
    priority = Priority.OVERDUE_CASHOUTS if is_overdue else Priority.DUE_CASHOUTS
    await committer.run_timers([row.bet_id for row in ready], priority)


async def fill_ready(committer: Committer, ready: Sequence[Row[Any]]) -> None:
    batch = up_to_legs(ready, committer.background_limit(LEGS_TO_FILL))
    await committer.run_timers(batch, Priority.ORDERS)


class TimerRunner:
    """Passes the timers that may pay to `decide`, oldest first.

    Each is a row of `bet_id`, `waited` and `leg_count`. One instance handles due cashouts, and
    another handles orders. `sample_commands` makes the consumer record its progress at once, so
    that a new timer is released sooner.
    """

    def __init__(
        self,
        database: Database,
        decide: Callable[[Sequence[Row[Any]]], Awaitable[None]],
        sample_commands: Callable[[], None],
        limit: Callable[[], int],
        *,
        for_orders: bool,
    ) -> None:
        self._database = database
        self._decide = decide
        self._sample_commands = sample_commands
        self._limit = limit
        self._for_orders = for_orders
        self._head = QueueHead()
        self._is_behind = False
        name = "ready orders" if for_orders else "ready cashouts"
        self.loop = Loop(name, self.run_some, idle_seconds=0.25, quiet_seconds=2)

    def is_behind(self) -> bool:
        """Whether the last pass found a whole batch of timers that may pay."""
        return self._is_behind

    async def run_some(self) -> bool:
        async with self._database.transaction() as connection:
            values = {"for_orders": self._for_orders, "head": self._head.start(connection)}
            now, oldest, newest = (await connection.execute(_OLDEST_AND_NEWEST, values)).one()
            self._head.found(oldest, now)
            values |= {"head": oldest, "limit": self._limit()}
            ready = (await connection.execute(_PAYABLE_TIMERS, values)).all() if oldest else []
        self._is_behind = len(ready) == values["limit"]
        if oldest is None:
            return False
        self.loop.expect_work()
        is_recent: bool = now - newest < _RECENT
        if is_recent:
            self._sample_commands()
        if ready:
            await self._decide(ready)
        elif is_recent:
            await asyncio.sleep(_SAMPLE_SECONDS)
        return bool(ready) or is_recent
