"""Runs the engine's services as an operator does, through the `cashout` command."""

import os
import sys
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from cashout_local.stack.ports import HOST, port_for
from cashout_local.stack.process import Server, run

CORE_SERVICES = ("quote", "commit", "notifier", "gateway")

# -P keeps a stray module in the working directory from shadowing ours.
_CASHOUT = (sys.executable, "-P", "-m", "cashout_tools")


def shell_settings() -> list[str]:
    """Name the engine's settings in our environment, which a temporary stack must not inherit.

    They may name a real deployment, or a real wallet.
    """
    others = ("CASHOUT_CACHE", "CASHOUT_TEST_")
    return [n for n in os.environ if n.upper().startswith("CASHOUT_") and not n.startswith(others)]


def migrate(settings: Mapping[str, str]) -> None:
    """Run `cashout migrate` with these `CASHOUT_*` settings on top of our environment."""
    run("cashout migrate", [*_CASHOUT, "migrate"], env={**os.environ, **settings})


class Service(Server):
    """`cashout serve NAME`. Replicas that share a directory each need their own `label`."""

    def __init__(
        self, directory: Path, name: str, settings: Mapping[str, str], *, label: str | None = None
    ) -> None:
        super().__init__(directory, label or name)
        self.settings = dict(settings)
        self.port = port_for(self.directory, self.name)
        self._service = name

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def launch(self) -> None:
        command = [*_CASHOUT, "serve", self._service, "--host", HOST, "--port", str(self.port)]
        self._launch(command, env={**os.environ, **self.settings})

    def is_ready(self) -> bool:
        try:
            # Not urllib, which would send this to a proxy named in the environment.
            with closing(HTTPConnection(HOST, self.port, timeout=2)) as connection:
                connection.request("GET", "/readyz")
                with connection.getresponse() as response:
                    return response.status == 200
        except (OSError, HTTPException):
            return False
