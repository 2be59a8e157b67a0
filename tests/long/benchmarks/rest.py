"""What the engine costs while no price moves, and how soon it then fills an order that is met."""

import time
from statistics import median

from tests.long.benchmarks import book
from tests.long.benchmarks.load import at_once, drive
from tests.long.benchmarks.report import Target, spread, table
from tests.long.benchmarks.rig import cpu_seconds
from tests.support import messages
from tests.support.waiting import eventually

MARKETS, TREBLES = 20_000, 30_000
SERVICES = ("quote", "commit", "notifier", "gateway")
WATCH_SECONDS = 5
FILLS = 5


def run(rig, options):
    markets = [f"quiet-{n}" for n in range(rig.sized(MARKETS))]
    singles = [messages.bet(market_id, odds="2.00") for market_id in markets]
    shared = len(markets) - 3 * FILLS  # The last few markets are kept for the singles' fills.
    trebles = [
        messages.bet(book.MARKETS[0], *markets[n % shared : n % shared + 2], odds="2.00")
        for n in range(rig.sized(TREBLES))
    ]
    costs, fills = {}, {}
    with rig.store(1) as url, rig.bed(url, *SERVICES) as bed:
        line = bed.line()
        bed.publish(*map(messages.market, markets))
        eventually(lambda: len(bed.query("SELECT FROM markets")) > len(markets), timeout=120)
        costs["None"] = percents_at_rest(rig, bed, options.rounds)
        for name, bets, spared in (
            (f"One on each of {len(markets):,} markets", singles, markets[-2 * FILLS :: 2]),
            (
                f"And {len(trebles):,} on trebles that share a market",
                trebles,
                markets[: 2 * FILLS : 2],
            ),
        ):
            add_orders(line, bets)
            costs[name] = percents_at_rest(rig, bed, options.rounds)
            fills[name] = [ms_to_fill(bed, market_id, bets) for market_id in spared]
    table(
        ["Unmet orders", "Commit", "Four services", "PostgreSQL", "Ms to fill one that is met"],
        [
            [name, *map(spread, costs[name]), spread(fills[name]) if name in fills else ""]
            for name in costs
        ],
    )
    (commit, services, postgres), *with_orders = ([*map(median, row)] for row in costs.values())
    growth = max(row[0] + row[2] for row in with_orders) / (commit + postgres)
    return [
        Target("CPU at rest with the orders ÷ with none", growth, "at most", 1.5),
        Target("Slowest fill of a met order, ms", max(map(max, fills.values())), "under", 1000),
        Target("Commit at rest, % of a core", commit, "at most", 2.7),
        Target("The four services at rest, % of a core", services, "at most", 5),
    ]


def add_orders(line, bets):
    """Each is unmet at odds of 2, and met when one leg goes to 1.20."""
    for build in (lambda n, _: bets[n], lambda n, _: messages.order(bets[n], ("10.00", "14.00"))):
        drive(line, at_once(len(bets)), build).expect("applied")


def percents_at_rest(rig, bed, rounds):
    """Of a core: for commit, for all the services, and for PostgreSQL. Each has every round."""
    seconds = rig.eased(WATCH_SECONDS)
    wait_until_read(bed)
    time.sleep(seconds)  # Each loop slows down once it has had nothing to do for a while.
    groups = [[bed.replica("commit")], bed.all_replicas(), [rig.stack.postgres]]
    percents = [[] for _ in groups]
    for _ in range(rounds):
        before = [cpu_seconds(*group) for group in groups]
        time.sleep(seconds)
        for figures, group, start in zip(percents, groups, before, strict=True):
            figures.append(100 * (cpu_seconds(*group) - start) / seconds)
    return percents


def wait_until_read(bed):
    """The load must be over for the notifier and for autovacuum too."""
    lag = 'cashout_consumer_lag{topic="events"} 0.0'
    eventually(lambda: lag in bed.replica("notifier").get("/metrics")[1], timeout=120, every=1)
    bed.query("VACUUM ANALYZE")


def ms_to_fill(bed, market_id, bets):
    bet = next(b for b in bets if any(leg["market_id"] == market_id for leg in b["legs"]))
    filled = "SELECT FROM orders WHERE bet_id = $1 AND state = 'filled'"
    assert not bed.query(filled, bet["bet_id"])
    began = time.monotonic()
    bed.publish(messages.market(market_id, "1.20"))
    eventually(lambda: bed.query(filled, bet["bet_id"]), f"a fill on {market_id}", every=0.02)
    return 1000 * (time.monotonic() - began)
