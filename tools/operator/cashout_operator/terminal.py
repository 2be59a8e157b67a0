"""Helps the commands to print lines, counts and errors, and to check the ids that are typed."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from cashout_contracts.errors import CashoutError


def print_line(line: str = "", *, err: bool = False) -> None:
    """Print one line. Control and invisible characters are escaped, as in \\x1b."""
    shown = (c if c.isprintable() else c.encode("unicode_escape").decode() for c in line)
    typer.echo("".join(shown), err=err)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Format a number with its noun: "1 bet", "2,000 bets"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Print a `CashoutError` as one line with no traceback, and exit with status 2."""
    try:
        yield
    except CashoutError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None


def checked_id(typed: str) -> str:
    """Return the id, or raise a `CashoutError` if the contract would not allow it."""
    from cashout_contracts.fields import read_id

    try:
        return read_id(typed)
    except ValueError as error:
        raise CashoutError(f"an id {error}") from None
