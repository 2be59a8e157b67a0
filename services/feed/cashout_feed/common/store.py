"""Reads the markets, bets and notes that the feed needs, and saves the notes."""

import json
from collections.abc import AsyncIterator, Collection, Sequence
from datetime import datetime, timedelta

from pydantic import TypeAdapter
from sqlalchemy import text

from cashout_domain.markets import Market
from cashout_feed.common.changes import HALTED_MARKETS_KEPT, Notes
from cashout_store.database import SERVICE_SETTINGS, Database, read_clock
from cashout_store.schema.commit import BET_MARKET_IDS
from cashout_store.states import BET_IS_LIVE

_MARKETS_PER_PAGE = 2000
_NOTES_KEPT = timedelta(days=366)
_MARKETS = TypeAdapter(list[Market])

_CAUGHT_UP_AT = text("""
    SELECT min(caught_up_at) FROM intake_view
    WHERE topic = 'markets' AND NOT EXISTS (SELECT FROM deferred_update_view)
""")
_COLUMNS = """market_id, sequence, as_of, status, delay_seconds, groups, selections, inactive,
    source, can_refund, voids"""
_IS_OURS = "split_part(source, '/', 1) = ANY(:sources)"
# Markets have no index by source, because it would slow every update.
_PAGE = text(f"""
    SELECT max(market_id), CAST(coalesce(json_agg(page) FILTER (
        WHERE {_IS_OURS} AND (status = 'open' OR as_of > now() - CAST(:kept AS interval))
    ), '[]') AS text)
    FROM (
        SELECT {_COLUMNS} FROM market_view WHERE market_id > :after ORDER BY market_id LIMIT :limit
    ) AS page
""")
_EVENT = text(f"""
    SELECT CAST(coalesce(json_agg(market), '[]') AS text)
    FROM (SELECT {_COLUMNS} FROM market_view WHERE event_id = :event_id AND {_IS_OURS}) AS market
""")
_READ_NOTES = text("""
    WITH expired AS (
        DELETE FROM feed_notes WHERE feed = :feed AND saved_at < now() - CAST(:kept AS interval)
    )
    SELECT key, CAST(value AS text) FROM feed_notes WHERE feed = :feed
""")
_SAVE_NOTES = text("""
    WITH note AS (
        SELECT key, value FROM json_each(CAST(CAST(:notes AS text) AS json))
        WHERE EXISTS (SELECT FROM feed_leases WHERE feed = :feed AND taken_at = :term)
    ), deleted AS (
        DELETE FROM feed_notes
        WHERE feed = :feed
            AND key = ANY(ARRAY(SELECT key FROM note WHERE json_typeof(value) = 'null'))
    )
    INSERT INTO feed_notes (feed, key, value)
    SELECT :feed, key, value FROM note WHERE json_typeof(value) <> 'null'
    ON CONFLICT (feed, key) DO UPDATE SET value = excluded.value, saved_at = now()
""")
# The index of bets by market can be read only by a bitmap scan.
_WITH_BITMAPS = {**SERVICE_SETTINGS, "enable_bitmapscan": "on"}
_WITH_OPEN_BETS = text(f"""
    SELECT market_id FROM unnest(CAST(:market_ids AS text[])) AS market_id
    WHERE (
        SELECT true FROM bet_view AS bet
        WHERE {BET_MARKET_IDS} ? market_id AND eligible AND {BET_IS_LIVE} LIMIT 1
    )
""")


class FeedStore:
    def __init__(self, database: Database, feed: str) -> None:
        self._database = database
        self._feed = feed

    async def read_clock(self) -> datetime:
        async with self._database.transaction() as connection:
            return await read_clock(connection)

    async def has_markets_up_to(self, moment: datetime) -> bool:
        """Whether quote has stored all that was on `markets` at that time."""
        async with self._database.transaction() as connection:
            caught_up_at = await connection.scalar(_CAUGHT_UP_AT)
        return caught_up_at is not None and caught_up_at >= moment

    async def read_markets(self, sources: Sequence[str]) -> AsyncIterator[list[Market]]:
        """Yield the sources' open markets and those that were halted lately, in pages."""
        values = {"sources": sources, "kept": HALTED_MARKETS_KEPT, "limit": _MARKETS_PER_PAGE}
        after: str | None = ""
        while after is not None:
            async with self._database.transaction() as connection:
                after, page = (await connection.execute(_PAGE, values | {"after": after})).one()
            yield _MARKETS.validate_json(page)

    async def read_event(self, sources: Sequence[str], event_id: str) -> list[Market]:
        async with self._database.transaction() as connection:
            found = await connection.scalar(_EVENT, {"sources": sources, "event_id": event_id})
        return _MARKETS.validate_json(found)

    async def with_open_bets(self, market_ids: Collection[str]) -> Sequence[str]:
        """Return those of the markets that have a bet with stake left to cash out."""
        async with self._database.transaction(_WITH_BITMAPS) as connection:
            found = await connection.scalars(_WITH_OPEN_BETS, {"market_ids": list(market_ids)})
        return found.all()

    async def read_notes(self) -> Notes:
        async with self._database.transaction() as connection:
            rows = await connection.execute(_READ_NOTES, {"feed": self._feed, "kept": _NOTES_KEPT})
        return {key: json.loads(value) for key, value in rows}

    async def save_notes(self, notes: Notes, term: datetime) -> None:
        """Save the notes, unless another replica has taken the lease."""
        values = {"feed": self._feed, "term": term, "notes": json.dumps(notes)}
        async with self._database.transaction() as connection:
            await connection.execute(_SAVE_NOTES, values)
