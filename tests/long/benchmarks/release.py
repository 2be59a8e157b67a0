"""Today's code beside the last release: commits a second, and the CPU and bytes for each."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

from tests.long.benchmarks.book import Book
from tests.long.benchmarks.compare import timed_taps, warmed_up
from tests.long.benchmarks.entrants import CORES, OURS, Shape
from tests.long.benchmarks.report import Target, number, rotations, say, spread, table
from tests.long.benchmarks.rig import STORED_BETS
from tests.support.waiting import eventually

TOPICS = ("commands", "results", "events", "journal")

_TABLE_BYTES = """
    SELECT relname, pg_total_relation_size(oid) AS bytes FROM pg_class
    WHERE relkind = 'r' AND relnamespace = CAST('public' AS regnamespace)
"""


class Round(NamedTuple):
    per_second: float
    commit_us: float
    postgres_us: float
    kafka_us: float
    postgres_bytes: float
    kafka_bytes: float


def run(rig, options):
    stored, rounds = rig.sized(STORED_BETS), defaultdict(list)
    for rigs in rotations([rig.released, rig], options.rounds):
        for each in rigs:
            rounds[each.version.name].append(one_round(each, stored))
    heads = [
        "A second",
        "Commit's µs",
        "PostgreSQL's",
        "Kafka's",
        "Bytes in PostgreSQL",
        "In Kafka",
    ]
    table(
        ["", *heads],
        [[name, *map(spread, zip(*rounds[name], strict=True))] for name in rounds],
    )

    def ratio(field):
        pairs = zip(rounds[rig.version.name], rounds[rig.released.version.name], strict=True)
        return median(getattr(today, field) / getattr(before, field) for today, before in pairs)

    return [
        Target("Commits ÷ the last release's", ratio("per_second"), "at least", 1.6),
        Target("A cashout's bytes in PostgreSQL ÷ its", ratio("postgres_bytes"), "at most", 0.7),
        Target("A cashout's bytes in Kafka ÷ its", ratio("kafka_bytes"), "at most", 0.4),
    ]


def one_round(rig, stored):
    """A cashout's bytes are what the tables, their indexes and the topics' logs grow by."""
    taps, bets = rig.sized(OURS.taps), Book(range(stored))
    with rig.store(stored) as url, rig.bed(url) as bed:
        line = warmed_up(bed, bets, OURS, Shape(CORES), taps)
        before = table_bytes(bed), topic_bytes(rig, bed)
        per_second, cpu_us = timed_taps(rig, bed, line, bets, taps)
        after = table_bytes(bed), topic_bytes(rig, bed)
    grown = [
        {name: (new[name] - old[name]) / taps for name in new if new[name] > old[name]}
        for old, new in zip(before, after, strict=True)
    ]
    say(f"  {rig.version.name}, bytes for a bet: {_listed(before[0], stored)}")
    say(f"  and for a cashout: {_listed(grown[0] | grown[1])}")
    return Round(per_second, *cpu_us, *(sum(sizes.values()) for sizes in grown))


def table_bytes(bed):
    eventually(lambda: not bed.query("SELECT FROM outbox LIMIT 1"), "an empty outbox")
    return {row["relname"]: row["bytes"] for row in bed.query(_TABLE_BYTES)}


def topic_bytes(rig, bed):
    prefix = bed.settings["CASHOUT_TOPIC_PREFIX"]
    logs = {topic: rig.stack.directory.rglob(f"{prefix}.{topic}-*/*.log") for topic in TOPICS}
    return {topic: sum(log.stat().st_size for log in logs[topic]) for topic in TOPICS}


def _listed(sizes, count=1):
    shown = {name: size / count for name, size in sizes.items() if size >= 10 * count}
    return ", ".join(f"{name} {number(size)}" for name, size in shown.items())
