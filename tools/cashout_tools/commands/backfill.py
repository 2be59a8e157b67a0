"""`cashout import`."""

from pathlib import Path
from typing import Annotated

import typer

from cashout_operator.terminal import counted, plain_errors, print_line


def import_(
    file: Annotated[
        Path,
        typer.Argument(
            exists=True, dir_okay=False, help="JSON Lines, or a JSON array, of bet.* commands."
        ),
    ],
    timeout_seconds: Annotated[
        float,
        typer.Option(
            "--timeout-seconds",
            "--patience-seconds",  # The flag's earlier name.
            min=1,
            help="Give up if a line has no answer after this long.",
        ),
    ] = 60,
) -> None:
    """Load bets through the bulk topic. Safe to run again. Exits 1 if any line was bad."""
    import uvloop
    from rich.console import Console
    from rich.progress import Progress

    from cashout_client.backend import Engine
    from cashout_operator.backfill.entries import read_entries
    from cashout_operator.backfill.run import Backfill
    from cashout_runtime.garbage import tune_garbage_collector

    def report_bad_line(place: str, why: str) -> None:
        print_line(f"{place}: {why}", err=True)

    tune_garbage_collector()
    console = Console(stderr=True)
    with plain_errors(), Progress(console=console, disable=not console.is_terminal) as progress:
        backfill = Backfill(Engine.from_env(timeout_seconds=timeout_seconds), report_bad_line)
        with progress.open(file, "rb", description="Importing") as opened:
            uvloop.run(backfill.run(read_entries(opened)))

    tally = backfill.tally
    print_line(
        f"Loaded {counted(tally['loaded'], 'line')}; {tally['replayed']:,} were loaded before."
    )
    if tally["pending"]:
        print_line(f"Kept until its bet comes: {counted(tally['pending'], 'line')}.")
    for field, lines in sorted(backfill.ignored_fields.items()):
        print_line(f"Ignored in {counted(lines, 'line')}: {field}")
    if tally["bad"]:
        print_line(f"Not loaded: {counted(tally['bad'], 'line')}, named above.")
        raise typer.Exit(1)
