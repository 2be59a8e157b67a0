"""How a command reports a fault that its user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from cashout_contracts.errors import CashoutError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Print one of our own errors as a line with no traceback, and exit with status 2."""
    try:
        yield
    except CashoutError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None
