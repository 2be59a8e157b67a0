"""`cashout explain`."""

from typing import Annotated

import typer

from cashout_operator.terminal import checked_id, plain_errors, print_line


def explain(
    id_: Annotated[
        str, typer.Argument(metavar="ID", help="A bet id, idempotency key or correlation id.")
    ],
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many bets to show.")] = 10,
) -> None:
    """Show the history of a bet, with refusals and repeats. Exits 1 if there is none."""
    import asyncio

    from cashout_operator.explain.run import run_explain
    from cashout_runtime.settings import StoreSettings

    with plain_errors():
        id_ = checked_id(id_)
        found = asyncio.run(run_explain(StoreSettings.load(), id_, limit))
    if not found:
        print_line(f"No bet, idempotency key or correlation id is stored as '{id_}'.", err=True)
        print_line(
            "Ids match exactly. Quotes, and commands still in Kafka, are not stored.", err=True
        )
        raise typer.Exit(1)
