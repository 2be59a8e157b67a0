"""`cashout redrive`."""

from enum import StrEnum
from typing import Annotated

import typer

from cashout_operator.terminal import checked_id, plain_errors, print_line


class Kind(StrEnum):
    DEAD_LETTERS = "dead-letters"
    WEBHOOKS = "webhooks"
    TRANSFERS = "transfers"


def redrive(
    kind: Annotated[
        Kind | None, typer.Argument(case_sensitive=False, help="Leave it out for every kind.")
    ] = None,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="ID", help="Only this bet, dead letter or event. Repeatable."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would be sent and left. Change nothing.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Also send dead letters whose last redrive failed.")
    ] = False,
) -> None:
    """Send dead letters, given-up webhooks and refused transfers again, where that is safe."""
    import asyncio

    from cashout_operator.redrive.model import RedriveOptions
    from cashout_operator.redrive.run import run_redrive
    from cashout_runtime.settings import StoreSettings

    with plain_errors():
        options = RedriveOptions(frozenset(map(checked_id, ids or ())), dry_run, again)
        matched = asyncio.run(run_redrive(StoreSettings.load(), [kind] if kind else Kind, options))
    if ids and not matched:
        print_line("No dead letter, given-up webhook or refused transfer has such an id.", err=True)
        raise typer.Exit(1)
