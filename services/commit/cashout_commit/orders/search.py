"""Finding the standing orders that a change may have met, and those that have expired."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

from sqlalchemy import Row, text

from cashout_commit.batch.priority import Priority
from cashout_commit.batch.transaction import Committer
from cashout_commit.orders.changes import EXPIRED_ORDERS, MAX_CHANGES, ChangeReader
from cashout_commit.rules.triggers import CERTAIN_PPB, BestTerms, max_threshold_ppb
from cashout_contracts.policies import Overround
from cashout_domain.markets import Market, MarketSnapshot
from cashout_pricing.doubt import cause_for_selection
from cashout_pricing.terms import Terms
from cashout_runtime.loops import Loop
from cashout_store import views
from cashout_store.bulk import columns_of
from cashout_store.database import Connection, Database

_POLL_SECONDS = 0.25
_PASS_SECONDS = 0.5
_MARKETS_PER_PASS = 200
_BEFORE_FIRST = (-1, 0)

# A skip scan over the markets that have triggers. Its cost does not grow with the orders on each.
_MARKETS_WITH_TRIGGERS = text("""
    WITH RECURSIVE watched (market_id) AS (
        SELECT min(market_id) FROM order_triggers WHERE market_id > :after
        UNION ALL
        SELECT (SELECT min(market_id) FROM order_triggers WHERE market_id > watched.market_id)
        FROM watched WHERE watched.market_id IS NOT NULL
    )
    SELECT market_id FROM watched WHERE market_id IS NOT NULL LIMIT :limit
""")
_BEST_TERMS = text("""
    SELECT (SELECT least(min(margin), :margin) FROM policy_view),
        EXISTS (SELECT FROM policy_view WHERE overround = 'keep')
""")
_TRIGGERED = text("""
    SELECT page.market_id, page.selection_id, found.chance_ppb, found.id, found.bet_id
    FROM unnest(
        CAST(:market_id AS text[]), CAST(:selection_id AS text[]), CAST(:max_ppb AS bigint[]),
        CAST(:after_ppb AS bigint[]), CAST(:after_id AS bigint[])
    ) AS page (market_id, selection_id, max_ppb, after_ppb, after_id), LATERAL (
        SELECT chance_ppb, id, bet_id FROM order_triggers
        WHERE market_id = page.market_id AND selection_id = page.selection_id
            AND chance_ppb <= page.max_ppb
            AND (chance_ppb, id) > (page.after_ppb, page.after_id)
        ORDER BY chance_ppb, id LIMIT :per_selection
    ) AS found
""")
_EXPIRED = text(f"{EXPIRED_ORDERS} LIMIT :limit")
_LEG_COUNTS = text("""
    SELECT bet_id, json_array_length(legs) * (1 + CAST(each_way AS integer))
    FROM bets WHERE bet_id = ANY(:bet_ids) AND live_orders <> '{}' ORDER BY 2
""")


class _Page(NamedTuple):
    market_id: str
    selection_id: str
    max_ppb: int
    after_ppb: int
    after_id: int


@dataclass
class _Scan:
    """Our progress through one selection's triggers."""

    max_ppb: int
    after: tuple[int, int] = _BEFORE_FIRST
    must_restart: bool = False
    """The price changed during the scan, so it must start again when it ends."""
    is_full: bool = False
    """The scan must reach every trigger, whatever the price does meanwhile."""


