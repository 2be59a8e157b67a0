"""A pass of a notifier's loop reads a few rows for each that it handles, however many there are."""

from functools import partial
from types import SimpleNamespace
from unittest.mock import AsyncMock
from uuid import uuid4

import asyncpg
import pytest

from cashout_local.scratch import run_async, scratch_database
from cashout_notifier.common import retention
from cashout_notifier.common.jobs import JobResult, Worker
from cashout_notifier.common.retention import OLD_DELIVERIES, OLD_OFFERS, delete_old
from cashout_notifier.common.throttle import Allowance
from cashout_notifier.survey import Survey
from cashout_notifier.wallet import ledger, outcomes, transfers
from cashout_notifier.wallet.client import TransferStatus, WalletResponse
from cashout_notifier.wallet.reconciler import reconcile
from cashout_notifier.webhooks import deliveries
from cashout_store import migrate, queue_head
from cashout_store.queue_head import QueueHead
from tests.support.database import query
from tests.support.plans import MeteredDatabase, excess_reads

ROWS = 10_000
TABLES = ("bets", "bet_events", "ledger", "ledger_queue", "transfers", "deliveries", "offers")
A_MINUTE_AGO = "now() - interval '1 minute'"

_WIN = """
    WITH ids AS (SELECT md5($1 || n) AS id FROM generate_series(1, $2) AS n), bet AS (
        INSERT INTO bets (bet_id, account_id, currency, exponent, stake_minor, legs, system,
            eligible, version, priced_version, cashed_minor, cashout_paid_minor,
            settlement_paid_minor)
        SELECT id, id, 'EUR', 2, 100, '[]', '{}', true, 2, 1, 0, 0, 0 FROM ids
    ), event AS (
        INSERT INTO bet_events (bet_id, version, fact, correlation_id, occurred_at)
        SELECT id, 2, '{}', id, now() FROM ids
    ), delivery AS (
        INSERT INTO deliveries (event_id, bet_id, account_id, body, traceparent)
        SELECT id, id, id, '', '' FROM ids
    ), offer AS (
        INSERT INTO offers SELECT id, now(), id, id, '{}' FROM ids
    )
    INSERT INTO ledger (bet_id, source, bet_version, event_id, account_id, debit, credit,
        amount_minor, currency, exponent, posted_at)
    SELECT id, 'settlement:1', 2, id, id, 'house:settlements', 'customer', 200, 'EUR', 2,
        clock_timestamp()
    FROM ids
"""
_MAKE_TRANSFERS = """
    WITH taken AS (DELETE FROM ledger_queue RETURNING bet_id AS id)
    INSERT INTO transfers (event_id, bet_id, bet_version, account_id, amount, currency,
        correlation_id, traceparent)
    SELECT id, id, 2, id, 2, 'EUR', id, '' FROM taken
"""
_BLOCK_BY_REFUSAL = """
    INSERT INTO transfers (event_id, bet_id, bet_version, account_id, amount, currency,
        correlation_id, traceparent, state, next_try_at, ended_at, created_at)
    VALUES ('a', 'blocked', 2, 'a', 2, 'EUR', 'a', '', 'refused', NULL, now(), now()),
        ('b', 'blocked', 3, 'a', -2, 'EUR', 'b', '', 'new', now() - interval '1 hour', NULL, now())
"""
_FINISH = f"""
    WITH sent AS (UPDATE deliveries SET state = 'delivered', next_try_at = NULL)
    UPDATE transfers SET state = 'confirmed', next_try_at = NULL, unannounced = $1,
        ended_at = {A_MINUTE_AGO}
"""


