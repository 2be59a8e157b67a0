"""The migrations build the declared schema, and it refuses what the rules must never do."""

import asyncio
import re
import shutil
from pathlib import Path
from uuid import uuid4

import asyncpg
import pytest
from alembic import command

from cashout_commit.batch.bundles import OutboxRow
from cashout_commit.batch.rows import EventRow, LedgerEntry
from cashout_contracts.bets import Outcome
from cashout_domain.bets import Bet
from cashout_domain.operations import Operation
from cashout_local.scratch import run_async, scratch_database
from cashout_store import migrate, migrations, schema
from cashout_store.database import MAINTENANCE_SETTINGS, Database
from cashout_store.states import BET_IS_LIVE, BET_STATE
from tests.support.database import query
from tests.support.messages import settlement
from tests.support.waiting import eventually

# One line for each thing in the schema, as PostgreSQL itself describes it.
CATALOG = """
    WITH relation AS (SELECT * FROM pg_class WHERE relnamespace = 'public'::regnamespace)
    SELECT concat_ws(' ', relname, relkind, reloptions, pg_get_viewdef(oid), pg_get_indexdef(oid))
        AS line
    FROM relation
    UNION ALL
    SELECT concat_ws(
        ' ', relname, rank() OVER (PARTITION BY attrelid ORDER BY attnum), attname,
        format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity,
        pg_get_expr(adbin, adrelid))
    FROM relation JOIN pg_attribute ON attrelid = relation.oid AND attnum > 0 AND NOT attisdropped
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    UNION ALL
    SELECT concat_ws(' ', relname, conname, pg_get_constraintdef(pg_constraint.oid))
    FROM relation JOIN pg_constraint ON conrelid = relation.oid
    UNION ALL
    SELECT concat_ws(' ', relname, seqstart, seqincrement, seqcache, seqcycle)
    FROM relation JOIN pg_sequence ON seqrelid = relation.oid
    UNION ALL
    SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal
    UNION ALL
    SELECT regexp_replace(pg_get_functiondef(oid), '[[:space:]]+', ' ', 'g')
    FROM pg_proc WHERE pronamespace = 'public'::regnamespace
"""


@pytest.fixture(scope="module")
def paid_bet(engine):
    """Cashed out in part for 7.60, won for 24.00, and then resettled as void for 6.00."""
    client = engine.client
    bet = client.place()
    client.cash_out(bet, cashout_stake="4.00")
    client.ask(settlement(bet, "won", "40.00"))
    client.ask(settlement(bet, "void", revision=2))
    return bet


@pytest.fixture
def declared_url(servers):
    """A database created from the declared schema, with no migration."""

    async def create(url):
        database = Database(url)
        try:
            async with database.transaction(MAINTENANCE_SETTINGS) as connection:
                await connection.run_sync(schema.metadata.create_all)
        finally:
            await database.close()

    with scratch_database(servers.database_url, f"declared_{uuid4().hex}") as url:
        run_async(create(url))
        yield url


@pytest.fixture
def migrated_url(servers):
    with scratch_database(servers.database_url, f"migrated_{uuid4().hex}") as url:
        run_async(migrate.upgrade(url))
        yield url


def catalog(url):
    return {row["line"] for row in query(url, CATALOG) if migrate.VERSION_TABLE not in row["line"]}


def test_the_migrated_schema_is_the_declared_one(migrated_url, declared_url):
    assert catalog(migrated_url) == catalog(declared_url)


def test_the_comparison_sees_every_kind_of_change(declared_url):
    for change in (
        "ALTER TABLE bets ALTER live_orders DROP DEFAULT",
        "ALTER TABLE bets ALTER eligible DROP NOT NULL",
        "ALTER TABLE bets SET (fillfactor = 90)",
        "ALTER TABLE bets DROP CONSTRAINT bets_stake_is_positive,"
        " ADD CONSTRAINT bets_stake_is_positive CHECK (stake_minor >= 0)",
        'ALTER TABLE outbox ALTER message_id TYPE text COLLATE "C"',
        "ALTER TABLE outbox ALTER id SET CACHE 10",
        "DO $$ BEGIN DROP INDEX bets_due; CREATE INDEX bets_due ON bets (due_at); END $$",
        "CREATE OR REPLACE VIEW order_view AS SELECT * FROM orders",
        "ALTER TYPE journaled_outbox_row ALTER ATTRIBUTE topic TYPE bytea",
        "DROP TRIGGER ledger_is_append_only ON ledger",
        "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN RETURN NULL; END'",
    ):
        before = catalog(declared_url)
        query(declared_url, change)
        assert catalog(declared_url) != before, change


async def test_a_migration_that_loses_a_deadlock_to_a_running_service_is_run_again(servers):
    with scratch_database(servers.database_url, name := f"live_{uuid4().hex}") as url:
        query(url, f"ALTER DATABASE {name} SET deadlock_timeout = '3s'")
        async with Database(url) as database, database.transaction() as connection:
            await connection.run_sync(lambda each: command.upgrade(migrate._config(each), "0011"))
        service = await asyncpg.connect(url, server_settings={"deadlock_timeout": "60s"})
        async with service.transaction():
            await service.execute("SELECT FROM policy_view")
            upgrade = asyncio.create_task(migrate.upgrade(url))
            waiting = (
                "SELECT FROM pg_locks WHERE NOT granted AND relation = 'policy_view'::regclass"
            )
            await asyncio.to_thread(eventually, lambda: query(url, waiting))
            await service.execute("SELECT FROM market_view")
        await service.close()
        assert await upgrade >= "0012"


