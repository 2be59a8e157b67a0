"""The pytest plugin. pytest loads it in every run, so each fixture imports what it needs."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from cashout_local.scratch import ScratchStack, Servers


@pytest.fixture(scope="session")
def cashout_servers() -> Iterator["Servers"]:
    """Kafka and PostgreSQL for the whole run: those named in the environment, or new ones."""
    from cashout_local.scratch import local_servers, named_servers

    if named := named_servers():
        yield named
    else:
        with local_servers() as servers:
            yield servers


@pytest.fixture
def cashout_settings() -> dict[str, str]:
    """Override this to give the stack more settings, such as `{"CASHOUT_MARGIN": "0.03"}`."""
    return {}


@pytest.fixture
def cashout_stack(
    cashout_servers: "Servers", cashout_settings: dict[str, str], _cashout_directory: Path
) -> Iterator["ScratchStack"]:
    """The four services, on this test's own topics and database. It sets their `CASHOUT_*`."""
    from cashout_local.scratch import scratch_stack
    from cashout_local.stack.service import shell_settings

    with pytest.MonkeyPatch.context() as environment:
        for name in shell_settings():
            environment.delenv(name)
        with scratch_stack(cashout_servers, _cashout_directory, cashout_settings) as stack:
            for name, value in stack.settings.items():
                environment.setenv(name, value)
            yield stack


@pytest.fixture(scope="session")
def _cashout_directory(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The services' logs. One directory lets every test reuse the same ports."""
    return tmp_path_factory.mktemp("cashout")
