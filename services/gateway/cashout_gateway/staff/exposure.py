"""Counts and prices every live bet, to show traders their exposure.

A count reads all bets, a page at a time and with pauses. It starts only when someone asks, and the
last result is kept.
"""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

from sqlalchemy import bindparam, func, select, text

from cashout_contracts.controls import Scope
from cashout_domain.bets import Bet
from cashout_domain.markets import MarketSnapshot, Names, Result
from cashout_gateway.common.bet_queries import json_array
from cashout_gateway.common.pools import SharedDatabase
from cashout_gateway.common.snapshots import indicative
from cashout_pricing.legs import leg_state
from cashout_pricing.scopes import control_scopes
from cashout_pricing.terms import Terms
from cashout_runtime.logs import describe, log
from cashout_runtime.loops import Loop
from cashout_store import views
from cashout_store.database import Connection
from cashout_store.schema.commit import bet_view
from cashout_store.states import BET_IS_LIVE

_WAIT_SECONDS = 0.5
_WORK_SECONDS = 0.005
_PAUSE_PER_SECOND_OF_WORK = 3
_LIVE_BETS_PER_PAGE = 200
_BETS_PER_PAGE = 5000

_bet = bet_view.alias("bet")
_ids = select(_bet.c.bet_id).where(_bet.c.bet_id > bindparam("after")).order_by(_bet.c.bet_id)
_PAGE_END = select(func.max(_ids.limit(_BETS_PER_PAGE).subquery().c.bet_id))
_live = (
    _ids.with_only_columns(_bet)
    .where(_bet.c.bet_id <= bindparam("end"), text(BET_IS_LIVE))
    .limit(_LIVE_BETS_PER_PAGE)
    .subquery("live")
)
_LIVE_BETS = json_array(_live, _live.c.bet_id)


async def count_live_bets(connection: Connection, scope: Scope, id_: str) -> int:
    """Count the live bets with this account id or bet id. Both have an index, so this is quick."""
    column = _bet.c.account_id if scope is Scope.ACCOUNT else _bet.c.bet_id
    return (
        await connection.scalar(select(func.count()).where(column == id_, text(BET_IS_LIVE))) or 0
    )


@dataclass(slots=True)
class MarketTotal:
    market_id: str
    market_name: str | None
    event_name: str | None
    currency: str
    bets: int = 0
    open_stake: Decimal = Decimal(0)
    cashout_value: Decimal = Decimal(0)
    unpriced_bets: int = 0


@dataclass
class Count:
    started_at: datetime
    markets: dict[tuple[str, str], MarketTotal] = field(default_factory=dict)
    """The totals by market id and currency. They are sorted for display when the count ends."""
    covered: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many bets each control would cover, by scope and id, except for accounts and bets."""

    def add(self, bet: Bet, snapshot: MarketSnapshot, terms: Terms) -> None:
        controls = control_scopes(bet, snapshot)
        self.covered.update({c for c in controls if c[0] not in (Scope.ACCOUNT, Scope.BET)})
        value = indicative(bet, snapshot, terms, for_staff=True).amount
        legs = (
            leg for leg in bet.priced_legs if not isinstance(leg_state(bet, leg, snapshot), Result)
        )
        for market_id in {leg.market_id for leg in legs}:
            if (total := self.markets.get((market_id, bet.currency))) is None:
                market = snapshot.markets.get(market_id)
                names = (market and market.names) or Names()
                total = MarketTotal(market_id, names.market, names.event, bet.currency)
                self.markets[market_id, bet.currency] = total
            total.bets += 1
            total.open_stake += bet.money(bet.remaining_minor)
            total.cashout_value += value or bet.money(0)
            total.unpriced_bets += value is None


class Exposure:
    def __init__(self, database: SharedDatabase, terms: Terms) -> None:
        self.loop = Loop("exposure", self._run_pass, idle_seconds=10)
        self._database = database
        self._terms = terms
        self._last: Count | None = None
        self._running: Count | None = None
        self._after = ""
        self._ended = asyncio.Event()

    async def read(self) -> Count | None:
        """Start a count. Return it if it ends quickly, and otherwise return the previous one."""
        if self._running is None:
            self._running, self._after = Count(datetime.now(UTC)), ""
            self._ended.clear()
            self.loop.wake()
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                await self._ended.wait()
        return self._last

    async def _run_pass(self) -> bool:
        """Count one page. A failure drops the count, and does not make the replica unready."""
        try:
            return self._running is not None and await self._count_page(self._running)
        except Exception as error:
            log.warning("exposure not counted", error=describe(error))
            self._running = None
            return False

    async def _count_page(self, count: Count) -> bool:
        working_since = time.monotonic()
        async with self._database.transaction(self) as connection:
            end = await connection.scalar(_PAGE_END, {"after": self._after})
            page = await connection.execute(_LIVE_BETS, {"after": self._after, "end": end})
            bets = views.BETS.validate_json(page.scalar_one())
            snapshot = await views.read_market_snapshot(connection, bets)
        if end is None:
            self._finish(count)
            return False
        for bet in bets:
            count.add(bet, snapshot, self._terms)
            working_since = await _pause_if_due(working_since)
        await _pause_if_due(working_since)
        self._after = bets[-1].bet_id if len(bets) == _LIVE_BETS_PER_PAGE else end
        return True

    def _finish(self, count: Count) -> None:
        by_size = sorted(count.markets.values(), key=lambda m: (m.currency, -m.open_stake))
        count.markets = {(total.market_id, total.currency): total for total in by_size}
        self._last, self._running = count, None
        self._ended.set()


async def _pause_if_due(working_since: float) -> float:
    """Pause after a few milliseconds of work, so that customers' requests get most of the time.

    Return the time from which to measure the next stretch of work.
    """
    worked_seconds = time.monotonic() - working_since
    if worked_seconds < _WORK_SECONDS:
        return working_since
    await asyncio.sleep(min(worked_seconds * _PAUSE_PER_SECOND_OF_WORK, 0.25))
    return time.monotonic()
