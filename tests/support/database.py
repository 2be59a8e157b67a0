"""Looking into PostgreSQL from a synchronous test."""

import asyncio
from contextlib import contextmanager
from urllib.parse import urlsplit

import asyncpg
from sqlalchemy import text

from cashout_local.scratch import run_async
from cashout_store.database import Database


def query(url, statement, *arguments):
    """Run one statement on a connection of its own, and return its rows as dicts."""

    async def fetch():
        connection = await asyncpg.connect(url, statement_cache_size=0)  # It may be a pooler.
        try:
            return [dict(row) for row in await connection.fetch(statement, *arguments)]
        finally:
            await connection.close()

    return run_async(fetch())


@contextmanager
def open_transaction(url, statement):
    """Another client runs the statement, and leaves its snapshot open until the block ends."""
    with asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(url))
        try:
            runner.run(connection.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {statement}"))
            yield
        finally:
            runner.run(connection.close())


async def read_one(url, statement, **options):
    """A query's one value, read through the engine's own connection code."""
    async with Database(url, **options) as database, database.transaction() as connection:
        return await connection.scalar(text(statement))


def with_login(url, user, password):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{user}:{password}@{parts.netloc.rpartition('@')[2]}").geturl()
