"""Commit's loops read about as much, whatever else their tables hold."""

from itertools import count
from unittest.mock import AsyncMock

import pytest

from cashout_commit.batch.load import load_operations
from cashout_commit.orders.search import OrderSearch
from cashout_commit.timer_loops import DueFinder, TimerRunner
from cashout_domain.operations import OperationId
from cashout_pricing.terms import Terms
from cashout_store.database import MAINTENANCE_SETTINGS, Database
from tests.support.plans import MeteredDatabase

FEW = 500
PASSES = 8
"""PostgreSQL may change to a generic plan after five."""

_BETS = """
    INSERT INTO bets (bet_id, account_id, currency, exponent, stake_minor, legs, system, eligible,
        version, priced_version, cashed_minor, cashout_paid_minor, settlement_paid_minor,
        pending, due_at)
    SELECT id, id, 'EUR', 2, 100, '[]', '{}', true, 1, 1, 0, 0, 0, '{}', at FROM new
"""
_ORDERS = """
    INSERT INTO orders (bet_id, order_id, state, correlation_id, traceparent, steps, fills_minor,
        expires_at)
    SELECT id, '', 'working', '', '', '[]', '{}', at FROM new
"""
_TIMERS = "INSERT INTO ready_timers SELECT id, 1, 1, least(at, now()) FROM new"
_TRIGGERS = """
    INSERT INTO order_triggers
    SELECT id, market_id, 'home', 1e9 FROM new, unnest(ARRAY['hot', id]) AS market_id
"""
_STOP_LOSSES = """
    INSERT INTO order_triggers
        (bet_id, market_id, selection_id, chance_ppb, is_stop_loss, max_chance_ppb)
    SELECT id, 'hot', 'home', 0, true, 1e8 FROM new
"""
_EXCLUSIONS = """
    INSERT INTO control_history (scope, id, sequence, enabled, sent_at, sent_offset, cancel_orders)
    SELECT 'account', id, 1, false, at, 0, true FROM new
"""
_CHANGES = "INSERT INTO offer_changes SELECT 'price', ARRAY[id], now() - interval '9 s' FROM new"
_TICK = """
    INSERT INTO offer_changes VALUES ('price', '{hot, cold}', now()), ('market', '{1}', now()),
        ('account', '{2}', now()), ('bet', '{3}', now())
"""


class Loops:
    def __init__(self, engine, database):
        self._engine, self._database, self._ids = engine, database, count(1)
        self._search = OrderSearch(database, AsyncMock(), Terms(), lambda: False)
        runners = [
            TimerRunner(database, self._decide, lambda: None, lambda: 10, for_orders=for_orders)
            for for_orders in (True, False)
        ]
        finder = DueFinder(database, Terms(), lambda: None)
        self._passes = [self._search_all, finder.find, *(each.run_some for each in runners)]

    def add(self, size, from_now, *statements):
        ids = [str(next(self._ids)) for _ in range(size)]
        new = f"SELECT id, now() + interval '{from_now}' AS at FROM unnest($1::text[]) AS id"
        for statement in statements:
            self._engine.query(f"WITH new AS ({new}) {statement}", ids)

    async def rows_read(self):
        """By each loop in a usual pass."""
        passes = []
        for _ in range(PASSES):
            self._engine.query(_TICK)
            passes.append([await self._rows_read_by(run) for run in self._passes])
        return [min(rows) for rows in zip(*passes[-3:], strict=True)]

    async def _rows_read_by(self, run):
        self._database.reads.clear()
        await run()
        return self._database.reads.total()

    async def _search_all(self):
        while await self._search.search_some():
            pass

    async def _decide(self, ready):
        assert len(ready) == 10


@pytest.fixture
async def store(new_engine):
    engine = new_engine("quote")
    engine.client.open_market(market_id="hot")
    engine.stop()
    engine.query("""
        INSERT INTO commit_offsets (topic, partition, topic_id, next_offset, store_id, caught_up_at)
        VALUES ('commands', 0, '', 0, '', 'infinity')
    """)
    async with MeteredDatabase(engine.database_url) as database:
        yield engine, Loops(engine, database)


async def test_a_pass_reads_no_more_of_a_large_store_or_beside_an_open_transaction(store):
    engine, loops = store

    async def expect_few_rows():
        assert max(rows := await loops.rows_read()) < FEW / 2, rows

    await loops.rows_read()  # These plans are made while the tables are empty.
    for size in (FEW, 9 * FEW):
        loops.add(size, "1 hour", _BETS, _ORDERS, _TIMERS, _TRIGGERS, _CHANGES)
        loops.add(size, "0", _STOP_LOSSES, _EXCLUSIONS)
        await expect_few_rows()
        engine.query("ANALYZE")
        await expect_few_rows()

    other = Database(engine.database_url)
    async with other, other.transaction(MAINTENANCE_SETTINGS, snapshot=True):
        loops.add(FEW, "-1 hour", _BETS, _ORDERS, _TIMERS, _CHANGES)
        engine.query("UPDATE bets SET pending = NULL, due_at = NULL WHERE due_at < now()")
        engine.query("UPDATE orders SET state = 'expired' WHERE expires_at < now()")
        engine.query("DELETE FROM ready_timers WHERE ready_at < now() - interval '30 min'")
        engine.query("DELETE FROM offer_changes")
        await expect_few_rows()


async def test_a_batch_reads_few_operations_after_a_store_with_no_cashouts_is_analysed(store):
    engine, loops = store
    operations = """
        INSERT INTO operations
        SELECT md5(id), '{}', '', '', 'applied', '{{}}', NULL, id, at, at FROM new
    """
    loops.add(10 * FEW, "0", operations.format("register"))
    engine.query("ALTER TABLE operations SET (autovacuum_enabled = false)")
    engine.query("VACUUM ANALYZE operations")
    loops.add(2 * FEW, "0", operations.format("cashout"))

    async with MeteredDatabase(engine.database_url) as database:
        async with database.transaction() as connection:
            await load_operations(connection, [OperationId("bet", "cashout", "key")])
        assert database.reads.total() < 10, database.reads
