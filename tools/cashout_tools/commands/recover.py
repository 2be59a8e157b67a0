"""`cashout recover`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cashout_operator.terminal import counted, plain_errors, print_line

_MAX_LISTED_BETS = 50


def _time(typed: str) -> datetime:
    from pydantic import TypeAdapter, ValidationError

    from cashout_contracts.fields import Time
    from cashout_contracts.parsing import first_fault

    try:
        return TypeAdapter(Time).validate_python(typed)
    except ValidationError as error:
        raise typer.BadParameter(first_fault(error).detail) from None


def recover(
    accept_loss: Annotated[
        bool,
        typer.Option("--accept-loss", help="Let the services go on even if something is lost."),
    ] = False,
    republish: Annotated[
        bool, typer.Option("--republish", help="Instead, send stored events to Kafka again.")
    ] = False,
    since: Annotated[
        datetime | None,
        typer.Option(parser=_time, metavar="TIME", help="With --republish: from this time on."),
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(parser=_time, metavar="TIME", help="With --republish: up to this time."),
    ] = None,
) -> None:
    """Bring a restored store up to what was published. Safe to run again. Exits 1 on a loss."""
    if (since or until) and not republish:
        raise typer.BadParameter("--since and --until need --republish")
    if since and until and since >= until:
        raise typer.BadParameter("--since must be earlier than --until")
    with plain_errors():
        if republish:
            _republish(since or datetime.fromtimestamp(0, UTC), until or datetime.now(UTC))
        else:
            _recover(accept_loss)


def _republish(since: datetime, until: datetime) -> None:
    import asyncio

    from cashout_commit.recover.republish import run_republish
    from cashout_runtime.settings import Settings

    count = asyncio.run(run_republish(Settings.load(), since, until))
    print_line(f"Queued {counted(count, 'event')} for the commit service to publish again.")


def _recover(accept_loss: bool) -> None:
    import asyncio

    from cashout_commit.recover.run import run_recovery
    from cashout_runtime.settings import Settings

    report = asyncio.run(run_recovery(Settings.load(), accept_loss=accept_loss))
    print_line(
        f"Restored {counted(report.events, 'event')} and {counted(report.operations, 'answer')}."
    )
    for missing in report.missing_ranges:
        print_line(f"The topics no longer reach back far enough: {missing}.", err=True)
    for bet_id, why in list(report.broken_bets.items())[:_MAX_LISTED_BETS]:
        print_line(f"Bet {bet_id} cannot be restored: {why}.", err=True)
    if not report.finished:
        print_line(
            "The services stay stopped. Restore a later backup, or see --accept-loss.", err=True
        )
        raise typer.Exit(1)
    if report.broken_bets:
        print_line(f"Set aside {counted(len(report.broken_bets), 'bet')}: see set_aside_view.")
    print_line("The services will now go on by themselves.")
