"""Finds and resets markets whose stored sequence is so high that their updates are ignored."""

import asyncio
import secrets
import time
from typing import Any

from sqlalchemy import Row, text

from cashout_contracts.errors import CashoutError
from cashout_contracts.markets import ResetMarket
from cashout_contracts.topics import Topic
from cashout_kafka.publisher import Publisher
from cashout_kafka.records import Outgoing
from cashout_runtime.settings import Settings, StoreSettings
from cashout_store.database import Database
from cashout_store.schema.quote import STUCK_AFTER_UPDATES

_LIST = text(f"""
    SELECT market_id, sequence, ignored_updates FROM markets
    WHERE ignored_updates >= {STUCK_AFTER_UPDATES} ORDER BY market_id
""")
_RESETS = text("""
    SELECT (SELECT count(*) FROM market_resets WHERE market_id = :market_id), partition
    FROM markets WHERE market_id = :market_id
""")
_WAIT_SECONDS = 30


async def list_stuck(settings: StoreSettings) -> list[tuple[str, int, int]]:
    """List each stuck market's id, its stored sequence and how many updates were ignored."""
    async with (
        Database(settings.database_url.get_secret_value()) as database,
        database.transaction() as connection,
    ):
        return [(row[0], row[1], row[2]) for row in await connection.execute(_LIST)]


async def reset(settings: Settings, market_id: str) -> bool:
    """Publish a reset, and wait until quote has stored it. False if there is no such market."""
    async with (
        Database(settings.database_url.get_secret_value()) as database,
        Publisher(settings) as publisher,
    ):
        if (before := await _read_resets(database, market_id)) is None:
            return False
        # A unique key saves the reset from compaction. The market's partition keeps it in order.
        key, value = f"reset:{secrets.token_hex(16)}", ResetMarket(market_id=market_id).to_json()
        count = await publisher.count_partitions(Topic.MARKETS)
        partition = before.partition if (before.partition or 0) < count else None
        await publisher.publish([Outgoing(Topic.MARKETS, key.encode(), value, (), partition)])
        deadline = time.monotonic() + _WAIT_SECONDS
        while (found := await _read_resets(database, market_id)) and found[0] == before[0]:
            if time.monotonic() > deadline:
                raise CashoutError("Kafka has the reset, but quote has not read it. Is it running?")
            await asyncio.sleep(0.1)
        return True


async def _read_resets(database: Database, market_id: str) -> Row[Any] | None:
    async with database.transaction() as connection:
        return (await connection.execute(_RESETS, {"market_id": market_id})).first()
