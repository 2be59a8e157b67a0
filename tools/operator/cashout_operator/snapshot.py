"""Reads the store as it stood at one moment, while the services go on writing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import text

from cashout_runtime.settings import StoreSettings
from cashout_store.database import MAINTENANCE_SETTINGS, Connection, Database

# A cursor is otherwise planned to give its first rows early, at the cost of the rest.
_SETTINGS = {**MAINTENANCE_SETTINGS, "cursor_tuple_fraction": "1", "work_mem": "64MB", "jit": "off"}
_PAGE_ROWS = 2000


@asynccontextmanager
async def snapshot(settings: StoreSettings) -> AsyncIterator[Connection]:
    async with (
        Database(settings.database_url.get_secret_value(), timeout_seconds=None) as database,
        database.transaction(_SETTINGS, snapshot=True) as connection,
    ):
        yield connection


async def stream(connection: Connection, query: str, **values: object) -> AsyncIterator[Any]:
    """Yield a query's rows, keeping one page of them in memory at a time."""
    async with connection.stream(text(query), values) as result:
        async for page in result.partitions(_PAGE_ROWS):
            for row in page:
                yield row
