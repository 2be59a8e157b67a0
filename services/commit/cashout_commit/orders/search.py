"""Finding the standing orders that a change may have met, and those that have expired."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from sqlalchemy import text

from cashout_commit.batch.priority import (
    LEGS_TO_CHECK,
    LEGS_TO_FILL,
    Priority,
    up_to_legs,
    wait_while,
)
from cashout_commit.batch.transaction import Committer
from cashout_commit.orders.canceled import CanceledSweep, maybe_canceled
from cashout_commit.orders.ceilings import MARKETS_PER_READ, Ceilings
from cashout_commit.orders.changes import MAX_CHANGES, TRIGGER_COLUMNS, ChangeReader
from cashout_commit.orders.queue import BetQueue
from cashout_commit.rules.triggers import CERTAIN_PPB, Trigger
from cashout_domain.markets import Market, MarketSnapshot
from cashout_pricing.doubt import cause_for_selection
from cashout_pricing.terms import Terms
from cashout_runtime.loops import Loop
from cashout_store.bulk import columns_of
from cashout_store.database import Connection, Database

_POLL_SECONDS = 0.25
_MAX_WAIT_FOR_FILLS_SECONDS = 1
_TRIGGERS_PER_PASS = 2000
_MAX_QUEUED_BETS = 120_000
_BURST_BETS = 1000
"""With more bets waiting, they are checked in batches as large as those that fill them."""
_LAST_ID = 2**63 - 1
_TOP = (CERTAIN_PPB, _LAST_ID)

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
# The thresholds nearest to the price come first, since its last move most likely met those. The
# stop-losses that one price decides have the negative keys.
_ON_SELECTION = f"""
    SELECT {TRIGGER_COLUMNS}, search_key, id FROM order_triggers
    WHERE market_id = market AND selection_id = selection
"""
_NEAREST = "ORDER BY search_key DESC, id DESC LIMIT :per_selection"
_TRIGGERED = text(f"""
    SELECT found.* FROM unnest(
        CAST(:market AS text[]), CAST(:selection AS text[]),
        CAST(:before_key AS bigint[]), CAST(:before_id AS bigint[]),
        CAST(:negative_key AS bigint[]), CAST(:negative_id AS bigint[])
    ) AS page (market, selection, before_key, before_id, negative_key, negative_id), LATERAL (
        ({_ON_SELECTION} AND search_key >= 0 AND (search_key, id) < (before_key, before_id)
            {_NEAREST})
        UNION ALL
        ({_ON_SELECTION} AND (search_key, id) < (negative_key, negative_id) {_NEAREST})
        {_NEAREST}
    ) AS found
    ORDER BY search_key DESC, id DESC
""")


class _Page(NamedTuple):
    market: str
    selection: str
    before_key: int
    before_id: int
    negative_key: int
    negative_id: int


@dataclass
class _Scan:
    """Our progress through one selection's triggers."""

    cause: str
    before: tuple[int, int]
    """The search key and the id below which it goes on."""
    is_full: bool
    """It finds every bet, whatever the prices are."""
    next: "_Scan | None" = None
    """For a later price. It waits, so that frequent changes cannot starve this scan's last bets."""
    min_threshold_ppb: int = 0
    """It skips the stop-losses whose thresholds are below this."""

    def page(self, market_id: str, selection_id: str) -> _Page:
        negative = min(self.before, (-1 - self.min_threshold_ppb, _LAST_ID))
        return _Page(market_id, selection_id, *self.before, *negative)


