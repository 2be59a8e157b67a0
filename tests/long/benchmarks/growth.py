"""Taps during a backfill of a million bets, and throughput once they are stored."""

import os
import subprocess
import sys
from statistics import median

from tests.long.benchmarks import book
from tests.long.benchmarks.book import Book
from tests.long.benchmarks.load import at_once, poisson
from tests.long.benchmarks.report import Target, number, rotations, spread, table
from tests.long.benchmarks.rig import QUOTE_SECONDS, STORED_BETS
from tests.support.database import query

BACKFILL = 1_000_000
TAPS_A_SECOND, TAPS_BEFORE = 100, 1500
TAPS_A_TRIAL = 30_000


def run(rig, options):
    few, backfill = rig.sized(STORED_BETS), rig.sized(BACKFILL)
    tappable = 2 * few  # Enough for the taps of a slow backfill.
    imported = range(tappable, tappable + backfill)
    with rig.store(few) as small, rig.store(tappable) as large:
        expired, slowdown = tap_during_backfill(rig, large, Book(range(tappable)), imported)
        query(large, "VACUUM ANALYZE")  # The small store has had the same.

        stores = {few: (small, Book(range(few))), imported.stop: (large, Book(imported))}
        peaks = {size: [] for size in stores}
        taps = min(rig.sized(TAPS_A_TRIAL), int(few / options.rounds / 1.1))
        for sizes in rotations(list(stores), options.rounds):
            for size in sizes:
                url, bets = stores[size]
                with rig.bed(url, "commit", "commit") as bed:
                    line = bed.line()
                    bed.tap(line, bets, at_once(taps // 10))
                    trial = bed.tap(line, bets, at_once(taps)).expect("committed")
                peaks[size].append(trial.per_second)
    table(["Stored bets", "Commits a second"], [[number(n), spread(peaks[n])] for n in peaks])
    kept = median(after / before for before, after in zip(*peaks.values(), strict=True))
    return [
        Target("Taps that expire during the backfill", expired, "at most", 0),
        Target("A tap's median in the backfill ÷ without", slowdown, "at most", 2),
        Target("Throughput with the backfill stored ÷ without", kept, "at least", 0.8),
    ]


def tap_during_backfill(rig, url, bets, imported):
    path = rig.stack.directory / "backfill.jsonl"
    book.write_registrations(path, imported)
    command = [sys.executable, "-m", "cashout_tools", "import", path]
    with rig.bed(url, "commit", "commit") as bed:

        def backfill():
            subprocess.run(command, env=os.environ | bed.settings, check=True)

        line, before, rate = bed.line(), rig.sized(TAPS_BEFORE), rig.eased(TAPS_A_SECOND)
        quiet = bed.tap(line, bets, poisson(rate, before)).expect("committed")
        offsets = poisson(rate, imported.start - before)
        taps = bed.tap(line, bets, offsets, QUOTE_SECONDS, during=backfill)
    seconds = taps.expect("committed", "quote_expired").offsets[-1]
    expired = taps.outcomes.count("quote_expired")
    figures = [len(imported), seconds, len(taps.outcomes), expired]
    figures += map(taps.percentile_ms, (50, 99, 100))
    without = [0, quiet.offsets[-1], before, 0, *map(quiet.percentile_ms, (50, 99, 100))]
    table(
        ["Bets imported", "Seconds", "Taps", "Expired", "Median, ms", "p99, ms", "Slowest, ms"],
        [map(number, without), map(number, figures)],
    )
    return expired, taps.percentile_ms(50) / quiet.percentile_ms(50)
