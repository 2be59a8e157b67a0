"""The engine behind a real PgBouncer."""

import os
import shutil
import socket
from contextlib import suppress
from urllib.parse import urlsplit
from uuid import uuid4

import pytest
from sqlalchemy import text

from cashout_local.scratch import Servers, scratch_database
from cashout_local.stack import Postgres
from cashout_local.stack.ports import HOST, port_for
from cashout_local.stack.process import Server
from cashout_store.connections import check_pooling
from cashout_store.database import Database
from cashout_store.errors import StoreDownError, StoreFaultError
from tests.support.database import read_one, with_login
from tests.support.doctor import examine, faults, only_fault
from tests.support.engine import running_engine
from tests.support.standby import clone, promote
from tests.support.whole_flow import whole_flow

# Each transaction gets the next of the server's connections, wiped of all that the last one left.
CONFIGURATION = """
[databases]
* = host={server.hostname} port={server.port}
[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = {mode}
server_round_robin = 1
server_reset_query_always = 1
"""


class PgBouncer(Server):
    def __init__(self, directory, server_url, mode="transaction"):
        super().__init__(directory, "pgbouncer")
        self.port = port_for(self.directory, self.name)
        server = urlsplit(server_url)
        netloc = f"{server.username}:{server.password}@{HOST}:{self.port}"
        self.url = server._replace(netloc=netloc).geturl()
        self._files = self.directory / "pgbouncer"
        self._files.mkdir()
        (self._files / "users.txt").write_text(f'"{server.username}" "{server.password}"\n')
        (self._files / "pgbouncer.ini").write_text(
            CONFIGURATION.format(server=server, host=HOST, port=self.port, mode=mode)
        )

    def launch(self):
        user = ["--user=nobody"] if os.geteuid() == 0 else []  # It refuses to run as root.
        self._launch([program(), *user, "pgbouncer.ini"], cwd=self._files)

    def is_ready(self):
        with suppress(OSError), socket.create_connection((HOST, self.port)):
            return True
        return False


def program():
    found = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not installed")
    return found


@pytest.fixture
def pooler(servers, tmp_path):
    with PgBouncer(tmp_path, servers.database_url) as pooler:
        yield pooler


def test_the_whole_engine_works_in_transaction_mode(servers, pooler, tmp_path):
    with whole_flow(Servers(servers.kafka_bootstrap, pooler.url), tmp_path) as flow:
        flow.run()
        assert "prepared statement" not in flow.logs()


@pytest.mark.parametrize("options", ["", "?pgbouncer=true", "?application_name=bets"])
async def test_a_pooler_is_noticed_and_needs_no_setting(pooler, options):
    assert await check_pooling(pooler.url + options) == (True, None)


async def test_a_cursor_is_opened_again_after_other_statements(pooler):
    rows = text("SELECT unnest(CAST(:numbers AS bigint[]))")
    async with Database(pooler.url) as database:
        for numbers in ([1, 2], [3]):
            async with database.transaction() as connection:
                result = await connection.stream_scalars(rows, {"numbers": numbers})
                assert await connection.scalar(text("SELECT 0")) == 0
                assert await result.all() == numbers


async def test_keeping_statements_behind_a_pooler_that_cannot_is_named(pooler):
    url = f"{pooler.url}?prepared_statements=true"
    assert "max_prepared_statements" in (await check_pooling(url)).warning
    async with Database(url) as database:
        async with database.transaction():
            pass
        with pytest.raises(StoreFaultError, match="prepared_statements=false"):
            async with database.transaction():
                pass


async def test_statement_mode_is_named(servers, tmp_path):
    with (
        PgBouncer(tmp_path, servers.database_url, "statement") as pooler,
        pytest.raises(StoreDownError, match="pool_mode to transaction"),
    ):
        await check_pooling(pooler.url)


def test_the_doctor_passes_transaction_mode_and_not_statement_mode(servers, pooler, tmp_path):
    with running_engine(Servers(servers.kafka_bootstrap, pooler.url), tmp_path, ()) as engine:
        assert faults(examine(engine)) == []
        with PgBouncer(tmp_path / "other", servers.database_url, "statement") as other:
            assert "pool_mode to transaction" in only_fault(engine, database_url=other.url)


async def test_each_refusal_of_the_pooler_names_its_cause(pooler):
    url = urlsplit(pooler.url)
    mistakes = {
        "search_path.*ALTER ROLE": f"{pooler.url}?search_path=bets",
        "authentication failed": with_login(pooler.url, url.username, "hunter2"),
        "does not exist": url._replace(path="/absent").geturl(),
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(StoreDownError, match=cause):
            await check_pooling(mistake)


async def test_losing_the_database_behind_a_pooler_is_an_outage(servers, pooler):
    name = f"pooled_{uuid4().hex}"
    async with Database(urlsplit(pooler.url)._replace(path=f"/{name}").geturl()) as database:
        with scratch_database(servers.database_url, name):
            async with database.transaction():
                pass
        for _ in ("on the open connection", "on a new one"):
            with pytest.raises(StoreDownError):
                async with database.transaction():
                    pass


async def test_a_standby_behind_a_pooler_is_used_once_it_is_promoted(tmp_path):
    with (
        Postgres(tmp_path / "primary") as primary,
        clone(primary, tmp_path / "standby", standby=True) as standby,
        PgBouncer(tmp_path, standby.url) as pooler,
    ):
        with pytest.raises(StoreDownError, match="read-only"):
            await read_one(pooler.url, "SELECT 1", primary_only=True)
        promote(standby)
        assert await read_one(pooler.url, "SELECT 1", primary_only=True) == 1
