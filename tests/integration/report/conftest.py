"""One engine under the database's roles. Each test moves its cashouts to days of its own."""

import json
from contextlib import ExitStack
from datetime import datetime

import httpx
import pytest

from tests.support.customer import bearer
from tests.support.engine import running_engine
from tests.support.identity import signed
from tests.support.operator import operate
from tests.support.waiting import TIMEOUT_SECONDS

_MOVE = "UPDATE ledger SET posted_at = $2 WHERE event_id = $1"


@pytest.fixture(scope="package")
def engine(servers, tmp_path_factory):
    directory, services = tmp_path_factory.mktemp("report"), ("quote", "commit", "gateway")
    with running_engine(
        servers, directory, services, roles=True, rate_limit_per_second=1000
    ) as engine:
        for table in ("ledger", "bet_events"):
            engine.query(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        yield engine


@pytest.fixture(scope="package")
def move(engine):
    """Changes when a cashout was paid."""
    return lambda paid, at: engine.query(_MOVE, paid["cashout_id"], datetime.fromisoformat(at))


@pytest.fixture(scope="package")
def pay(engine, move):
    """Cashes out a bet as if at another time, and returns the cashout."""

    def pay_at(at, bet, **fields):
        move(paid := engine.client.cash_out(bet, **fields)["cashout"], at)
        return paid

    return pay_at


@pytest.fixture
def command(engine):
    return lambda *arguments: operate(engine.settings_as("operator"), "report", *arguments)


@pytest.fixture
def report(command):
    """The command's JSON, for options that are named as in a query."""

    def as_json(options):
        flags = (f"--{name.replace('_', '-')}={value}" for name, value in options.items())
        ended = command("--format=json", *flags)
        assert ended.exit_code == 0, ended.stderr
        return json.loads(ended.stdout)

    return as_json


@pytest.fixture
def staff(engine):
    """Makes an HTTP client that is signed in with a scope."""
    url, key = engine.replica("gateway").url, engine.settings["CASHOUT_JWT_KEY"]

    def sign_in(scope="finance", subject="desk"):
        headers = bearer(signed(key, sub=subject, scope=scope))
        http = httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=TIMEOUT_SECONDS)
        return clients.enter_context(http)

    with ExitStack() as clients:
        yield sign_in
