"""Checks PostgreSQL's settings, replication and schema."""

from collections.abc import AsyncIterator, Iterator, Mapping

from sqlalchemy import text

from cashout_contracts.errors import CashoutError
from cashout_operator.doctor.findings import Finding, fault, note, ok
from cashout_operator.terminal import counted
from cashout_runtime.settings import Settings
from cashout_store.connections import check_pooling
from cashout_store.database import Database, require_standby
from cashout_store.migrate import check_schema

_SETTINGS = text("SELECT name, setting FROM pg_settings")
_STANDBYS = text("SELECT count(*) FROM pg_stat_replication")

_NEEDED_ON = {
    "fsync": "a power loss can lose or corrupt committed cashouts",
    "full_page_writes": "a power loss can corrupt the data",
    "synchronous_commit": "a crash loses cashouts that were reported as committed",
}
_TRANSACTIONS_AT_ONCE = 4
"""How many of a replica's transactions can each hold a batch's locks at one time."""


async def check_postgresql(
    settings: Settings, database: Database, replicas: int
) -> AsyncIterator[Finding]:
    pooling = await check_pooling(settings.database_url.get_secret_value())
    if pooling.warning:
        yield note("pooler", pooling.warning)
    else:
        yield ok("pooler", "connections through it work" if pooling.pooled else "there is none")

    async with database.transaction() as connection:
        server = {row.name: row.setting for row in await connection.execute(_SETTINGS)}
        standbys = await connection.scalar(_STANDBYS)
    for finding in _durability(server):
        yield finding
    yield await _replication(database, server, standbys)
    yield _lock_table(server, settings.batch_size, replicas)
    try:
        await check_schema(database)
    except CashoutError as error:
        yield fault("schema", str(error))
    else:
        yield ok("schema", "every migration is applied")


def _durability(server: Mapping[str, str]) -> Iterator[Finding]:
    off = [name for name in _NEEDED_ON if server[name] == "off"]
    for name in off:
        yield fault("durability", f"{name} is off: {_NEEDED_ON[name]}", f"Set {name} = on.")
    if not off:
        yield ok("durability", "a COMMIT waits for the disk")


async def _replication(database: Database, server: Mapping[str, str], standbys: int) -> Finding:
    if not server["synchronous_standby_names"]:
        if not standbys:
            return note(
                "replication",
                "PostgreSQL has one node",
                "To survive its loss, add a synchronous standby, unless its storage is replicated.",
            )
        return note(
            "replication",
            f"{counted(standbys, 'replica')} connected, and none is synchronous",
            "Name any that can be promoted in synchronous_standby_names. A failover to another "
            "stops the engine until `cashout recover` has run.",
        )
    if (level := server["synchronous_commit"]) not in ("on", "remote_apply"):
        return fault(
            "replication",
            f"synchronous_commit is {level}, so a COMMIT does not wait for the standby's disk",
            "Set synchronous_commit = on.",
        )
    try:
        async with database.transaction() as connection:
            await require_standby(connection)
    except CashoutError:
        return fault(
            "replication",
            "the synchronous standby confirms no COMMIT, so nothing can be paid",
            "Start the standby, and check its name against synchronous_standby_names.",
        )
    return ok("replication", "a synchronous standby confirms each COMMIT")


def _lock_table(server: Mapping[str, str], batch_size: int, replicas: int) -> Finding:
    sessions = int(server["max_connections"]) + int(server["max_prepared_transactions"])
    size = int(server["max_locks_per_transaction"]) * sessions
    needed = batch_size * _TRANSACTIONS_AT_ONCE * replicas
    found = f"it holds {size:,} locks, and {counted(replicas, 'replica')} can take {needed:,}"
    if needed <= size:
        return ok("lock table", found)
    return fault(
        "lock table",
        found,
        f"Set max_locks_per_transaction = {-(-needed // sessions)} or more, "
        "or lower CASHOUT_BATCH_SIZE.",
    )
