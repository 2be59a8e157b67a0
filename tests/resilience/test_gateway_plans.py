"""The gateway's loops read about as much, whatever else the tables hold."""

from datetime import UTC, datetime

from cashout_gateway.common.pools import SharedDatabase
from cashout_gateway.customer.indicative import IndicativeAmounts
from cashout_gateway.customer.sockets import SocketHub
from cashout_gateway.staff.exposure import Count, Exposure
from cashout_pricing.terms import Terms
from tests.support.plans import MeteredDatabase, excess_reads

ROWS = 3000
PASSES = 8
"""PostgreSQL may change to a generic plan after five."""

_COPIES = """
    WITH ids AS (SELECT md5($1 || n) AS id FROM generate_series(1, $2) AS n), bet AS (
        INSERT INTO bets SELECT copy.* FROM ids, bets,
            json_populate_record(bets, json_build_object('bet_id', id, 'account_id', id)) AS copy
        WHERE bets.bet_id = 'first'
    ), market AS (
        INSERT INTO markets SELECT copy.* FROM ids, markets,
            json_populate_record(markets, json_build_object('market_id', id)) AS copy
        WHERE markets.market_id = 'first'
    ), policy AS (
        INSERT INTO policies (scope, id, sequence, margin)
        SELECT scope, id, 1, 0.1 FROM ids, unnest(ARRAY['account', 'market', 'group']) AS scope
    )
    INSERT INTO holds
    SELECT hashtextextended(scope || id, 0), scope, id, now() - interval '1 hour'
    FROM ids, unnest(ARRAY['account', 'market', 'group', 'bet']) AS scope
"""


class Metered(MeteredDatabase):
    def transaction(self, *settings, snapshot=False):
        return super().transaction(*settings)


async def test_a_pass_reads_no_more_of_a_large_store_before_or_after_analyze(new_engine):
    engine, hub = new_engine("quote", "commit"), SocketHub()
    market_id = engine.client.open_market(market_id="first", groups=["league"])
    engine.client.offer(engine.client.place(market_id, bet_id="first", account_id="ours"))
    engine.stop()

    async with Metered(engine.database_url) as database:
        amounts = IndicativeAmounts(hub, database, Terms())
        shared = SharedDatabase("reads", database, connections=1, share=1)

        async def push_amounts():
            hub.resync()  # The account's bets are read again.
            await amounts.push()

        async def count_first_page():
            await Exposure(shared, Terms())._count_page(Count(datetime.now(UTC)))

        async def expect_few_reads():
            loops = {"amounts": (push_amounts, 50), "exposure": (count_first_page, 6000)}
            for _ in range(PASSES // 2):
                assert await excess_reads(database, loops) == {}

        with hub.subscribe("ours") as queue:
            hub.watch("ours", queue, ("older",))
            await expect_few_reads()  # These plans are made while the tables are nearly empty.
            for size in (ROWS, 9 * ROWS):
                engine.query(_COPIES, str(size), size)
                await expect_few_reads()
                engine.query("ANALYZE")
                await expect_few_reads()
            assert list(hub.accounts["ours"].last_frames) == ["first"]
