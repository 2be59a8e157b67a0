"""One engine with two gateways: a lenient one on a shared key, and a strict one on a JWKS."""

import httpx
import pytest

from tests.support import messages
from tests.support.customer import Customer
from tests.support.engine import running_engine
from tests.support.identity import IdentityProvider, signed
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.fixture(scope="package")
def provider():
    with IdentityProvider() as server:
        yield server


@pytest.fixture(scope="package")
def engine(servers, provider, tmp_path_factory):
    directory = tmp_path_factory.mktemp("gateway")
    with running_engine(servers, directory, (), quote_ttl_seconds=60) as engine:
        engine.add("quote")
        engine.add("commit")
        engine.add("gateway", rate_limit_per_second=1000, gateway_wait_seconds=20)
        engine.add(
            "gateway",
            rate_limit_per_second=2,
            gateway_wait_seconds=1,
            max_queue_seconds=2,
            cors_origins="https://book.example",
            **provider.settings(),
        )
        for replica in engine.all_replicas():
            replica.launch()
        for replica in engine.all_replicas():
            replica.wait_ready()
        yield engine


@pytest.fixture
def gateway(engine):
    return engine.replicas["gateway"][0]


@pytest.fixture
def strict_gateway(engine):
    return engine.replicas["gateway"][1]


@pytest.fixture
def key(engine):
    return engine.settings["CASHOUT_JWT_KEY"]


@pytest.fixture(scope="package")
def http():
    limits = httpx.Limits(keepalive_expiry=1)
    with httpx.Client(trust_env=False, timeout=TIMEOUT_SECONDS, limits=limits) as shared:
        yield shared


@pytest.fixture
def sign_in(http, client, gateway, strict_gateway, key, provider):
    def customer(account_id=None, *, strict=False, **claims):
        account_id = account_id or messages.new_id("account")
        if strict:
            token = provider.token(sub=account_id, **claims)
            return Customer(http, strict_gateway, client, account_id, token)
        return Customer(http, gateway, client, account_id, signed(key, sub=account_id, **claims))

    return customer


@pytest.fixture
def customer(sign_in):
    return sign_in()


@pytest.fixture
def payments(engine):
    """The amounts of a bet's ledger entries."""
    statement = "SELECT amount_minor FROM ledger WHERE bet_id = $1"
    return lambda bet: [row["amount_minor"] for row in engine.query(statement, bet["bet_id"])]
