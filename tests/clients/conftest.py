import pytest

from tests.clients import builds
from tests.clients.phone import Phone
from tests.clients.proxy import LossyProxy
from tests.support import messages
from tests.support.engine import running_engine
from tests.support.identity import signed

BUILDS = [builds.python, builds.typescript, builds.kotlin, builds.dart]


@pytest.fixture(scope="package")
def engine(servers, tmp_path_factory):
    directory, services = tmp_path_factory.mktemp("clients"), ("quote", "commit", "gateway")
    settings = {"quote_ttl_seconds": 60, "gateway_wait_seconds": 8, "rate_limit_per_second": 1000}
    with running_engine(servers, directory, services, **settings) as own:
        yield own


@pytest.fixture(scope="package", params=BUILDS, ids=lambda build: build.__name__)
def app(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp(request.param.__name__))


@pytest.fixture
def proxy(engine):
    with LossyProxy(engine.replica("gateway").url) as started:
        yield started


@pytest.fixture
def bet(client):
    """Its ids need escaping in a path and in a file's name."""
    ids = {f"{kind}_id": messages.new_id(f"{kind} é/?#%+") for kind in ("bet", "account")}
    return client.place(**ids)


@pytest.fixture
def new_phone(app, engine, proxy, bet, tmp_path):
    phones = []

    def start(account_id=bet["account_id"], token=None, folder=tmp_path / "saved"):
        token = token or signed(engine.settings["CASHOUT_JWT_KEY"], sub=account_id)
        phones.append(Phone([*app, proxy.url, account_id, token, folder]))
        phones[-1].start()
        return phones[-1]

    yield start
    for phone in phones:
        phone.kill()


@pytest.fixture
def phone(new_phone):
    return new_phone()
