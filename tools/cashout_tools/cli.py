"""The `cashout` command."""

import typer

from cashout_tools.commands import services

app = typer.Typer(
    help="Settle a bet early, and pay exactly once.",
    no_args_is_help=True,
    add_completion=False,
    # Locals in a traceback would show keys and passwords.
    pretty_exceptions_enable=False,
)
app.command()(services.migrate)
app.command()(services.serve)
