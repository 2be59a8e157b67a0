"""`cashout reconcile`."""

from decimal import Decimal
from functools import partial
from typing import Annotated

import typer

from cashout_operator.files.model import Options
from cashout_operator.terminal import counted, plain_errors, print_line
from cashout_tools.commands.bet_files import Dates, Encoding, File, Mark, Sheet, Tz, progress_bar


def _read_share(typed: str) -> Decimal:
    from pydantic import TypeAdapter

    from cashout_contracts.fields import Proportion

    try:
        return TypeAdapter(Proportion).validate_python(typed)
    except ValueError:
        raise typer.BadParameter("must be a share from 0 to 1, such as 0.02 for 2%") from None


def reconcile(
    file: File,
    tolerance: Annotated[
        Decimal,
        typer.Option(
            parser=_read_share,
            metavar="SHARE",
            help="How far the engine's offer may be from the file's amount: 0.02 is 2%.",
        ),
    ] = Decimal(0),
    tz: Tz = None,
    decimal: Mark = None,
    dates: Dates = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Compare the platform's open bets with the engine's. Exits 1 if any differ."""
    import uvloop

    from cashout_operator.files.reader import open_bets
    from cashout_operator.reconcile.offers import Offers
    from cashout_operator.reconcile.run import Reconciliation
    from cashout_runtime.garbage import tune_garbage_collector
    from cashout_runtime.settings import StoreSettings
    from cashout_runtime.terms import TermsSettings
    from cashout_store.database import Database

    tune_garbage_collector()
    options = Options(tz, decimal, dates, encoding, sheet, reads_amount=True)
    with plain_errors(), progress_bar() as progress:
        url = StoreSettings.load().database_url.get_secret_value()
        offers = Offers(TermsSettings.load().terms(), tolerance)
        with open_bets(file, options, progress) as bets:
            result = Reconciliation(bets, offers, print_line, partial(print_line, err=True))
            uvloop.run(result.run(Database(url, timeout_seconds=None), progress))

    print_line(f"Compared {counted(result.compared, 'bet')} of the file with the engine.")
    if bets.totals_rows:
        print_line(f"Skipped {counted(bets.totals_rows, 'row')} of totals.")
    if result.ignored_fields:
        print_line(f"Ignored: {', '.join(sorted(result.ignored_fields))}")
    for currency, totals in sorted(offers.totals.items()):
        print_line(
            f"{currency}: both offer on {counted(totals.both, 'bet')}, the file "
            f"{totals.in_file:,f} and the engine {totals.in_engine:,f}. "
            f"Beyond the tolerance: {totals.differing:,}. Only the file offers: "
            f"{totals.only_in_file:,}. Only the engine offers: {totals.only_in_engine:,}."
        )
    for kind, count in sorted(result.faults.items()):
        print_line(f"{kind}: {counted(count, 'bet')}, named above.")
    if result.faults:
        raise typer.Exit(1)
    print_line("No differences.")
