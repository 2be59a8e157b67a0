"""`cashout audit`."""

from datetime import timedelta
from typing import Annotated

import typer

from cashout_operator.terminal import counted, plain_errors, print_line


def audit(
    grace_seconds: Annotated[
        int,
        typer.Option(
            min=0, max=10**9, help="How long work may be overdue before that is a breach."
        ),
    ] = 120,
    limit: Annotated[int, typer.Option(min=1, help="How many breaches of a rule to list.")] = 20,
) -> None:
    """Check the database against itself and against the wallet. Exits 1 on a breach."""
    import asyncio

    from cashout_operator.audit.run import run_audit
    from cashout_runtime.settings import StoreSettings

    with plain_errors():
        grace = timedelta(seconds=grace_seconds)
        report = asyncio.run(run_audit(StoreSettings.load(), grace, limit))

    for rule, subject, detail in report.examples:
        print_line(f"BREACH {rule}: {subject}: {detail}")
    for rule, count in report.breaches.items():
        if count > limit:
            print_line(f"{count - limit:,} more of {rule}; raise --limit to list them.")
    print_line(
        f"Checked {counted(report.bets, 'bet')}, {counted(report.events, 'event')} and "
        f"{counted(report.entries, 'ledger entry', 'ledger entries')} "
        f"as of {report.as_of:%Y-%m-%d %H:%M:%S} UTC."
    )
    if report.parked:
        waiting = counted(report.parked, "settlement")
        print_line(f"Not a breach: {waiting} waiting for a bet to come.")
    if report.without_evidence:
        unpriced = counted(report.without_evidence, "cashout")
        print_line(f"Not priced again: {unpriced} with no evidence, from an earlier release.")
    if report.breaches:
        print_line(f"Found {counted(report.breaches.total(), 'breach', 'breaches')}.")
        raise typer.Exit(1)
    print_line("No breaches.")
