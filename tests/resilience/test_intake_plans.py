"""The quote and feed services read a few rows for each that they handle, however many there are."""

import json
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from types import SimpleNamespace
from unittest.mock import AsyncMock
from uuid import uuid4

import pytest

from cashout_feed.common.store import FeedStore
from cashout_kafka.publisher import Receipt
from cashout_kafka.records import LOG_APPEND_TIME
from cashout_local.scratch import run_async, scratch_database
from cashout_quote.intake.changes import delete_old_changes
from cashout_quote.intake.deferred import Share
from cashout_quote.intake.upkeep import MarketCleaner, measure_markets
from cashout_quote.market_handler import MarketHandler
from cashout_quote.settings import Settings
from cashout_quote.subscribers import ControlHandler
from cashout_recovery.store_check import only_on_store
from cashout_store import migrate, views
from tests.support import messages
from tests.support.database import query
from tests.support.plans import MeteredDatabase, excess_reads

ROWS = 10_000
TERM = datetime(1970, 1, 1, tzinfo=UTC)
_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
_GROW = """
    WITH ids AS (
        SELECT $1 || n AS id, n FROM generate_series(1, $2) AS n
    ), market AS (
        INSERT INTO markets (market_id, sequence, as_of, stated_as_of, arrived_at, status,
            delay_seconds, groups, selections, halted_by_feed, groups_sequence, event_id, source,
            partition)
        SELECT id, 1, now(), now(), now(), 'open', 0, '[]', '{}', false, 1, id, 'feed/1', 0 FROM ids
        ON CONFLICT DO NOTHING
    ), deferred AS (
        INSERT INTO deferred_updates
        SELECT id, 0, n, 0, convert_to(replace($3, 'ID', id), 'UTF8') FROM ids
        ON CONFLICT DO NOTHING
    ), change AS (
        INSERT INTO offer_changes (scope, ids, changes_at)
        SELECT 'price', ARRAY[id], now() + interval '1 hour' FROM ids
    ), note AS (
        INSERT INTO feed_notes (feed, key, value) SELECT 'feed', id, '1' FROM ids
    )
    INSERT INTO bets (bet_id, account_id, currency, exponent, stake_minor, legs, system, eligible,
        version, priced_version, cashed_minor, cashout_paid_minor, settlement_paid_minor)
    SELECT id, id, 'EUR', 2, 100, json_build_array(json_build_object('market_id', id)), '{}', true,
        1, 1, 0, 0, 0
    FROM ids
"""
_offsets = count(10 * ROWS)


def as_record(message, key):
    return SimpleNamespace(
        topic="topic",
        partition=0,
        offset=next(_offsets),
        key=key.encode(),
        value=json.dumps(message).encode(),
        headers=(),
        timestamp=int(1000 * datetime.now(UTC).timestamp()),
        timestamp_type=LOG_APPEND_TIME,
    )


@pytest.fixture
def url(servers):
    with scratch_database(servers.database_url, f"plans_{uuid4().hex}") as url:
        run_async(migrate.upgrade(url))
        for [table] in (row.values() for row in query(url, _TABLES)):
            query(url, f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
        yield url


@pytest.fixture
async def database(url):
    async with MeteredDatabase(url) as metered:
        yield metered


def passes(url, database):
    """By name, a pass of each loop or handler, and how many reads it may make."""
    settings = Settings(database_url=url, kafka_bootstrap="127.0.0.1:9092", offer_keys="k" * 44)
    publisher, feed = AsyncMock(), FeedStore(database, "feed")
    publisher.deliver.return_value = Receipt()

    def market_handler(backlog):
        offsets = SimpleNamespace(backlog=backlog, share=Share([0], 1), require_store=only_on_store)
        return MarketHandler(database, publisher, offsets, settings)

    async def intake(backlog):
        records = [as_record(messages.market(f"many{n}"), f"many{n}") for n in range(1, 21)]
        beat = as_record(messages.heartbeat("feed/1"), "source:feed/1")
        await market_handler(backlog).handle([*records, beat])

    async def controls(times=10):
        ids = [uuid4().hex for _ in range(times)]
        records = [as_record(messages.control("market", n, False), f"market:{n}") for n in ids]
        records += [
            as_record(messages.policy("market", n, margin="0.1"), f"policy:market:{n}") for n in ids
        ]
        await ControlHandler(database, publisher, settings.terms()).handle(records)

    async def prices():
        async with database.transaction() as connection:
            await views.read_bets(connection, ["absent"])
            await views.read_market_snapshot(connection, [], ["many30", "many9999"])

    async def first_page():
        await anext(feed.read_markets(["feed"]))

    cleaner, now = MarketCleaner(database, timedelta(0)), datetime.now(UTC)
    return {
        "markets": (partial(intake, 0), 500),
        "snapshot": (partial(intake, 10**6), 500),
        "deferred": (market_handler(0)._apply_deferred_page, 6000),
        "controls": (controls, 500),
        "prices": (prices, 100),
        "old changes": (partial(delete_old_changes, database), 100),
        "survey": (partial(measure_markets, database), 2 * ROWS + 500),  # It reads two tables.
        "retention": (cleaner.step, 5000),
        "caught up": (partial(feed.has_markets_up_to, now), 2000),
        "page": (first_page, 5000),
        "event": (partial(feed.read_event, ["feed"], "many9999"), 100),
        "open bets": (partial(feed.with_open_bets, ["many9999", "absent"]), 100),
        "notes": (partial(feed.save_notes, {"many1": None, "new": 2}, TERM), 100),
    }


@pytest.mark.parametrize("analysed", ["never", "empty", "small", "full"])
async def test_intake_reads_only_its_batch_whatever_the_statistics(url, database, analysed):
    async def analyse_if(moment):
        if analysed == moment:
            query(url, "VACUUM ANALYZE")
            loops = passes(url, database)
            del loops["retention"]
            if moment == "full":
                del loops["deferred"]
            for _ in range(4):  # PostgreSQL may keep a statement's plan from its sixth use on.
                await excess_reads(database, loops)

    update = json.dumps(messages.market("ID"))
    query(url, "INSERT INTO feed_leases VALUES ('feed', 'epoch', 'infinity')")
    await analyse_if("empty")
    query(url, _GROW, "few", 20, update)
    await analyse_if("small")
    query(url, _GROW, "many", ROWS, update)
    loops = passes(url, database)
    await loops["controls"][0](500)
    await analyse_if("full")
    assert await excess_reads(database, loops) == {}
