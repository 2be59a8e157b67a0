"""Today's code beside the last release: an import, and standing orders that fill, beside taps."""

import os
import resource
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from tests.long.benchmarks import book, orders
from tests.long.benchmarks.book import Book
from tests.long.benchmarks.growth import BACKFILL, TAPS_A_SECOND, TAPS_BEFORE
from tests.long.benchmarks.load import poisson
from tests.long.benchmarks.report import Target, rotations, spread, table
from tests.long.benchmarks.rig import QUOTE_SECONDS, STORED_BETS, cpu_seconds, wait_until_at_rest
from tests.support import messages
from tests.support.deployment import cashout
from tests.support.waiting import eventually

_HEADS = [
    *("Seconds", "Commit's µs for each", "PostgreSQL's", "The importer's"),
    *("A tap's median, ms", "p99", "Median without"),
]


class Round(NamedTuple):
    seconds: float
    commit_us: float
    postgres_us: float
    importer_us: float
    median_ms: float
    p99_ms: float
    median_without_ms: float


def imports(rig, options):
    tappable, path = 2 * rig.sized(STORED_BETS), rig.stack.directory / "import.jsonl"
    imported = range(tappable, tappable + rig.sized(rig.eased(BACKFILL)))
    book.write_registrations(path, imported)

    def one_round(each):
        with each.store(tappable) as url, each.bed(url, "commit", "commit") as bed:

            def backfill():
                cashout(each.version, os.environ | bed.settings, "import", path, timeout=None)

            return beside_taps(each, bed, tappable, backfill, len(imported))

    speed, slowdown = side_by_side(rig, options, one_round)
    return [
        Target("An import's speed ÷ the last release's", speed, "at least", 2),
        Target("A tap's median in that import ÷ without", slowdown, "at most", 2),
    ]


def fills(rig, options):
    tappable, count = rig.sized(STORED_BETS), rig.sized(rig.eased(orders.ORDERS))

    def one_round(each):
        with each.store(tappable) as url, each.bed(url, "quote", "commit") as bed:
            bed.publish(messages.market("hot"))
            orders.add_orders(bed.line(), count)
            wait_until_at_rest(bed)

            def fill_all():
                bed.publish(messages.market("hot", "1.20"))
                eventually(lambda: orders.filled(bed) == count, timeout=600, every=0.5)

            return beside_taps(each, bed, tappable, fill_all, count)

    speed, _ = side_by_side(rig, options, one_round)
    return [Target("Orders filled a second ÷ the last release's", speed, "at least", 2)]


def side_by_side(rig, options, one_round):
    """Return today's speed ÷ the release's, and today's median tap ÷ that without the work."""
    rounds = defaultdict(list)
    for rigs in rotations([rig.released, rig], options.rounds):
        for each in rigs:
            rounds[each.version.name].append(one_round(each))
    rows = [[name, *map(spread, zip(*rounds[name], strict=True))] for name in rounds]
    table(["", *_HEADS], rows)
    today, released = rounds[rig.version.name], rounds[rig.released.version.name]
    return (
        median(old.seconds / new.seconds for old, new in zip(released, today, strict=True)),
        median(each.median_ms / each.median_without_ms for each in today),
    )


def beside_taps(rig, bed, tappable, work, count):
    """Tap alone, and then for as long as `work` runs. The CPU times include the taps'."""
    line, bets, rate = bed.line(), Book(range(tappable)), rig.eased(TAPS_A_SECOND)
    alone = max(rig.sized(TAPS_BEFORE), rate)
    without = bed.tap(line, bets, poisson(rate, alone)).expect("committed")

    def cpu():
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        servers = bed.replicas["commit"], [rig.stack.postgres]
        return [*(cpu_seconds(*each) for each in servers), ended.ru_utime + ended.ru_stime]

    before = cpu()
    taps = bed.tap(line, bets, poisson(rate, tappable - alone), QUOTE_SECONDS, during=work)
    cpu_us = [1e6 * (end - start) / count for start, end in zip(before, cpu(), strict=True)]
    latencies = *map(taps.percentile_ms, (50, 99)), without.percentile_ms(50)
    return Round(taps.expect("committed").offsets[-1], *cpu_us, *latencies)
