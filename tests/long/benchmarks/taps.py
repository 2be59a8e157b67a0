"""Whole taps over HTTP beside the last release, with the load of the `gateway` part."""

import time
from collections import defaultdict
from statistics import median

import uvloop

from tests.long.benchmarks.gateway import TAPS, Crowd, moving_prices
from tests.long.benchmarks.report import Target, number, rotations, spread, table
from tests.long.benchmarks.rig import STORED_BETS, cpu_seconds

SERVICES = ("gateway", "quote", "commit")


def run(rig, options):
    stored, taps = rig.sized(STORED_BETS), rig.sized(TAPS)
    rates, cpu_ms = defaultdict(list), defaultdict(list)
    for rigs in rotations([rig.released, rig], options.rounds):
        for each in rigs:
            with each.store(stored) as url, each.bed(url, *SERVICES) as bed, moving_prices(bed):
                rate, used_ms = uvloop.run(timed_taps(each, bed, range(stored - taps, stored)))
            rates[each.version.name].append(rate)
            cpu_ms[each.version.name].append(used_ms)
    table(
        ["", "Taps a second", "CPU for each, ms", *SERVICES, "PostgreSQL", "Kafka", "The load"],
        [
            [
                name,
                spread(rates[name]),
                spread(list(map(sum, cpu_ms[name]))),
                *(number(median(each)) for each in zip(*cpu_ms[name], strict=True)),
            ]
            for name in rates
        ],
    )
    pairs = zip(rates[rig.version.name], rates[rig.released.version.name], strict=True)
    ratio = median(today / released for today, released in pairs)
    return [Target("Taps a second over HTTP ÷ the last release's", ratio, "at least", 1.5)]


async def timed_taps(rig, bed, numbers):
    """Taps a second, and the CPU that each process uses for one."""
    groups = [*(bed.replicas[n] for n in SERVICES), [rig.stack.postgres], rig.stack.kafka.nodes]

    def used():
        return [*(cpu_seconds(*servers) for servers in groups), time.process_time()]

    crowd = Crowd(bed)
    async with crowd.session() as http:
        before = used()
        rate = await crowd.tap(http, numbers)
        return rate, [1000 * (b - a) / len(numbers) for a, b in zip(before, used(), strict=True)]
