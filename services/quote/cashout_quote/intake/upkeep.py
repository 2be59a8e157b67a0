"""Background work on stored markets: measuring them, and deleting unused ones."""

import asyncio
import time
from datetime import timedelta

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_store.database import Database, LockSpace, lock, retry_races
from cashout_store.schema.quote import STUCK_AFTER_UPDATES
from cashout_store.states import BET_IS_LIVE
from cashout_store.views import PART_IDS

_MARKETS_PER_SWEEP = 50_000
_BETS_PER_PASS = 2000
_DELETES_PER_PASS = 200
_PAUSE_SECONDS = 0.1
_SWEEP_INTERVAL_SECONDS = 6 * 3600

# This reads every market, since an index on `as_of` would slow each update. Grouping first saves
# a look-up of the heartbeat for each of them.
_AGES = text("""
    SELECT in_play, extract(epoch FROM now() - max(greatest(newest, sources.as_of))),
        extract(epoch FROM now() - min(greatest(oldest, sources.as_of)))
    FROM (
        SELECT delay_seconds > 0, source, partition, max(as_of), min(as_of)
        FROM markets WHERE status = 'open' GROUP BY 1, 2, 3
    ) AS prices (in_play, source, partition, newest, oldest)
    LEFT JOIN sources USING (source, partition) GROUP BY in_play
""")
# A source that has sent nothing for a day is taken to be retired.
_SOURCES = text("""
    SELECT source, extract(epoch FROM now() - min(as_of)), NOT bool_or(is_down)
    FROM source_view WHERE arrived_at > now() - interval '1 day'
    GROUP BY source ORDER BY source LIMIT 100
""")
_COUNT_STUCK = text(f"SELECT count(*) FROM markets WHERE ignored_updates >= {STUCK_AFTER_UPDATES}")
_COUNT_DEFERRED = text("SELECT count(*) FROM deferred_updates")
_INACTIVE = text("""
    SELECT market_id FROM markets
    WHERE market_id > :after AND arrived_at < now() - CAST(:keep AS interval)
    ORDER BY market_id LIMIT :limit
""")
_USED = text(f"""
    SELECT max(bet_id), array_agg(DISTINCT used) FILTER (WHERE live)
    FROM (
        SELECT bet_id, legs, {BET_IS_LIVE} AS live
        FROM bet_view AS bet WHERE bet_id > :after ORDER BY bet_id LIMIT :limit
    ) AS page, json_array_elements(legs) AS leg,
        unnest(ARRAY[leg ->> 'market_id', leg -> 'place' ->> 'market_id']) AS leg_market,
        unnest(leg_market || ARRAY(
            SELECT jsonb_array_elements_text({PART_IDS}) FROM markets
            WHERE live AND market_id = leg_market
        )) AS used
""")
_DELETE = text("""
    DELETE FROM markets WHERE market_id = ANY(:ids) AND arrived_at < now() - CAST(:keep AS interval)
""")

_AGE = Gauge(
    "cashout_price_age_seconds",
    "Age of the newest and the oldest price among open markets",
    ["in_play", "price"],
)
_SOURCE_AGE = Gauge(
    "cashout_source_age_seconds",
    "Age of a source's last heartbeat on its slowest partition",
    ["source"],
)
_SOURCE_UP = Gauge("cashout_source_up", "Whether a source is up on every partition", ["source"])
_DEFERRED = Gauge("cashout_deferred_markets", "Markets with an update that is not applied yet")
_STUCK = Gauge("cashout_stuck_markets", "Markets whose updates keep losing to a stored sequence")


async def measure_markets(database: Database) -> None:
    async with database.transaction() as connection:
        ages = (await connection.execute(_AGES)).all()
        _STUCK.set((await connection.execute(_COUNT_STUCK)).scalar_one())
        _DEFERRED.set((await connection.execute(_COUNT_DEFERRED)).scalar_one())
        sources = (await connection.execute(_SOURCES)).all()
    for gauge in (_AGE, _SOURCE_AGE, _SOURCE_UP):
        gauge.clear()
    for source, age_seconds, is_up in sources:
        _SOURCE_AGE.labels(source).set(age_seconds)
        _SOURCE_UP.labels(source).set(is_up)
    for in_play, newest_seconds, oldest_seconds in ages:
        _AGE.labels(str(in_play).lower(), "newest").set(newest_seconds)
        _AGE.labels(str(in_play).lower(), "oldest").set(oldest_seconds)


class MarketCleaner:
    """Deletes a market with no update in the retention period, unless a live bet needs it.

    A sweep lists the inactive markets, reads the bets a page at a time to exclude those in use, and
    deletes the rest.
    """

    def __init__(self, database: Database, retention: timedelta) -> None:
        self._database = database
        self._retention = retention
        self._next_sweep_at = 0.0
        self._after_market = ""
        self._after_bet: str | None = None
        self._unused: set[str] = set()

    @retry_races
    async def step(self) -> bool:
        if not self._unused:
            await self._list_inactive()
        elif self._after_bet is not None:
            await self._exclude_used()
        else:
            await self._delete_unused()
        if is_sweeping := bool(self._unused or self._after_market):
            await asyncio.sleep(_PAUSE_SECONDS)
        return is_sweeping

    async def _list_inactive(self) -> None:
        if time.monotonic() < self._next_sweep_at:
            return
        values = {"after": self._after_market, "keep": self._retention, "limit": _MARKETS_PER_SWEEP}
        async with self._database.transaction() as connection:
            inactive = (await connection.scalars(_INACTIVE, values)).all()
        self._unused, self._after_bet = set(inactive), ""
        if len(inactive) == _MARKETS_PER_SWEEP:
            self._after_market = inactive[-1]
        else:
            self._after_market, self._next_sweep_at = "", time.monotonic() + _SWEEP_INTERVAL_SECONDS

    async def _exclude_used(self) -> None:
        async with self._database.transaction() as connection:
            page = await connection.execute(
                _USED, {"after": self._after_bet, "limit": _BETS_PER_PASS}
            )
        self._after_bet, used = page.one()
        self._unused.difference_update(used or ())

    async def _delete_unused(self) -> None:
        ids = list(self._unused)[:_DELETES_PER_PASS]
        async with self._database.transaction() as connection:
            await lock(connection, LockSpace.MARKETS, ids)
            await connection.execute(_DELETE, {"ids": ids, "keep": self._retention})
        self._unused.difference_update(ids)
