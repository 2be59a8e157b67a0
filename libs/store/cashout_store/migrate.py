"""Applying migrations, checking that they have been applied, and drafting new ones."""

import warnings
from functools import cache

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.script import Script, ScriptDirectory

from cashout_store.database import MAINTENANCE_SETTINGS, Database, LockSpace, lock, retry_races
from cashout_store.errors import StoreFaultError

VERSION_TABLE = "cashout_schema_version"
_SCRIPT_LOCATION = "cashout_store:migrations"
_REVISION = sqlalchemy.text(f"SELECT version_num FROM {VERSION_TABLE}")


@retry_races
async def upgrade(url: str) -> str:
    """Apply the missing migrations in one transaction, and return the schema's revision.

    It can lose a deadlock to a service that is still running.
    """
    database = Database(url, timeout_seconds=None)
    async with database, database.transaction(MAINTENANCE_SETTINGS) as connection:
        await lock(connection, LockSpace.MIGRATION, ["schema"])
        await connection.run_sync(_upgrade)
        return str(await connection.scalar(_REVISION))


async def check_schema(database: Database) -> None:
    """Raise if the schema is older than this code. A newer one may still serve it."""
    async with database.transaction() as connection:
        revision = await connection.scalar(_REVISION)
    if revision is None or revision < _head():
        raise StoreFaultError(f"the schema is older than {_head()}: run `cashout migrate`")


async def draft(url: str, message: str) -> str:
    """Write a migration from this database's schema to the declared one, and return its path."""
    async with Database(url) as database, database.transaction(MAINTENANCE_SETTINGS) as connection:
        return await connection.run_sync(_draft, message)


def _config(connection: sqlalchemy.Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", _SCRIPT_LOCATION)
    return config


@cache
def _head() -> str:
    return str(ScriptDirectory.from_config(_config()).get_current_head())


def _upgrade(connection: sqlalchemy.Connection) -> None:
    known = sqlalchemy.inspect(connection).has_table(VERSION_TABLE)
    if known and (connection.scalar(_REVISION) or "") > _head():
        return  # A later release has already migrated this database.
    command.upgrade(_config(connection), "head")


def _draft(connection: sqlalchemy.Connection, message: str) -> str:
    # Revisions are numbered in order, so that comparing two tells which is newer.
    revision = f"{int(_head()) + 1:04}"
    with warnings.catch_warnings():
        # SQLAlchemy warns about its own argument when it reflects a NOT VALID check.
        warnings.filterwarnings("ignore", "Can't validate argument 'dialect_options'")
        script = command.revision(_config(connection), message, autogenerate=True, rev_id=revision)
    assert isinstance(script, Script)
    return script.path
