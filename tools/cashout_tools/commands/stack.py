"""`cashout up` and `cashout down`."""

import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cashout_operator.terminal import plain_errors
from cashout_tools.commands.services import CORE_SERVICES

if TYPE_CHECKING:
    from cashout_local.stack import Stack

DEFAULT_DIRECTORY = Path(".cashout")
Directory = Annotated[
    Path, typer.Option("--dir", help="Where the stack keeps its data, logs and settings.")
]


def up(
    directory: Directory = DEFAULT_DIRECTORY,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return once it is ready, and leave it running.")
    ] = False,
    infra_only: Annotated[
        bool, typer.Option("--infra-only", help="Leave the services out.")
    ] = False,
) -> None:
    """Start Kafka, PostgreSQL and the services on this machine."""
    from cashout_local.stack import running_stack

    services = [] if infra_only else [name.value for name in CORE_SERVICES]
    with plain_errors(), running_stack(directory, services=services) as stack:
        if detach:
            _describe(stack, f"cashout down --dir {shlex.quote(str(directory))}")
            stack.detach()
            return
        with suppress(KeyboardInterrupt):
            _describe(stack, "Ctrl-C")
            while True:
                stack.check()
                time.sleep(0.5)
    typer.echo("Stopped. The data is kept.")


def down(directory: Directory = DEFAULT_DIRECTORY) -> None:
    """Stop the local stack, and keep its data."""
    from cashout_local.stack import stop_stack

    with plain_errors():
        stopped = stop_stack(directory)
    typer.echo("Stopped. The data is kept." if stopped else f"No stack is running in {directory}.")


def _describe(stack: "Stack", how_to_stop: str) -> None:
    rows = {
        "kafka": stack.kafka.bootstrap,
        "postgres": stack.postgres.address,
        **{name: service.url for name, service in stack.services.items()},
        "logs": str(stack.directory / "logs"),
        "settings": f"set -a; . {shlex.quote(str(stack.env_file))}; set +a",
        "stop": how_to_stop,
    }
    typer.echo("\n".join(["Cashout is up.", *(f"  {key:<9} {row}" for key, row in rows.items())]))
