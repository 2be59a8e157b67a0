"""What `cashout import` and `cashout reconcile` share: a file's options, and the progress bar."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cashout_operator.files.model import DateOrder, DecimalMark

if TYPE_CHECKING:
    from rich.progress import Progress

File = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="A CSV, xlsx or JSON file of bets.")
]
Tz = Annotated[
    str | None, typer.Option(help="The zone of times with no offset, such as Europe/London.")
]
Mark = Annotated[
    DecimalMark | None, typer.Option(help="The decimal mark, if the file leaves 1,234 unclear.")
]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2026.")]
Encoding = Annotated[
    str | None, typer.Option(help="The text's encoding, such as cp1252, if it is not UTF-8.")
]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read, if several have bets.")]


def progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),  # Lines that are piped must stay in the pipe.
    )
