"""A real primary and its synchronous standby."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from cashout_local.scratch import Servers
from cashout_local.stack import Postgres
from cashout_local.stack.ports import HOST
from cashout_store.database import MAINTENANCE_SETTINGS, Database, has_standby, require_standby
from cashout_store.errors import StoreDownError
from tests.support.backups import follow
from tests.support.checks import expect
from tests.support.database import query
from tests.support.engine import Engine, running_engine
from tests.support.messages import cashout, settlement
from tests.support.standby import clone
from tests.support.waiting import eventually
from tests.support.wallet import FakeWallet

WAITING_FOR_STANDBY = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


class Pair:
    def __init__(self, engine: Engine, primary, standby, wallet):
        self.engine, self.primary, self.standby, self.wallet = engine, primary, standby, wallet
        url = urlsplit(engine.database_url)
        login = url.netloc.rpartition("@")[0]
        self.standby_url = url._replace(netloc=f"{login}@{standby.address}").geturl()
        self.url = url._replace(netloc=f"{login}@{primary.address},{standby.address}").geturl()

    def configure_primary(self, name, value):
        query(self.primary.url, f"ALTER SYSTEM SET {name} = '{value}'")
        query(self.primary.url, "SELECT pg_reload_conf()")

    def cancel_waits(self):
        """PostgreSQL then reports each COMMIT as a success, with only a warning."""
        return self.engine.query(f"SELECT pg_cancel_backend(pid) {WAITING_FOR_STANDBY}")

    def promote(self):
        follow("Fail over", self.engine, STANDBY_URL=self.standby_url)


@pytest.fixture
def pair(servers, tmp_path):
    with Postgres(tmp_path / "primary") as primary, FakeWallet() as wallet:
        private = Servers(servers.kafka_bootstrap, primary.url)
        with (
            running_engine(
                private, tmp_path, (), quote_ttl_seconds=600, **wallet.settings
            ) as engine,
            clone(primary, tmp_path / "standby", standby=True) as standby,
        ):
            yield Pair(engine, primary, standby, wallet)
            engine.stop()
            if not primary.running:
                primary.start()
            query(primary.url, "ALTER SYSTEM RESET ALL")
            query(primary.url, "SELECT pg_reload_conf()")
            eventually(
                lambda: (
                    query(primary.url, "SHOW transaction_read_only")
                    == [{"transaction_read_only": "off"}]
                )
            )


def stored_answer_status(engine, tap):
    token = engine.run("token", tap["account_id"]).stdout.strip()
    path = f"/v1/bets/{tap['bet_id']}/cashouts/{tap['idempotency_key']}"
    with closing(HTTPConnection(HOST, engine.replica("gateway").port, timeout=30)) as connection:
        connection.request("GET", path, headers={"authorization": f"Bearer {token}"})
        with connection.getresponse() as response:
            return response.status, json.load(response).get("status")


def test_nothing_leaves_before_the_standby_has_it(pair):
    engine, client = pair.engine, pair.engine.client
    pair.configure_primary("synchronous_standby_names", "*")
    # Intake cannot write either while the standby is away, and its limit is not the subject here.
    settings = {"database_url": pair.url, "max_intake_lag_seconds": 60}
    engine.start("quote", "commit", "notifier", "gateway", **settings)
    bet = client.place()
    tap = cashout(client.offer(bet))

    pair.standby.kill()
    sent = client.send(tap)

    cancel_waits = pair.cancel_waits
    eventually(lambda: cancel_waits() and engine.query("SELECT 1 FROM ledger"), "a local payment")
    relay_failed = lambda: "standby" in engine.replica("commit").problems().get("relay", "")  # noqa: E731
    eventually(lambda: cancel_waits() and relay_failed(), "the relay to refuse to publish")
    assert stored_answer_status(engine, tap) == (503, 503)
    assert not client.records("events", type="cashout.committed")
    assert not client.records("results", status="committed")
    assert not pair.wallet.calls

    pair.primary.kill()
    pair.standby.start()
    assert query(pair.standby_url, "SELECT 1 FROM ledger") == []
    pair.promote()

    expect(client.final_answer(sent), status="committed", replayed=False)
    expect(client.ask(settlement(bet, "won", "40.00")), payout="0.00")
    eventually(lambda: pair.wallet.balances[bet["account_id"]] == 19, "the one payment")
    copies = {record.value for record in client.records("events", type="cashout.committed")}
    assert len(copies) == 1


async def test_a_standby_that_becomes_synchronous_during_a_transaction_is_waited_for(pair):
    pair.standby.kill()

    def commits_wait():
        write = "SELECT pg_logical_emit_message(true, 'test', '')"
        with ThreadPoolExecutor(1) as pool:
            written = pool.submit(pair.engine.query, write)
            return eventually(lambda: pair.cancel_waits() or written.done()) is not True

    async def read_and_commit():
        async with database.transaction(MAINTENANCE_SETTINGS) as connection:
            assert not await has_standby(connection)
            pair.configure_primary("synchronous_standby_names", "*")
            eventually(commits_wait, "the setting to take effect")
            assert await has_standby(connection)
            await require_standby(connection)

    async with Database(pair.engine.database_url) as database:
        reading = asyncio.create_task(read_and_commit())
        while not (await asyncio.wait([reading], timeout=0.05))[0]:
            pair.cancel_waits()
        with pytest.raises(StoreDownError, match="the standby confirmed no COMMIT"):
            await reading


def test_services_leave_a_server_that_has_become_read_only(pair):
    engine, client = pair.engine, pair.engine.client
    engine.start("quote", "commit", database_url=pair.url)
    bet = client.place()
    eventually(lambda: query(pair.standby_url, "SELECT 1 FROM bets"), "the standby to catch up")

    pair.configure_primary("default_transaction_read_only", "on")
    pair.promote()

    expect(client.ask(settlement(bet, "void")), status="applied")
    assert query(pair.standby_url, "SELECT amount_minor FROM ledger") == [{"amount_minor": 1000}]
    engine.replica("quote").wait_ready()
