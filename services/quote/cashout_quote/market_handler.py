"""The handler of `markets`, and the loop that applies the updates that it has deferred."""

import asyncio
from collections.abc import Sequence

from cashout_contracts.topics import Topic
from cashout_kafka.answers import publish_dead_letters
from cashout_kafka.publisher import Publisher
from cashout_kafka.records import Outgoing, Record
from cashout_quote.intake.deferred import (
    DeferredRecord,
    defer,
    delete_deferred,
    read_deferred_before,
    read_deferred_page,
)
from cashout_quote.intake.records import parse_markets, split_by_size
from cashout_quote.intake.save import store_markets
from cashout_quote.intake.sources import store_heartbeats
from cashout_quote.intake_lag import IntakeOffsets
from cashout_quote.settings import Settings
from cashout_runtime.loops import Loop
from cashout_store.database import Database, retry_races, store_id

_DEFER_AT_BACKLOG = 5000
"""Applying this many records takes about a second."""
_GIVE_WAY_AT_BACKLOG = 1000
"""From here on, the loop pauses between its pages."""


class MarketHandler:
    """Stores a batch's market updates first, and then its heartbeats, which vouch for them."""

    def __init__(
        self, database: Database, publisher: Publisher, offsets: IntakeOffsets, settings: Settings
    ) -> None:
        self.deferred_loop = Loop(
            "deferred updates", self._apply_deferred_page, idle_seconds=0.2, quiet_seconds=5
        )
        self._database = database
        self._publisher = publisher
        self._offsets = offsets
        self._topic_name = settings.topic(Topic.MARKETS)
        self._guard = settings.jump_guard()
        self._terms = settings.terms()
        self._after_market = ""

    async def handle(self, records: Sequence[Record]) -> None:
        async with self._database.transaction() as connection:
            if self._offsets.backlog >= _DEFER_AT_BACKLOG:
                records = await defer(connection, records)
                self.deferred_loop.expect_work()
            # These go first. Applied later, one could reopen a market that a tombstone has closed.
            deferred = await read_deferred_before(connection, self._topic_name, records)
        await self._apply(deferred, records)

    @retry_races
    async def _apply_deferred_page(self) -> bool:
        share = self._offsets.share
        if share is None or self._offsets.backlog >= _DEFER_AT_BACKLOG:
            self.deferred_loop.expect_work()
            return False
        after = self._after_market
        async with self._database.transaction() as connection:
            page = await read_deferred_page(connection, self._topic_name, share, after)
            read_from = store_id(connection)
        # A restore in between would undo the updates, and their rows would still be deleted.
        with self._offsets.require_store(read_from):
            await self._apply(page, [])
        self._after_market = page[-1].market_id if page else ""
        if not (page or after):
            return False
        self.deferred_loop.expect_work()
        return self._offsets.backlog < _GIVE_WAY_AT_BACKLOG

    async def _apply(self, deferred: Sequence[DeferredRecord], records: Sequence[Record]) -> None:
        dead_letters: list[Outgoing] = []
        for part in split_by_size([*deferred, *records]):
            # Parsing is slow, and on the event loop it would hold up heartbeats and other topics.
            batch = await asyncio.to_thread(parse_markets, part)
            await store_markets(self._database, batch.changes, self._guard, self._terms)
            await store_heartbeats(self._database, batch.heartbeats)
            dead_letters += batch.dead_letters
        await publish_dead_letters(self._publisher, dead_letters)
        if deferred:
            async with self._database.transaction() as connection:
                await delete_deferred(connection, deferred)
