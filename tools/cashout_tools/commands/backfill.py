"""`cashout import`."""

from functools import partial
from itertools import chain
from typing import Annotated

import typer

from cashout_contracts.errors import CashoutError
from cashout_operator.files.model import Options
from cashout_operator.terminal import counted, plain_errors, print_line
from cashout_tools.commands.bet_files import Dates, Encoding, File, Mark, Sheet, Tz, progress_bar


def import_(
    file: File,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the file, and send nothing.")
    ] = False,
    timeout_seconds: Annotated[
        float,
        typer.Option(
            "--timeout-seconds",
            "--patience-seconds",  # The flag's earlier name.
            min=1,
            help="Give up if a command has no answer after this long.",
        ),
    ] = 60,
    tz: Tz = None,
    decimal: Mark = None,
    dates: Dates = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Load bets through the bulk topic. Safe to run again. Exits 1 if any line or row was bad."""
    import uvloop

    from cashout_client.backend import Engine
    from cashout_operator.backfill.dry_run import check
    from cashout_operator.backfill.run import Backfill
    from cashout_operator.backfill.tally import Tally
    from cashout_operator.files.reader import open_bets
    from cashout_runtime.garbage import tune_garbage_collector
    from cashout_runtime.terms import TermsSettings

    tune_garbage_collector()
    options, tally = (
        Options(tz, decimal, dates, encoding, sheet),
        Tally(partial(print_line, err=True)),
    )
    with plain_errors(), progress_bar() as progress:
        engine = None if dry_run else Engine.from_env(timeout_seconds=timeout_seconds)
        with open_bets(file, options, progress) as bets:
            if (first := next(bets.entries, None)) is None:
                raise CashoutError("the file has no commands")
            entries = chain([first], bets.entries)
            if engine:
                uvloop.run(Backfill(engine, tally).run(entries))
            else:
                check(entries, TermsSettings.load().currencies, tally)

    count = partial(counted, noun="line" if bets.columns is None else "command")
    if dry_run:
        print_line(f"Would send {count(tally.loaded)}. Nothing was sent.")
    else:
        print_line(f"Loaded {count(tally.loaded)}; {tally.replayed:,} were loaded before.")
    if tally.pending:
        print_line(f"Kept until its bet comes: {count(tally.pending)}.")
    if bets.totals_rows:
        print_line(f"Skipped {counted(bets.totals_rows, 'row')} of totals.")
    for field, commands in sorted(tally.ignored_fields.items()):
        print_line(f"Ignored in {count(commands)}: {field}")
    if tally.bad:
        print_line(f"{'Bad' if dry_run else 'Not loaded'}: {count(tally.bad)}, named above.")
        raise typer.Exit(1)
