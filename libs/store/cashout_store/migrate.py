"""Bringing the schema up to date, and checking that it is."""

from functools import cache

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from cashout_store.database import LONG, Database, LockSpace, lock
from cashout_store.errors import StoreFaultError

VERSION_TABLE = "cashout_schema_version"
_REVISION = sqlalchemy.text(f"SELECT version_num FROM {VERSION_TABLE}")


async def upgrade(url: str) -> str:
    """Apply what is missing, in one transaction, and return the revision. Safe to run twice."""
    database = Database(url, patience_seconds=None)
    try:
        async with database.transaction(LONG) as connection:
            await lock(connection, LockSpace.MIGRATION, ["schema"])
            await connection.run_sync(_upgrade)
            return str(await connection.scalar(_REVISION))
    finally:
        await database.close()


async def check_schema(database: Database) -> None:
    """Revisions are numbered in order. A later one is fine, since migrations expand first."""
    async with database.transaction() as connection:
        revision = await connection.scalar(_REVISION)
    if revision is None or revision < _head():
        raise StoreFaultError(f"the schema is older than {_head()}: run `cashout migrate`")


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "cashout_store:migrations")
    return config


@cache
def _head() -> str:
    return str(ScriptDirectory.from_config(_config()).get_current_head())


def _upgrade(connection: sqlalchemy.Connection) -> None:
    known = sqlalchemy.inspect(connection).has_table(VERSION_TABLE)
    if known and (connection.scalar(_REVISION) or "") > _head():
        return  # A later release has been here.
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
