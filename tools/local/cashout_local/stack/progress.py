"""Shows progress on standard error, which leaves standard output to a command's own result."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text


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
