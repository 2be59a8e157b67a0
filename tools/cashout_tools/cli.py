"""The `cashout` command."""

from importlib import metadata
from typing import Annotated

import typer

from cashout_tools.commands import (
    audit,
    backfill,
    doctor,
    explain,
    feed,
    local,
    print_file,
    reconcile,
    recover,
    redrive,
    report,
    reset_market,
    reverse,
    services,
)

app = typer.Typer(
    help="Settle a bet early, and pay exactly once.",
    no_args_is_help=True,
    add_completion=False,
    # Locals in a traceback would show keys and passwords.
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"cashout {metadata.version('cashout')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Declare the options that come before any subcommand."""


app.command()(local.up)
app.command()(local.down)
app.command()(services.migrate)
app.command()(services.serve)
app.command("print")(print_file.print_file)
app.command()(doctor.doctor)
app.command()(local.demo)
app.command("import")(backfill.import_)
app.command()(reconcile.reconcile)
app.command()(report.report)
app.command()(audit.audit)
app.command()(explain.explain)
app.command()(reverse.reverse)
app.command()(redrive.redrive)
app.command()(recover.recover)
app.command()(reset_market.reset_market)
app.command()(local.token)
app.add_typer(feed.app, name="feed")
