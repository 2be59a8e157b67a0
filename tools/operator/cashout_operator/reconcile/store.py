"""Reads the store a page at a time. Each page has its own short transaction, and takes no lock."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from sqlalchemy import text

from cashout_domain.bets import Bet
from cashout_domain.markets import MarketSnapshot
from cashout_store.database import SERVICE_SETTINGS, Database
from cashout_store.states import BET_IS_LIVE
from cashout_store.views import read_bets, read_market_snapshot

# A page may have to come from the disk, and nobody is waiting for it.
_SETTINGS = {**SERVICE_SETTINGS, "statement_timeout": "60s", "transaction_timeout": "120s"}
_BETS_SCANNED_AT_ONCE = 20_000

_IS_PAYING = text("SELECT max(posted_at) > now() - interval '1 second' FROM ledger")
_OWN_CASHOUTS = text("""
    SELECT bet_id, CAST(sum(CAST(fact ->> 'stake_minor' AS bigint)
        * CASE fact ->> 'type' WHEN 'reversed' THEN -1 ELSE 1 END) AS bigint)
    FROM bet_events WHERE bet_id = ANY(:ids) AND fact ->> 'type' IN ('cashed_out', 'reversed')
    GROUP BY bet_id
""")
_LIVE_IDS = text(f"""
    SELECT max(bet_id), array_agg(bet_id) FILTER (WHERE is_live)
    FROM (
        SELECT bet_id, {BET_IS_LIVE} AS is_live FROM bets AS bet
        WHERE bet_id > :after ORDER BY bet_id LIMIT :count
    ) AS page
""")


class Page(NamedTuple):
    bets: dict[str, Bet]
    own_cashed_minor: dict[str, int]
    """By bet, the stake that this engine has cashed out and not reversed."""
    prices: MarketSnapshot | None
    engine_is_busy: bool
    """Whether the engine has made a payment in the last second."""


async def read_page(database: Database, bet_ids: list[str], *, with_prices: bool) -> Page:
    async with database.transaction(_SETTINGS, snapshot=True) as connection:
        bets = await read_bets(connection, bet_ids)
        cashed = [bet.bet_id for bet in bets.values() if bet.cashed_minor]
        own = (await connection.execute(_OWN_CASHOUTS, {"ids": cashed})).all() if cashed else []
        is_busy = bool(await connection.scalar(_IS_PAYING))
    prices = None
    if with_prices:
        # Not from the snapshot above: its prices age by the database's clock while it is open.
        async with database.transaction(_SETTINGS) as connection:
            prices = await read_market_snapshot(connection, bets.values())
    return Page(bets, dict(map(tuple, own)), prices, is_busy)


async def live_bet_ids(database: Database) -> AsyncIterator[list[str]]:
    """Yield the ids of the bets that are not settled and still have stake at risk."""
    after = ""
    while True:
        async with database.transaction(_SETTINGS) as connection:
            after, ids = (
                await connection.execute(
                    _LIVE_IDS, {"after": after, "count": _BETS_SCANNED_AT_ONCE}
                )
            ).one()
        if after is None:
            return
        yield ids or []
