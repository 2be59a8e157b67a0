"""The roles of deploy/grants.sql: enough for the work, and no more."""

from urllib.parse import urlsplit

import asyncpg
import pytest

from cashout_store import schema
from tests.support import messages
from tests.support.database import query
from tests.support.operator import operate
from tests.support.roles import ROLES, SERVICES, run_grants
from tests.support.waiting import eventually
from tests.support.whole_flow import whole_flow

REPAIRED_BY_OPERATOR = {"deliveries", "transfers", "webhook_pauses"}
RIGHTS = """
    SELECT relname AS name, has_table_privilege(oid, 'SELECT') AS reads,
        has_any_column_privilege(oid, 'INSERT, UPDATE')
            OR has_table_privilege(oid, 'DELETE, TRUNCATE, TRIGGER') AS writes
    FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v')
"""


@pytest.fixture(scope="module")
def flow(servers, tmp_path_factory):
    with whole_flow(servers, tmp_path_factory.mktemp("roles"), roles=True) as flow:
        yield flow


def writer_of(table):
    """By the module that declares it. A later module may import a table from an earlier one."""
    if hasattr(schema.offsets, table.name):
        return table.name.removesuffix("_offsets")
    modules = [
        ("commit", schema.commit),
        ("quote", schema.quote),
        ("quote", schema.controls),
        ("notifier", schema.notifier),
        ("feed", schema.feed),
        ("operator", schema.redrive),
        ("owner", schema.recover),
    ]
    return next(role for role, module in modules if hasattr(module, table.name))


def granted(flow, role, right):
    return {row["name"] for row in query(flow.engine.role_urls[role], RIGHTS) if row[right]}


def own_tables(role):
    tables = schema.metadata.tables.values()
    return {table.name for table in tables if not table.is_view and writer_of(table) == role}


def test_the_whole_engine_works_under_the_roles(flow):
    flow.run()
    assert "permission denied" not in flow.logs()
    connected = flow.engine.query(
        "SELECT usename FROM pg_stat_activity"
        " WHERE datname = current_database() AND backend_type = 'client backend'"
    )
    logins = {urlsplit(flow.engine.role_urls[service]).username for service in SERVICES}
    assert logins <= {row["usename"] for row in connected}


@pytest.mark.parametrize("role", ROLES)
def test_a_role_writes_its_own_tables_and_no_others(flow, role):
    repaired = REPAIRED_BY_OPERATOR if role == "operator" else set()
    assert granted(flow, role, "writes") == own_tables(role) | repaired


@pytest.mark.parametrize("role", ROLES)
def test_a_service_reads_other_tables_only_through_views(flow, role):
    tables = schema.metadata.tables.values()
    shared = {table.name for table in tables if table.is_view or role == "operator"}
    assert granted(flow, role, "reads") == own_tables(role) | shared | {"cashout_schema_version"}


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        ("operator", "UPDATE transfers SET amount = 1"),
        ("notifier", "DELETE FROM transfers"),
        ("commit", "DELETE FROM operations"),
        ("commit", "ALTER TABLE ledger DISABLE TRIGGER ledger_is_append_only"),
    ],
)
def test_no_role_can_undo_the_record_of_a_payment(flow, role, statement):
    with pytest.raises(asyncpg.InsufficientPrivilegeError):
        query(flow.engine.role_urls[role], statement)


def test_no_role_can_put_the_ledgers_trigger_on_a_table_of_its_own(flow):
    may_use = "SELECT has_function_privilege('queue_ledger_entries()', 'EXECUTE') AS granted"
    assert not any(query(flow.engine.role_urls[role], may_use)[0]["granted"] for role in ROLES)


def test_commit_sees_the_last_id_of_the_outbox(flow):
    """Without the right there is no error: PostgreSQL 18 answers null."""
    flow.client.place()
    last_id = "SELECT pg_sequence_last_value(pg_get_serial_sequence('outbox', 'id')) AS id"
    assert query(flow.engine.role_urls["commit"], last_id)[0]["id"] > 0
    assert query(flow.engine.role_urls["quote"], last_id)[0]["id"] is None


def test_a_missing_grant_is_named_and_running_the_grants_again_mends_it(flow):
    engine = flow.engine
    engine.query("REVOKE INSERT ON bet_events FROM cashout_commit")
    engine.query("GRANT UPDATE ON bets TO cashout_gateway")
    sent = flow.client.send(messages.bet())
    named = "permission denied for table bet_events"
    eventually(lambda: named in str(engine.replica("commit").problems()), "the table's name")

    run_grants(engine.role_urls["owner"])

    assert flow.client.answer(sent)["status"] == "applied"
    assert not granted(flow, "gateway", "writes")


def test_a_command_under_the_wrong_role_names_the_table(flow):
    done = operate(flow.engine.settings_as("operator"), "recover")
    assert done.exit_code == 2
    assert "permission denied for table recoveries" in done.stderr
