"""How fast one replica of quote stores a backlog of market updates, beside the last release."""

import random
import statistics
import time
from collections import defaultdict
from types import SimpleNamespace

from tests.long.benchmarks.report import Target, rotations, spread, table
from tests.long.benchmarks.rig import cpu_seconds
from tests.support import messages
from tests.support.deployment import VersionReplica, deployed
from tests.support.releases import RELEASES, TODAY, install
from tests.support.waiting import eventually

UPDATES, UPDATES_A_MARKET = 100_000, 20
SELECTIONS = (2, 2, 2, 3, 3, 3, 3, 3, 3, 12)
"""Of each ten markets."""


def run(rig, options):
    settings, release = rig.stack.settings, install(RELEASES[-1])
    servers = SimpleNamespace(
        kafka_bootstrap=settings["CASHOUT_KAFKA_BOOTSTRAP"], database_url=rig.stack.postgres.url
    )
    # A shorter backlog could be gone before its first acknowledgement is seen.
    updates = max(rig.sized(UPDATES), UPDATES // 5)
    rates, cpu_us = defaultdict(list), defaultdict(list)
    for versions in rotations([release, TODAY], options.rounds):
        for version in versions:
            with deployed(servers, rig.stack.directory, version) as deployment:
                rate, cpu = drain(deployment, version, updates, updates // UPDATES_A_MARKET)
            rates[version.name].append(rate)
            cpu_us[version.name].append(1e6 * cpu)
    table(
        ["", "Updates a second", "Quote's CPU for each, µs"],
        [[name, spread(rates[name]), spread(cpu_us[name])] for name in rates],
    )
    pairs = zip(rates[TODAY.name], rates[release.name], strict=True)
    ratio = statistics.median(today / released for today, released in pairs)
    return [Target("Market updates a second ÷ the last release's", ratio, "at least", 0.9)]


def drain(deployment, version, updates, markets):
    """Updates a second and CPU seconds for each, from when the first of them are stored."""
    client, seeded = deployment.client, random.Random(0)
    for first in range(0, updates, markets):
        client.send_all(moved(n, seeded) for n in range(min(markets, updates - first)))

    def stored():
        acknowledged = sum(client.acknowledged("markets").values())
        if version is TODAY:  # A deferred update is acknowledged before it is applied.
            acknowledged -= deployment.query("SELECT count(*) FROM deferred_updates")[0]["count"]
        return max(acknowledged, 0)

    # Not `deployment.start`: a replica is ready only once it has caught up.
    quote = VersionReplica(deployment.directory, version, "quote", deployment.environment)
    deployment.running["quote"] = quote
    quote.launch()
    before, cpu_before, started_at = eventually(stored), cpu_seconds(quote), time.monotonic()
    eventually(lambda: stored() == updates, "the backlog", timeout=600, every=0.1)
    seconds, cpu = time.monotonic() - started_at, cpu_seconds(quote) - cpu_before
    return (updates - before) / seconds, cpu / (updates - before)


def moved(number, seeded):
    """A whole market with an overround of 6%, in which every price has moved."""
    weights = [seeded.uniform(1, 2) for _ in range(SELECTIONS[number % len(SELECTIONS)])]
    odds = [f"{sum(weights) / (1.06 * weight):.2f}" for weight in weights]
    return messages.whole_market(f"market-{number}", *odds)
