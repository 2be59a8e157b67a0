"""Finds the live bets that are decided, so that a forgotten settlement raises an alert.

An index of live bets would slow every settlement. So a sweep reads the whole table instead, a few
pages at a time and in the order in which they are on disk, and rests for most of the time.
"""

import asyncio
import heapq
import time
from collections.abc import Sequence
from datetime import datetime

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_domain.bets import Bet
from cashout_domain.markets import MarketSnapshot, Result
from cashout_pricing.legs import leg_state
from cashout_pricing.price import is_decided
from cashout_runtime.logs import describe, log
from cashout_store import views
from cashout_store.database import Database
from cashout_store.schema.commit import BET_MARKET_IDS
from cashout_store.states import BET_IS_LIVE

_PAGES_PER_PASS = 100
_BETS_PER_PASS = 50
_PAUSE_PER_SECOND_OF_WORK = 30
_MAX_PAUSE_SECONDS = 2
_OLDEST_KEPT = 100
_OLDEST_LOGGED = 10
_LOG_AFTER_SECONDS = 3600

# A bet can be decided only if it or one of its markets has a result, and every result has "won".
# A bet builder may be lost through a part.
_CANDIDATES = text(f"""
    SELECT pg_relation_size('bets') / CAST(current_setting('block_size') AS bigint), ARRAY(
        SELECT bet_id FROM bets AS bet
        WHERE ctid >= CAST(format('(%s,0)', CAST(:start AS bigint)) AS tid)
            AND ctid < CAST(format('(%s,0)', CAST(:end AS bigint)) AS tid)
            AND {BET_IS_LIVE} AND (CAST(legs AS text) LIKE '%"won"%' OR EXISTS (
                SELECT FROM jsonb_array_elements_text({BET_MARKET_IDS}) AS leg (market_id)
                JOIN market_view USING (market_id)
                WHERE voids IS NOT NULL OR depends_on IS NOT NULL
                    OR CAST(selections AS text) LIKE '%"won"%'
            ))
    )
""")
_CHANGED_AT = text("""
    SELECT bet_id, occurred_at FROM bets JOIN bet_events USING (bet_id, version)
    WHERE bet_id = ANY(:ids)
""")

_COUNT = Gauge("cashout_unsettled_bets", "Live bets that are decided, and wait for a settlement")
_AGE = Gauge("cashout_unsettled_age_seconds", "How long the oldest of those has waited")


class UnsettledSweep:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._next_page: int | None = 0
        self._candidates: list[str] = []
        self._count = 0
        self._oldest: list[tuple[datetime, str]] = []
        self._decided_at: dict[str, datetime] = {}
        """The last sweep's oldest bets. A feed that repeats a result does not make them younger."""

    async def step(self) -> bool:
        """Return whether the sweep goes on."""
        started_at = time.monotonic()
        if self._candidates:
            ids, self._candidates = (
                self._candidates[:_BETS_PER_PASS],
                self._candidates[_BETS_PER_PASS:],
            )
            try:
                await self._count_decided(ids)
            except (ValueError, ArithmeticError) as error:  # A bad bet must not stop the sweep.
                log.warning("bets not checked for a settlement", error=describe(error))
        elif self._next_page is not None:
            await self._find_candidates(self._next_page)
        else:
            self._finish()
            return False
        worked_seconds = time.monotonic() - started_at
        await asyncio.sleep(min(worked_seconds * _PAUSE_PER_SECOND_OF_WORK, _MAX_PAUSE_SECONDS))
        return True

    async def _find_candidates(self, start: int) -> None:
        end = start + _PAGES_PER_PASS
        async with self._database.transaction() as connection:
            found = await connection.execute(_CANDIDATES, {"start": start, "end": end})
        pages, self._candidates = found.one()
        self._next_page = end if end < pages else None

    async def _count_decided(self, ids: Sequence[str]) -> None:
        async with self._database.transaction() as connection:
            bets = (await views.read_bets(connection, ids)).values()
            snapshot = await views.read_market_snapshot(connection, bets)
            rows = await connection.execute(_CHANGED_AT, {"ids": ids})
        changed_at = {row.bet_id: row.occurred_at for row in rows}
        for bet in bets:
            if is_decided(bet, snapshot):
                at = max([changed_at.get(bet.bet_id, snapshot.now), *_result_times(bet, snapshot)])
                self._oldest.append((min(at, self._decided_at.get(bet.bet_id, at)), bet.bet_id))
                self._count += 1
        self._oldest = heapq.nsmallest(_OLDEST_KEPT, self._oldest)

    def _finish(self) -> None:
        waited_seconds = max(time.time() - self._oldest[0][0].timestamp(), 0) if self._oldest else 0
        _COUNT.set(self._count)
        _AGE.set(waited_seconds)
        self._decided_at = {bet_id: at for at, bet_id in self._oldest}
        if waited_seconds > _LOG_AFTER_SECONDS:
            oldest = list(self._decided_at)[:_OLDEST_LOGGED]
            log.warning("bets wait for a settlement", bets=self._count, oldest=oldest)
        self._next_page, self._count, self._oldest = 0, 0, []


def _result_times(bet: Bet, snapshot: MarketSnapshot) -> list[datetime]:
    """The last update of each market that has decided a leg. The result came no later."""
    legs = (leg for leg in bet.priced_legs if not leg.result)
    decided = (leg for leg in legs if isinstance(leg_state(bet, leg, snapshot), Result))
    return [snapshot.markets[leg.market_id].as_of for leg in decided]
