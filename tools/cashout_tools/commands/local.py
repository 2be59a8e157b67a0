"""The commands for one machine: `cashout up`, `down`, `demo` and `token`."""

import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cashout_operator.terminal import checked_id, plain_errors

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
    from cashout_local.stack.service import CORE_SERVICES

    services = () if infra_only else CORE_SERVICES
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


def demo() -> None:
    """Run a few cashouts on a temporary stack, explaining each step and checking each answer."""
    from cashout_local.demo.run import run

    with plain_errors():
        run()


def token(
    account: Annotated[str, typer.Argument(help="The account that the token names.")],
    scope: Annotated[list[str] | None, typer.Option(help="A scope to grant. Repeatable.")] = None,
    hours: Annotated[int, typer.Option(min=1, max=8760, help="How long it lasts.")] = 12,
) -> None:
    """Print a JWT for local use, signed with CASHOUT_JWT_KEY."""
    from cashout_local.sign_in import Signer

    with plain_errors():
        typer.echo(Signer.load().token(checked_id(account), hours * 3600, scope or ()))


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