@pytest.fixture
def url(servers):
    with scratch_database(servers.database_url, f"plans_{uuid4().hex}") as url:
        run_async(migrate.upgrade(url))
        for table in TABLES:
            query(url, f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
        for table in ("transfers", "deliveries"):
            query(url, f"ALTER TABLE {table} ALTER next_try_at SET DEFAULT {A_MINUTE_AGO}")
        query(url, f"ALTER TABLE transfers ALTER created_at SET DEFAULT {A_MINUTE_AGO}")
        query(url, "INSERT INTO wallet_start VALUES (true, 'epoch', 'epoch')")
        yield url


@pytest.fixture
async def database(url):
    async with MeteredDatabase(url) as metered:
        yield metered


def passes(database):
    """By name, a pass of each loop, and how many reads it may make."""

    async def applied(_):
        return WalletResponse(TransferStatus.APPLIED)

    def worker(queue, state):
        async def succeed(job):
            return JobResult(job.event_id, state)

        return Worker("test", database, queue, succeed, max_try_seconds=1)._run_pass

    publisher = SimpleNamespace(publish=AsyncMock())
    return {
        "survey": (Survey(database).update_metrics, 2500),
        "ledger": (
            partial(ledger.make_transfers, database, ledger.new_head(), lambda: None),
            15_000,
        ),
        "wallet": (worker(transfers.QUEUE, "confirmed"), 1000),
        "webhooks": (worker(deliveries.queue_for("http://receiver"), "delivered"), 1000),
        "announce": (
            partial(outcomes.publish_outcomes, database, publisher, QueueHead()),
            2500,
        ),
        "check": (partial(reconcile, database, SimpleNamespace(look_up=applied), 60), 1000),
        "old webhooks": (partial(delete_old, database, OLD_DELIVERIES, 1, QueueHead()), 10),
        "old offers": (partial(delete_old, database, OLD_OFFERS, 1, QueueHead()), 10),
    }


@pytest.mark.parametrize("analysed", ["never", "empty", "small", "all paid", "with the backlog"])
async def test_a_pass_reads_only_its_batch_whatever_the_statistics(url, database, analysed):
    async def analyse_if(moment):
        if analysed == moment:
            query(url, "ANALYZE" if moment == "with the backlog" else "VACUUM ANALYZE")
            for _ in range(4):  # PostgreSQL may keep a statement's plan from its sixth use on.
                await excess_reads(database, loops)

    loops = passes(database)
    await analyse_if("empty")
    query(url, _WIN, "first", 20)
    await analyse_if("small")
    query(url, _WIN, "paid", ROWS)
    query(url, _MAKE_TRANSFERS)
    query(url, _FINISH, False)
    await analyse_if("all paid")
    query(url, _WIN, "owed", ROWS)
    query(url, _MAKE_TRANSFERS)
    query(url, _WIN, "queued", ROWS)
    await analyse_if("with the backlog")

    assert await excess_reads(database, loops) == {}
    query(url, _FINISH, True)
    assert await excess_reads(database, {"announce": loops["announce"]}) == {}


@pytest.fixture
def stopped_clock(monkeypatch):
    """Only a loop's first pass reads a whole queue."""
    monkeypatch.setattr(queue_head, "time", SimpleNamespace(monotonic=lambda: 1))


@pytest.fixture
async def open_transaction(url, stopped_clock):
    """Another client's."""
    other = await asyncpg.connect(url)
    await other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM bets")
    yield
    await other.close()


@pytest.mark.usefixtures("open_transaction")
async def test_a_pass_skips_the_dead_rows_that_an_open_transaction_keeps(url, database):
    query(url, _BLOCK_BY_REFUSAL)
    query(url, _WIN, "paid", ROWS)
    query(url, "UPDATE ledger_queue SET outbox_id = 0")
    query(url, _MAKE_TRANSFERS)
    query(url, f"{_FINISH} WHERE bet_id <> 'blocked'", True)
    query(url, "UPDATE transfers SET unannounced = false")
    query(url, _WIN, "owed", 100)
    loops = passes(database)
    del loops["check"]  # It takes only 20 rows a second, so it leaves few behind.
    assert await excess_reads(database, loops) == {}


@pytest.mark.usefixtures("open_transaction")
async def test_retention_skips_the_rows_that_it_has_deleted(url, database, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH_SIZE", 10)
    query(url, _WIN, "old", 200)
    query(url, _FINISH, False)
    long_ago = "now() - interval '2 days' - random() * interval '1 year'"
    query(url, f"UPDATE offers SET at = {long_ago}")
    query(url, f"UPDATE deliveries SET created_at = {long_ago}")
    every = passes(database)
    loops = {name: (every[name][0], 50) for name in ("old webhooks", "old offers")}
    for _ in range(10):
        assert await excess_reads(database, loops) == {}
    assert query(url, "SELECT FROM offers UNION ALL SELECT FROM deliveries") == []


@pytest.mark.usefixtures("stopped_clock")
async def test_webhooks_that_waited_out_a_pause_are_found_at_once(url, database):
    queue, head = deliveries.queue_for("http://receiver"), QueueHead()

    async def due():
        async with database.transaction() as connection:
            return await queue.lock_due(connection, head, Allowance(10, []))

    query(url, _WIN, "owed", 3)
    gone, *waiting = await due()
    async with database.transaction() as connection:
        await queue.record(connection, [JobResult(gone.event_id, "given_up", pause_seconds=3600)])
    assert await due() == []
    query(url, "DELETE FROM webhook_pauses")
    assert sorted(await due()) == sorted(waiting)
