"""Market intake. It has a consumer of its own, so a rush of requests cannot delay a suspension."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import read_id
from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_contracts.parsing import parse, salvage
from cashout_contracts.topics import Topic
from cashout_quote import writes
from cashout_quote.rules.jumps import JumpGuard
from cashout_quote.rules.markets import guard_jumps, take_halt, take_update
from cashout_runtime.kafka.answers import dead_letter_record
from cashout_runtime.kafka.publisher import Publisher
from cashout_runtime.kafka.records import Outgoing, Record
from cashout_store.database import Database, retry_races

_LOG_APPEND_TIME = 1
_EPOCH = datetime.fromtimestamp(0, UTC)


class _News(NamedTuple):
    market_id: str
    content: MarketUpdated | MarketStatus
    """A status alone stands for a tombstone or an unreadable update."""
    record: Record


class MarketIntake:
    def __init__(self, database: Database, publisher: Publisher, guard: JumpGuard) -> None:
        self._database = database
        self._publisher = publisher
        self._guard = guard

    async def handle(self, records: Sequence[Record]) -> None:
        news: list[_News] = []
        dead_letters: list[Outgoing] = []
        for record in records:
            if record.value is None and (market_id := _key_of(record)):
                news.append(_News(market_id, MarketStatus.CLOSED, record))
                continue
            try:
                update = parse(Topic.MARKETS, record.value)
                assert isinstance(update, MarketUpdated)
                news.append(_News(update.market_id, update, record))
            except InvalidMessageError as error:
                dead_letters.append(dead_letter_record("quote", record, error))
                # It may have been a suspension, so the last good price cannot be trusted.
                if market_id := salvage(record.value).get("market_id") or _key_of(record):
                    news.append(_News(market_id, MarketStatus.SUSPENDED, record))
        await self._store(news)
        await self._publisher.publish(dead_letters)

    @retry_races
    async def _store(self, news: Sequence[_News]) -> None:
        async with self._database.transaction() as connection:
            now, before = await writes.lock_markets(connection, {n.market_id for n in news})
            markets = dict(before)
            for market_id, content, record in news:
                stored, arrived_at = markets.get(market_id), _arrival(record, now)
                if isinstance(content, MarketUpdated):
                    updated = take_update(stored, content, arrived_at)
                    markets[market_id] = guard_jumps(stored, updated, self._guard, now)
                else:
                    markets[market_id] = take_halt(stored, market_id, content, arrived_at)
            changed = [market for name, market in markets.items() if market != before.get(name)]
            await writes.save_markets(connection, changed)


def _arrival(record: Record, now: datetime) -> datetime:
    """When the broker took the record. Reading it late must not make its prices look fresh."""
    if record.timestamp_type != _LOG_APPEND_TIME:
        return now
    return min(now, _EPOCH + timedelta(milliseconds=record.timestamp))


def _key_of(record: Record) -> str | None:
    try:
        return read_id((record.key or b"").decode())
    except ValueError:
        return None