class OrderSearch:
    """When a market changes, scans its triggers and decides the bets that the prices may have met.

    Its queues are only in memory. A new process starts with a sweep: a scan of every market that
    has triggers.
    """

    def __init__(
        self,
        database: Database,
        committer: Committer,
        terms: Terms,
        fills_are_behind: Callable[[], bool],
    ) -> None:
        self._fills_are_behind = fills_are_behind
        self._database = database
        self._committer = committer
        self._terms = terms
        self._changes = ChangeReader(terms)
        self._polled_at = 0.0
        self._ceilings = Ceilings(terms)
        self._market_ids: dict[str, None] = {}
        self._new_triggers: list[Trigger] = []
        self._scans: dict[tuple[str, str], _Scan] = {}
        self._bets = BetQueue()
        self._sweep_position: str | None = None
        """The last market that the current sweep has read, or None if no sweep is running."""
        self._must_sweep = False
        self._canceled = CanceledSweep()
        self._searcher = Loop(
            "order changes", self.search_some, idle_seconds=_POLL_SECONDS, quiet_seconds=0.5
        )
        self._decider = Loop("orders", self.decide_some, idle_seconds=5)
        self.loops = self._searcher, self._decider

    async def search_some(self) -> bool:
        if self._has_work():
            await self._committer.give_way()
        try:
            async with self._database.transaction() as connection:
                if not self._has_work() or time.monotonic() >= self._polled_at + _POLL_SECONDS:
                    await self._read_changes(connection)
                if self._has_work():
                    self._searcher.expect_work()
                    await self._read_markets(connection)
                    await self._check_new_triggers(connection)
                    await self._scan(connection)
                    await self._find_canceled(connection)
        except BaseException:
            self._start_over()  # A sweep finds again what this pass had taken from the queues.
            raise
        if self._bets:
            self._decider.wake()
        return self._has_work() and len(self._bets) < _MAX_QUEUED_BETS

    async def decide_some(self) -> bool:
        # Timers are paid in order of time. So a crowd must wait here, where others can overtake it.
        await wait_while(self._fills_are_behind, _MAX_WAIT_FOR_FILLS_SECONDS)
        waiting = self._bets.take(self._ceilings.may_be_met)
        legs = LEGS_TO_FILL if len(self._bets) > _BURST_BETS else LEGS_TO_CHECK
        if bet_ids := up_to_legs(waiting, self._committer.background_limit(legs)):
            try:
                await self._committer.run_timers(bet_ids, Priority.ORDERS)
            except BaseException:
                self._must_sweep = True
                self._canceled.start()
                raise
        return bool(self._bets)

    def _has_work(self) -> bool:
        queued = self._market_ids or self._new_triggers or self._scans
        is_sweeping = self._sweep_position is not None or self._canceled.is_running
        return bool(queued) or self._must_sweep or is_sweeping

    def _start_over(self) -> None:
        """Changes may have been missed, so trust nothing that is in memory."""
        self._must_sweep, self._new_triggers = True, []
        self._canceled.start()
        self._ceilings.clear()

    async def _read_changes(self, connection: Connection) -> None:
        changes = await self._changes.read(connection)
        self._polled_at = time.monotonic()
        self._ceilings.forget(changes.market_ids | changes.other_market_ids)
        self._market_ids |= dict.fromkeys(changes.market_ids)
        self._new_triggers += changes.new_triggers
        is_full = len(self._bets) + len(self._new_triggers) > _MAX_QUEUED_BETS + MAX_CHANGES
        if is_full:
            self._start_over()
        if changes.must_sweep:
            self._must_sweep = True
            self._ceilings.clear()
        if changes.must_find_canceled:
            self._canceled.start()
        for cause, triggers in (("controls", changes.affected), ("expiry", changes.expired)):
            for trigger in () if is_full else triggers:
                self._bets.add(trigger, cause, at_any_price=True)
        if self._has_work():
            await self._ceilings.read_terms(connection)

    async def _read_markets(self, connection: Connection) -> None:
        changed = list(islice(self._market_ids, MARKETS_PER_READ))
        swept = await self._sweep(connection)
        if changed or swept:
            snapshot = await self._ceilings.read(connection, swept.union(changed))
            for market_id, market in snapshot.markets.items():
                cause = market_id if market_id in self._market_ids else "sweep"
                if market_id in swept and self._ceilings.is_adjusted(market_id):
                    self._queue_full_scans(market, cause)
                else:
                    self._queue_scans(market, snapshot, cause)
            for market_id in changed:
                del self._market_ids[market_id]

    async def _sweep(self, connection: Connection) -> set[str]:
        """Return the next page of markets in the sweep, and start a sweep if one is due."""
        if len(self._scans) >= _TRIGGERS_PER_PASS:
            return set()
        if self._sweep_position is None:
            if not self._must_sweep:
                return set()
            self._sweep_position, self._must_sweep = "", False
        values = {"after": self._sweep_position, "limit": MARKETS_PER_READ}
        market_ids = (await connection.scalars(_MARKETS_WITH_TRIGGERS, values)).all()
        self._sweep_position = market_ids[-1] if len(market_ids) == MARKETS_PER_READ else None
        return set(market_ids)

    def _queue_full_scans(self, market: Market, cause: str) -> None:
        for selection_id in market.selections:
            self._scans[market.market_id, selection_id] = _Scan(cause, _TOP, is_full=True)

    def _queue_scans(self, market: Market, snapshot: MarketSnapshot, cause: str) -> None:
        for selection_id in market.selections:
            key = market.market_id, selection_id
            top = self._ceilings.max_threshold_ppb(*key), _LAST_ID
            new = _Scan(cause, top, is_full=self._ceilings.of(*key).may_end_orders)
            if not new.is_full:
                new.min_threshold_ppb = self._ceilings.min_threshold_ppb(*key)
            scan = self._scans.get(key)
            if not new.is_full and cause_for_selection(market, selection_id, snapshot, self._terms):
                if scan and not scan.is_full:
                    del self._scans[key]
            elif scan:
                scan.next = new
            else:
                self._scans[key] = new

    async def _check_new_triggers(self, connection: Connection) -> None:
        """A price or a stop may have come while the bet changed, too late for its transaction."""
        triggers = self._new_triggers[:_TRIGGERS_PER_PASS]
        del self._new_triggers[:_TRIGGERS_PER_PASS]
        ceilings, by_price = self._ceilings, []
        await ceilings.read_missing(connection, (trigger.market_id for trigger in triggers))
        for trigger in triggers:
            ceiling = ceilings.of(trigger.market_id, trigger.selection_id)
            if ceiling.may_end_orders or ceilings.is_adjusted(trigger.market_id):
                self._bets.add(trigger, "bets", at_any_price=True)
            else:
                by_price.append(trigger)
        for trigger in await ceilings.not_ruled_out(connection, by_price):
            self._bets.add(trigger, "bets", at_any_price=False)
        for trigger in await maybe_canceled(connection, triggers):
            self._bets.add(trigger, "controls", at_any_price=True)

    async def _find_canceled(self, connection: Connection) -> None:
        if len(self._bets) < _MAX_QUEUED_BETS:
            for trigger in await self._canceled.next_page(connection):
                self._bets.add(trigger, "controls", at_any_price=True)

    async def _scan(self, connection: Connection) -> None:
        """Share a pass among the first scans in the queue, so a busy selection delays no other."""
        limit = max(min(_TRIGGERS_PER_PASS, _MAX_QUEUED_BETS - len(self._bets)), 0)
        if not (scans := dict(islice(self._scans.items(), limit))):
            return
        per_selection = limit // len(scans)
        pages = [scan.page(*key) for key, scan in scans.items()]
        values = columns_of(_Page, pages) | {"per_selection": per_selection}
        found: dict[tuple[str, str], list[Trigger]] = defaultdict(list)
        last_read: dict[tuple[str, str], tuple[int, int]] = {}
        for row in (await connection.execute(_TRIGGERED, values)).all():
            trigger = Trigger._make(row[:-2])
            found[key := (trigger.market_id, trigger.selection_id)].append(trigger)
            last_read[key] = row[-2], row[-1]

        by_price: list[Trigger] = []
        for key, scan in scans.items():
            triggers = found[key]
            for trigger in triggers if scan.is_full else ():
                self._bets.add(trigger, scan.cause, at_any_price=True)
            by_price += () if scan.is_full else triggers
            del self._scans[key]
            if len(triggers) == per_selection:
                scan.before = last_read[key]
                self._scans[key] = scan
            elif scan.next:
                self._scans[key] = scan.next
        for trigger in await self._ceilings.not_ruled_out(connection, by_price):
            cause = scans[trigger.market_id, trigger.selection_id].cause
            self._bets.add(trigger, cause, at_any_price=False)
