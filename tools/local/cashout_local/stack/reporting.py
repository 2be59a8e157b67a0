"""How the local stack reports errors and progress. Progress goes to standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from cashout_contracts.errors import CashoutError


class StackError(CashoutError):
    """A part of the local stack could not be installed, started or stopped."""


def last_lines(output: str, count: int = 15) -> str:
    """Return the end of a program's output, indented to go under an error."""
    return "\n".join(f"  {line}" for line in output.strip().splitlines()[-count:])


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Show a slow step. A terminal gets a spinner and then the time taken; a log gets one line."""
    console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
    if not console.is_terminal:
        console.print(f"{doing} ...")
        yield
        return
    started = time.monotonic()
    with console.status(Text(doing)):
        yield
    console.print(f"{doing} ({time.monotonic() - started:.0f} s)", style="dim")
