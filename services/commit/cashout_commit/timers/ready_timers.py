"""Running the timers that have waited for their bets' earlier commands."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, text

from cashout_commit.batch.ready import MAY_PAY
from cashout_runtime.loops import Loop
from cashout_store.database import Database, LockSpace, is_unlocked

_SAMPLE_SECONDS = 0.03
_RECENT = timedelta(seconds=2)
"""An older timer waits for a backlog or a stall, and more samples would not help it."""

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


class ReadyTimers:
    """Of due cashouts, or of orders. `decide` gets rows of `bet_id` and `waited`, oldest first."""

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