class OrderSearch:
    """When a market changes, scans its triggers and decides the bets that they name.

    Its queues are only in memory. A new process starts with a sweep: a scan of every market that
    has triggers.
    """

    def __init__(self, database: Database, committer: Committer, terms: Terms) -> None:
        self._database = database
        self._committer = committer
        self._terms = terms
        self._changes = ChangeReader(terms)
        self._market_ids: dict[str, None] = {}
        self._scans: dict[tuple[str, str], _Scan] = {}
        self._bet_ids: dict[str, None] = {}
        self._sweep_position: str | None = None
        """The last market that the current sweep has read, or None if no sweep is running."""
        self._swept_at = 0.0
        self._must_sweep = False
        self._has_expired = False
        self._decider = Loop("orders", self._decide_some, idle_seconds=5)
        self.loops = (
            Loop("order changes", self._read_changes, idle_seconds=_POLL_SECONDS),
            self._decider,
        )

    async def _read_changes(self) -> None:
        async with self._database.transaction() as connection:
            changes = await self._changes.read(connection)
            self._must_sweep |= changes.must_sweep
            self._has_expired |= changes.has_expired_orders
            self._market_ids |= dict.fromkeys(changes.market_ids)
            self._bet_ids |= dict.fromkeys(changes.bet_ids)
            if len(self._bet_ids) > MAX_CHANGES:
                self._bet_ids, self._must_sweep = {}, True
        if self._has_work():
            self._decider.wake()

    def _has_work(self) -> bool:
        queued = self._market_ids or self._scans or self._bet_ids
        return (
            bool(queued)
            or self._must_sweep
            or self._sweep_position is not None
            or self._has_expired
        )

    async def _decide_some(self) -> bool:
        if not self._has_work():
            return False
        try:
            async with self._database.transaction() as connection:
                await self._read_markets(connection)
                bet_ids = await self._next_bets(connection, self._committer.background_limit())
                leg_counts = (await connection.execute(_LEG_COUNTS, {"bet_ids": bet_ids})).all()
            await self._decide(leg_counts)
        except BaseException:
            self._must_sweep = True  # A sweep finds again what this pass had taken from the queues.
            raise
        return self._has_work()

    async def fill_ready(self, ready: Sequence[Row[Any]]) -> None:
        """Run the order timers whose bets' earlier commands have been decided."""
        bet_ids = [row.bet_id for row in ready[: self._committer.background_limit()]]
        async with self._database.transaction() as connection:
            found = await connection.execute(_LEG_COUNTS, {"bet_ids": bet_ids})
        # A bet whose orders have ended is decided too, which removes its timer.
        leg_counts = dict.fromkeys(bet_ids, 1) | dict(found.tuples().all())
        for batch in self._batches(leg_counts.items()):
            await self._committer.run_timers(batch, Priority.ORDERS)

    async def _decide(self, leg_counts: Iterable[tuple[str, int]]) -> None:
        """Bets with few legs go first. Any that do not fit this pass go back in the queue."""
        batches, ends_at = self._batches(leg_counts), time.monotonic() + _PASS_SECONDS
        while time.monotonic() < ends_at and (batch := next(batches, None)):
            await self._committer.run_timers(batch, Priority.ORDERS)
        if left := dict.fromkeys(chain.from_iterable(batches)):
            self._bet_ids = left | self._bet_ids

    def _batches(self, leg_counts: Iterable[tuple[str, int]]) -> Iterator[list[str]]:
        """Split the bets into batches by number of legs, so that no batch delays a tap for long."""
        batch: list[str] = []
        legs = 0
        for bet_id, count in leg_counts:
            if batch and legs + count > self._committer.background_limit():
                yield batch
                batch, legs = [], 0
            batch.append(bet_id)
            legs += count
        if batch:
            yield batch

    async def _read_markets(self, connection: Connection) -> None:
        changed = _take(self._market_ids, _MARKETS_PER_PASS)
        swept = await self._sweep(connection)
        if changed or swept:
            found = await connection.execute(_BEST_TERMS, {"margin": self._terms.margin})
            margin, any_keeps = found.one()
            best_terms = BestTerms(margin, Overround.KEEP if any_keeps else Overround.REMOVE)
            snapshot = await views.read_market_snapshot(connection, (), swept.union(changed))
            for market_id, market in snapshot.markets.items():
                if market_id in swept and (market.deductions or market.voids):
                    self._queue_full_scans(market)
                self._queue_scans(market, snapshot, best_terms)

    async def _sweep(self, connection: Connection) -> set[str]:
        """Return the next page of markets in the sweep, and start a sweep if one is due."""
        # It goes slowly while the queue is long, so that it delays no order that a price has met.
        if len(self._scans) >= _MARKETS_PER_PASS and time.monotonic() < self._swept_at + 1:
            return set()
        self._swept_at = time.monotonic()
        if self._sweep_position is None:
            if not self._must_sweep:
                return set()
            self._sweep_position, self._must_sweep = "", False
        values = {"after": self._sweep_position, "limit": _MARKETS_PER_PASS}
        market_ids = (await connection.scalars(_MARKETS_WITH_TRIGGERS, values)).all()
        self._sweep_position = market_ids[-1] if len(market_ids) == _MARKETS_PER_PASS else None
        return set(market_ids)

    def _queue_full_scans(self, market: Market) -> None:
        """Scan every trigger, since a deduction or a void changes what any bet is worth."""
        for selection_id in market.selections:
            self._scans[market.market_id, selection_id] = _Scan(CERTAIN_PPB, is_full=True)

    def _queue_scans(self, market: Market, snapshot: MarketSnapshot, terms: BestTerms) -> None:
        for selection_id, selection in market.selections.items():
            key = market.market_id, selection_id
            if (scan := self._scans.get(key)) and scan.is_full:
                scan.must_restart = scan.after != _BEFORE_FIRST
            elif cause_for_selection(market, selection_id, snapshot, self._terms):
                self._scans.pop(key, None)
            elif scan:
                scan.max_ppb = max_threshold_ppb(selection, market.book, terms)
                scan.must_restart = scan.after != _BEFORE_FIRST
            else:
                self._scans[key] = _Scan(max_threshold_ppb(selection, market.book, terms))

    async def _next_bets(self, connection: Connection, limit: int) -> list[str]:
        """Take up to `limit` bets of each kind: changed, with expired orders, and triggered."""
        bet_ids = _take(self._bet_ids, limit)
        if self._has_expired:
            expired = (await connection.scalars(_EXPIRED, {"limit": limit})).all()
            self._has_expired = len(expired) == limit
            bet_ids += expired
        return bet_ids + await self._next_triggered(connection, limit)

    async def _next_triggered(self, connection: Connection, limit: int) -> list[str]:
        """Share `limit` among the first scans in the queue, so a busy selection delays no other."""
        scans = dict(islice(self._scans.items(), limit))
        if not scans:
            return []
        per_selection = limit // len(scans)
        pages = [_Page(*key, scan.max_ppb, *scan.after) for key, scan in scans.items()]
        rows = (
            await connection.execute(
                _TRIGGERED, columns_of(_Page, pages) | {"per_selection": per_selection}
            )
        ).all()
        found: dict[tuple[str, str], list[tuple[int, int]]] = {key: [] for key in scans}
        for market_id, selection_id, chance_ppb, trigger_id, _ in rows:
            found[market_id, selection_id].append((chance_ppb, trigger_id))
        for key, scan in scans.items():
            del self._scans[key]
            if len(found[key]) == per_selection:
                self._scans[key] = replace(scan, after=max(found[key]))
            elif scan.must_restart:
                self._scans[key] = _Scan(scan.max_ppb)
        return [row[-1] for row in rows]


def _take(queue: dict[str, None], limit: int) -> list[str]:
    taken = list(islice(queue, limit))
    for id_ in taken:
        del queue[id_]
    return taken