def test_a_drafted_migration_holds_just_what_is_missing(migrated_url, tmp_path, monkeypatch):
    scripts = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "migrations")
    monkeypatch.setattr(migrate, "_SCRIPT_LOCATION", str(scripts))
    expected = catalog(migrated_url)
    query(migrated_url, "DROP INDEX bets_due")

    drafted = Path(run_async(migrate.draft(migrated_url, "Index due bets"))).read_text()

    assert re.findall(r"op\.(\w+)\(", drafted) == ["create_index"]
    run_async(migrate.upgrade(migrated_url))
    assert catalog(migrated_url) == expected


@pytest.mark.parametrize("outcome", [None, *Outcome])
@pytest.mark.parametrize("cashed_minor", [0, 400, 1000])
def test_sql_and_python_agree_on_a_bets_state(servers, cashed_minor, outcome):
    bet = Bet("bet", "account", "EUR", 2, 1000, (), cashed_minor=cashed_minor, outcome=outcome)
    [row] = query(
        servers.database_url,
        f"SELECT {BET_STATE} AS state, {BET_IS_LIVE} AS live"
        " FROM (VALUES (1000, $1::bigint, $2::text)) AS bet (stake_minor, cashed_minor, outcome)",
        cashed_minor,
        outcome,
    )
    assert row["state"] == bet.state
    assert row["live"] == (cashed_minor < 1000 and outcome in (None, Outcome.REOPENED))


@pytest.mark.parametrize(
    ("row_type", "row"),
    [
        ("bet_events_row", EventRow),
        ("priced_operations_row", Operation),
        ("traced_ledger_row", LedgerEntry),
        ("journaled_outbox_row", OutboxRow),
    ],
)
def test_a_row_type_has_the_fields_of_its_tuple_in_order(engine, row_type, row):
    fields = engine.query(
        "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) ORDER BY attnum",
        row_type,
    )
    assert tuple(field["attname"] for field in fields) == row._fields


def test_migrating_again_changes_nothing(engine, paid_bet):
    again = engine.run("migrate")
    assert (again.returncode, again.stderr) == (0, "")
    assert "Created 0 topics" in again.stdout
    assert engine.client.ask(paid_bet)["replayed"]


def test_the_ledger_has_one_entry_for_each_event_that_moves_money(engine, paid_bet):
    entries = engine.query(
        "SELECT event_id, debit, credit, amount_minor FROM ledger"
        " WHERE bet_id = $1 ORDER BY bet_version",
        paid_bet["bet_id"],
    )
    _, cashed, won, voided = (event["event_id"] for event in engine.client.events(paid_bet, 4))
    assert [tuple(entry.values()) for entry in entries] == [
        (cashed, "house:cashouts", "customer", 760),
        (won, "house:settlements", "customer", 2400),
        (voided, "customer", "house:settlements", 1800),
    ]


@pytest.mark.parametrize("table", ["ledger", "bet_events"])
@pytest.mark.parametrize(
    "statement", ["UPDATE {} SET bet_id = bet_id", "DELETE FROM {}", "TRUNCATE {}"]
)
def test_history_is_append_only(engine, paid_bet, table, statement):
    with pytest.raises(asyncpg.RestrictViolationError, match="append-only"):
        engine.query(statement.format(table))


@pytest.mark.parametrize(
    ("statement", "constraint"),
    [
        ("INSERT INTO ledger SELECT * FROM ledger", "ledger_pays_a_source_once"),
        (
            "INSERT INTO ledger SELECT bet_id, source || '+', 9, '', '', credit, debit, 1, '', 2,"
            " now() FROM ledger",
            "ledger_is_between_house_and_customer",
        ),
        ("UPDATE bets SET cashed_minor = -1, cashout_paid_minor = 0", "bets_stake_is_sold_once"),
        (
            "UPDATE bets SET cashed_minor = stake_minor + 1, settlement_paid_minor = 0",
            "bets_stake_is_sold_once",
        ),
        ("UPDATE bets SET cashed_minor = stake_minor", "bets_settlement_pays_for_stake"),
        ("UPDATE bets SET cashed_minor = 0", "bets_cashouts_pay_for_stake"),
        ("UPDATE bets SET pending = '{}', due_at = now()", "bets_pending_only_while_open"),
    ],
)
def test_a_named_constraint_backs_each_money_rule(engine, paid_bet, statement, constraint):
    with pytest.raises(asyncpg.IntegrityConstraintViolationError, match=constraint):
        engine.query(f"{statement} WHERE bet_id = $1", paid_bet["bet_id"])


@pytest.mark.parametrize("view", ["bet_view", "market_view"])
def test_a_published_view_is_read_only(engine, view):
    with pytest.raises(asyncpg.PostgresError, match="cannot delete from view"):
        engine.query(f"DELETE FROM {view}")
