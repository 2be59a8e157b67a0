"""`cashout reconcile` on a whole book: its time, its memory, and what it costs a tap."""

import csv
import os
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil
from openpyxl import Workbook

from tests.long.benchmarks import book
from tests.long.benchmarks.book import Book
from tests.long.benchmarks.growth import TAPS_A_SECOND, TAPS_BEFORE
from tests.long.benchmarks.load import poisson
from tests.long.benchmarks.report import Target, number, table
from tests.long.benchmarks.rig import QUOTE_SECONDS

OPEN_BETS, IN_A_WORKBOOK, MARKETS, TAPPABLE = 1_000_000, 100_000, 2000, 60_000
HEADER = [
    "bet_id",
    "account_id",
    "currency",
    "stake",
    "placed_at",
    "market_id",
    "selection_id",
    "odds",
]

# Registering a million bets would take minutes, so SQL copies a real one. One in four is a treble.
_COPY_BETS = f"""
    INSERT INTO bets SELECT copy.* FROM bets AS model, generate_series($2::int, $3::int) AS n,
        jsonb_populate_record(model, jsonb_build_object(
            'bet_id', md5(n::text), 'account_id', 'account-' || n / 20,
            'stake_minor', 100 + n::bigint * 7919 % 50000,
            'placed_at', date_trunc('second', now()) - interval '1 second' * n,
            'legs', (
                SELECT json_agg(json_build_object(
                    'market_id', 'copy-' || (n / 4 + leg) % {MARKETS}, 'selection_id', 'home',
                    'odds', round(1.5 + (n + leg) % 397 / 100.0, 2)::text))
                FROM generate_series(0, CASE n % 4 WHEN 0 THEN 2 ELSE 0 END) AS leg
            ))) AS copy
    WHERE model.bet_id = $1
"""
_COPY_MARKETS = f"""
    INSERT INTO markets SELECT copy.* FROM markets AS model, generate_series(0, {MARKETS - 1}) AS n,
        jsonb_populate_record(model, jsonb_build_object('market_id', 'copy-' || n)) AS copy
    WHERE model.market_id = $1
"""
_EXPORT = """
    SELECT bet_id, account_id, currency, round(stake_minor / 100.0, 2) AS stake,
        to_char(placed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') AS placed_at,
        leg ->> 'market_id' AS market_id, leg ->> 'selection_id' AS selection_id,
        (leg ->> 'odds')::numeric AS odds
    FROM bets, json_array_elements(legs) AS leg
    WHERE get_byte(decode(md5(bet_id), 'hex'), 0) % 16 = $1
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run(rig, _options):
    tappable, few, many = rig.sized(TAPPABLE), rig.sized(IN_A_WORKBOOK), rig.sized(OPEN_BETS)
    plain, priced, workbook = (rig.stack.directory / n for n in ("a.csv", "b.csv", "c.xlsx"))
    with rig.store(tappable, audited=False) as url, rig.bed(url, "commit", "commit") as bed:
        bed.query(_COPY_MARKETS, book.MARKETS[0])
        add_bets(bed, tappable, few)
        write_workbook(workbook, exported(bed))
        runs = {f"{few:,} bets in xlsx": reconcile(bed, workbook, few)}

        add_bets(bed, few, many)
        write_csv(plain, HEADER, exported(bed))
        runs[f"{many:,} bets in CSV"] = alone = reconcile(bed, plain, many)
        # No offer is a hundred times a stake, so every offer is within a tolerance of 1.
        write_csv(priced, [*HEADER, "amount"], ([*row, 100 * row[3]] for row in exported(bed)))
        runs["The same with `amount`"] = reconcile(bed, priced, many, "--tolerance=1")

        line, bets, rate = bed.line(), Book(range(tappable)), rig.eased(TAPS_A_SECOND)
        before = max(rig.sized(TAPS_BEFORE), rate)
        bed.tap(line, bets, poisson(rate, before))  # A service's first taps are its slowest.
        without = bed.tap(line, bets, poisson(rate, before)).expect("committed")

        def work():
            runs["The CSV beside taps"] = reconcile(bed, plain, many)

        offsets = poisson(rate, tappable - 2 * before)
        beside = bed.tap(line, bets, offsets, QUOTE_SECONDS, during=work).expect("committed")
    table(
        ["", "Seconds", "The command's CPU, s", "Peak RSS, MB"],
        [[name, *map(number, each)] for name, each in runs.items()],
    )
    table(
        ["A tap", "Median, ms", "p99"],
        [
            [name, *(number(taps.percentile_ms(percent)) for percent in (50, 99))]
            for name, taps in (("Alone", without), ("Beside it", beside))
        ],
    )
    slowdown = beside.percentile_ms(50) / without.percentile_ms(50)
    return [
        Target(f"Reconciling {many:,} bets, in seconds", alone.seconds, "under", 60),
        Target("Its peak memory, in MB", alone.peak_mb, "under", 300),
        Target("A tap's median beside it ÷ without", slowdown, "at most", 1.25),
    ]


def add_bets(bed, stored, wanted):
    bed.query(_COPY_BETS, book.bet_id(1), stored + 1, wanted)
    bed.query("VACUUM ANALYZE bets")
    bed.query("CHECKPOINT")


def exported(bed):
    """The rows of every bet, in no order of their ids. It reads a sixteenth at a time."""
    for part in range(16):
        yield from (list(row.values()) for row in bed.query(_EXPORT, part))


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def write_workbook(path, rows):
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append(HEADER)
    for row in rows:
        sheet.append(row)
    workbook.save(path)


def reconcile(bed, path, bets, *options):
    """Run the real command, which must find that all the bets agree."""
    command = [sys.executable, "-P", "-m", "cashout_tools", "reconcile", path, *options]
    output, started_at, peak = path.with_suffix(".txt"), time.monotonic(), 0
    with output.open("w") as file:
        process = psutil.Popen(command, env=os.environ | bed.settings, stdout=file, stderr=file)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
                cpu = sum(process.cpu_times()[:2])
            time.sleep(0.02)
    said = output.read_text()
    assert (process.returncode, f"Compared {bets:,} bets" in said) == (0, True), said[-2000:]
    return Run(time.monotonic() - started_at, cpu, peak / 2**20)
