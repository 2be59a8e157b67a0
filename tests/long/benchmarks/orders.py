"""What standing orders cost: ticks that meet none, and taps while one tick meets them all."""

import statistics
import time

from tests.long.benchmarks.book import Book
from tests.long.benchmarks.load import at_once, drive, poisson
from tests.long.benchmarks.report import Target, number, say, spread, table
from tests.long.benchmarks.rest import ms_to_fill
from tests.long.benchmarks.rig import QUOTE_SECONDS, STORED_BETS, cpu_seconds, wait_until_at_rest
from tests.support import messages
from tests.support.waiting import eventually

ORDERS, FEW_ORDERS = 100_000, 100
TICKS, TICK_SECONDS = 50, 0.1
TAPS_A_SECOND = 100
OTHER_MARKETS = 20_000


def run(rig, options):
    orders, tappers = rig.sized(ORDERS), rig.sized(STORED_BETS)
    with rig.store(tappers) as url, rig.bed(url, "quote", "commit") as bed:
        line = bed.line()
        bed.publish(messages.market("hot"))
        add_orders(line, FEW_ORDERS)
        few_ms = tick_cost_ms(rig, bed, options.rounds)
        add_orders(line, orders - FEW_ORDERS)
        many_ms = tick_cost_ms(rig, bed, options.rounds)
        wait_until_at_rest(bed)
        rested_ms = tick_cost_ms(rig, bed, options.rounds)
        assert not filled(bed)

        def fill_all():
            bed.publish(messages.market("hot", "1.20"))
            eventually(lambda: filled(bed) == orders, "every fill", timeout=600, every=0.5)

        offsets = poisson(rig.eased(TAPS_A_SECOND), tappers)
        taps = bed.tap(line, Book(range(tappers)), offsets, QUOTE_SECONDS, during=fill_all)
        seconds = taps.expect("committed").offsets[-1]
    table(
        ["Orders on the market", "CPU for a tick that meets none, ms"],
        [
            [FEW_ORDERS, number(few_ms)],
            [f"{number(orders)}, just placed", number(many_ms)],
            [f"{number(orders)}, once commit has come to rest", number(rested_ms)],
        ],
    )
    figures = [orders, seconds, len(taps.latencies), *map(taps.percentile_ms, (50, 100))]
    table(
        ["Orders filled", "Seconds", "Taps paid", "Median, ms", "Slowest, ms"],
        [map(number, figures)],
    )
    slowest = max(taps.latencies) / QUOTE_SECONDS
    return [
        Target("CPU for a tick beside all the orders ÷ beside a few", many_ms / few_ms, "under", 2),
        Target("Slowest tap while they fill ÷ a quote's lifetime", slowest, "under", 1),
    ]


def beside_trebles(rig, options):
    """How soon a tick fills the order that it meets, among trebles whose orders it does not."""
    others = [f"other-{n}" for n in range(rig.sized(OTHER_MARKETS) + 1)]
    trebles = [
        messages.bet("hot", others[n % len(others)], others[(n + 1) % len(others)], odds="2.00")
        for n in range(rig.sized(ORDERS))
    ]
    kinds = {"A single": ["hot"], "A treble": ["hot", *others[:2]]}
    fills, cpu_ms = {kind: [] for kind in kinds}, []
    with rig.store(1) as url, rig.bed(url, "quote", "commit") as bed:
        line, servers = bed.line(), (bed.replica("commit"), rig.stack.postgres)
        bed.publish(*map(messages.market, ["hot", *others]))
        eventually(lambda: len(bed.query("SELECT FROM markets")) > len(others), timeout=120)
        place(line, trebles, lambda n: f"{15 + n % 1000 / 100:.2f}")
        for kind in [*kinds] * options.rounds:
            bed.publish(messages.market("hot"))
            bet = messages.bet(*kinds[kind], odds="2.00")
            place(line, [bet], lambda _: "14.00")
            wait_until_at_rest(bed)
            before = cpu_seconds(*servers)
            fills[kind].append(ms_to_fill(bed, "hot", [bet]))
            wait_until_at_rest(bed)
            cpu_ms.append(1000 * (cpu_seconds(*servers) - before))
        assert filled(bed) == len(cpu_ms)
    table(["The order that is met", "Ms to fill"], [[kind, spread(fills[kind])] for kind in fills])
    say(f"CPU from the tick until commit is at rest, ms: {spread(cpu_ms)}")
    slowest = max(map(max, fills.values()))
    return [Target("Slowest fill among trebles that are not met, ms", slowest, "under", 2000)]


def add_orders(line, count):
    """Each is unmet at odds of 2 or more, and met at 1.20."""
    bets = [messages.bet("hot") for _ in range(count)]
    place(line, bets, lambda n: f"{20 + n % 1000 / 100:.2f}")


def place(line, bets, at_least):
    """Register the bets, and place an order for the whole of each."""
    for build in (
        lambda n, _: bets[n],
        lambda n, _: messages.order(bets[n], ("10.00", at_least(n))),
    ):
        drive(line, at_once(len(bets)), build).expect("applied")


def tick_cost_ms(rig, bed, rounds):
    """In commit and PostgreSQL. The median, so that a vacuum after the load does not count."""
    costs, servers = [], (bed.replica("commit"), rig.stack.postgres)
    ticks = rig.eased(TICKS)
    for _ in range(rounds):
        before = cpu_seconds(*servers)
        for tick in range(ticks):
            bed.publish(messages.market("hot", f"2.{tick:02}"))
            time.sleep(TICK_SECONDS)
        costs.append(1000 * (cpu_seconds(*servers) - before) / ticks)
    return statistics.median(costs)


def filled(bed):
    return bed.query("SELECT count(*) FROM orders WHERE state = 'filled'")[0]["count"]
