"""Taps while another client leaves a transaction open, so that no old row can be cleared away."""

import math

from tests.long.benchmarks.book import Book
from tests.long.benchmarks.load import poisson
from tests.long.benchmarks.report import Target, number, table
from tests.long.benchmarks.rig import STORED_BETS, cpu_seconds
from tests.support.database import open_transaction

TAPS_A_SECOND, SECONDS_A_PERIOD, PERIODS_OPEN = 200, 20, 5


def run(rig, _options):
    stored, rate = rig.sized(STORED_BETS), rig.eased(TAPS_A_SECOND)
    taps = rig.sized(TAPS_A_SECOND * SECONDS_A_PERIOD)
    bets, rows = Book(range(stored)), {}
    with rig.store(stored) as url, rig.bed(url, "commit", "notifier") as bed:
        line = bed.line()

        def period(count=taps):
            before = cpu_seconds(rig.stack.postgres)
            trial = bed.tap(line, bets, poisson(rate, count)).expect("committed")
            postgres_us = 1e6 * (cpu_seconds(rig.stack.postgres) - before) / count
            return trial.percentile_ms(50), trial.percentile_ms(99), postgres_us

        period(math.ceil(taps / 4))  # A warm-up.
        rows["Before"] = before = period()
        with open_transaction(url, "SELECT pg_current_xact_id()"):
            for n in range(1, rig.eased(PERIODS_OPEN) + 1):
                rows[f"Open for {n * taps / rate:.0f} s"] = period()
        slowest = max(median for median, *_ in rows.values())
        rows["After"] = period()
    table(
        ["", "Median, ms", "p99, ms", "PostgreSQL's µs for a tap"],
        [[name, *map(number, figures)] for name, figures in rows.items()],
    )
    slowdown = slowest / before[0]
    return [Target("A tap's median beside an open transaction ÷ before", slowdown, "at most", 1.25)]
