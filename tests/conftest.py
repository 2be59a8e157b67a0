"""Fixtures for every test that needs real servers. Nothing starts until a test asks for it."""

import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cashout_local.stack.service import shell_settings
from tests.model.kafka import wrong_payments
from tests.support.engine import running_engine
from tests.support.releases import RELEASES, install
from tests.support.servers import servers as start_servers
from tests.support.webhooks import WebhookReceiver

TESTS = Path(__file__).parent

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share fixtures stay on one worker: a file's, or a folder's with a conftest.py."""
    items[:] = [item for item in items if _applies_to_its_release(item)]
    for item in items:
        if item.path.is_relative_to(TESTS / "unit") and "servers" in item.fixturenames:
            raise pytest.UsageError(f"{item.nodeid} needs servers: move it to tests/integration")
        shared = item.path.parent if item.path.with_name("conftest.py").exists() else item.path
        item.add_marker(pytest.mark.xdist_group("-".join(shared.relative_to(TESTS).parts)))


def _applies_to_its_release(item):
    only = item.get_closest_marker("releases")
    return only is None or item.callspec.params["release"] in only.args


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_shell():
    """A developer who has sourced a stack's settings must get the same results."""
    with pytest.MonkeyPatch.context() as patch:
        for name in shell_settings():
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def servers():
    with start_servers() as started:
        yield started


@pytest.fixture(scope="session")
def cashout_servers(servers):
    """`cashout_stack` runs on the same servers as the other tests."""
    return servers


@pytest.fixture(scope="session")
def webhooks():
    """Where the shared engine sends its webhooks."""
    with WebhookReceiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def engine(servers, webhooks, tmp_path_factory):
    """The shared engine, on the contract's default terms. Use new ids, and leave it running."""
    with running_engine(
        servers,
        tmp_path_factory.mktemp("engine"),
        ("quote", "commit", "notifier"),
        webhook_retry_seconds="0.1,0.1,0.1",
        **webhooks.settings,
    ) as shared:
        yield shared


@pytest.fixture
def client(engine):
    return engine.client


@pytest.fixture
def judged(engine):
    """After the test, the reference model must allow every cashout that it paid."""
    started_at = time.time()
    yield
    assert wrong_payments(engine, started_at) == []


@pytest.fixture
def new_engine(servers, tmp_path_factory):
    """Makes engines that a test may break: `new_engine("quote", "commit", margin="0")`."""
    with ExitStack() as engines:
        yield lambda *services, **settings: engines.enter_context(
            running_engine(servers, tmp_path_factory.mktemp("engine"), services, **settings)
        )


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    """Each earlier release, installed from git history."""
    return install(request.param)
