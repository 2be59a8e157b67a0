"""Ours against the usual builds: peak throughput, and then latency at fixed rates."""

import math
from collections import defaultdict
from statistics import median

from tests.long.benchmarks import book, chart
from tests.long.benchmarks.book import Book
from tests.long.benchmarks.entrants import CEILING, DBOS, OURS, TEXTBOOK, ceiling_per_second
from tests.long.benchmarks.load import at_once, drive, poisson
from tests.long.benchmarks.report import Target, number, rotations, say, spread, table
from tests.long.benchmarks.rig import STORED_BETS, cpu_seconds

LIGHT_RATE = 20
SECONDS_AT_A_RATE = 8


def run(rig, options):
    shapes = {each.name: best_shape(rig, each) for each in (OURS, TEXTBOOK, DBOS, CEILING)}
    peaks, quotes = throughput(rig, shapes, options.rounds)
    peak = {name: median(figures) for name, figures in peaks.items()}
    ours, textbook = peak[OURS.name], peak[TEXTBOOK.name]

    busy, tenfold = round(0.8 * textbook), round(10 * textbook)
    rates = {
        OURS.name: sorted({LIGHT_RATE, busy, 4 * busy, tenfold, round(0.8 * ours)}),
        TEXTBOOK.name: [LIGHT_RATE, busy // 2, busy],
        DBOS.name: [LIGHT_RATE, round(0.8 * peak[DBOS.name])],
    }
    p50, p99 = latency(rig, shapes, rates, options.rounds)
    chart.draw(options.out / "performance.svg", peaks, p50, p99)

    def times(theirs):
        """The median of the rounds' own ratios."""
        return median(a / b for a, b in zip(peaks[OURS.name], theirs, strict=True))

    light = median(p50[OURS.name, LIGHT_RATE]) / median(p50[TEXTBOOK.name, LIGHT_RATE])
    heavy = median(p99[OURS.name, tenfold]) / median(p99[TEXTBOOK.name, busy])
    return [
        Target("Commits ÷ the textbook build's", times(peaks[TEXTBOOK.name]), "at least", 26),
        Target("Commits ÷ DBOS's", times(peaks[DBOS.name]), "at least", 30),
        Target("Commits ÷ the ceiling", times(peaks[CEILING.name]), "at least", 0.42),
        Target("Quotes ÷ commits", 1 / times(quotes), "at least", 2),
        Target("Median at light load ÷ the textbook build's", light, "at most", 1),
        Target("p99 at 10 times its peak ÷ its p99 at 80% of its peak", heavy, "at most", 1),
    ]


def best_shape(rig, entrant):
    stored, tried = rig.sized(STORED_BETS), {}
    with rig.store(stored) as url:
        bets, shorter = Book(range(stored)), entrant._replace(taps=entrant.taps * 2 // 3)
        for shape in entrant.shapes[: rig.eased(len(entrant.shapes))]:
            tried[shape], _ = peak_of(rig, url, bets, shorter, shape)
    say(f"{entrant.name}: " + ", ".join(f"{number(r)}/s as {s}" for s, r in tried.items()))
    return max(tried, key=tried.get)


def throughput(rig, shapes, rounds):
    peaks, costs, quotes, stored = defaultdict(list), defaultdict(list), [], rig.sized(STORED_BETS)
    for entrants in rotations([OURS, TEXTBOOK, DBOS, CEILING], rounds):
        with rig.store(stored) as url:
            bets = Book(range(stored))
            for entrant in entrants:
                per_second, cpu = peak_of(rig, url, bets, entrant, shapes[entrant.name])
                peaks[entrant.name].append(per_second)
                costs[entrant.name].append(cpu)
            quotes.append(quote_peak(rig, url, bets, shapes[OURS.name]))

    def cpu_cells(name):
        spent = zip(*costs[name], strict=True)
        return [number(median(part)) for part in spent] or [""] * 3

    table(
        ["Contender", "Processes × workers", "A second", "Its own µs", "PostgreSQL", "Kafka"],
        [[name, shapes[name], spread(peaks[name]), *cpu_cells(name)] for name in shapes]
        + [["Cashout's quotes", shapes[OURS.name], spread(quotes), *[""] * 3]],
    )
    return peaks, quotes


def peak_of(rig, url, bets, entrant, shape):
    """Commits a second, and the µs of CPU that each took in it, in PostgreSQL and in Kafka."""
    taps = rig.sized(entrant.taps)
    with rig.bed(url) as bed:
        if entrant.start is None:
            return ceiling_per_second(bed, shape, bets.take(taps + taps // 5)), []
        return timed_taps(rig, bed, warmed_up(bed, bets, entrant, shape, taps), bets, taps)


def timed_taps(rig, bed, line, bets, taps):
    def used():
        groups = (bed.all_replicas(), [rig.stack.postgres], rig.stack.kafka.nodes)
        return [cpu_seconds(*servers) for servers in groups]

    before = used()
    trial = bed.tap(line, bets, at_once(taps)).expect("committed")
    return trial.per_second, [1e6 * (b - a) / taps for a, b in zip(before, used(), strict=True)]


def warmed_up(bed, bets, entrant, shape, taps):
    line = entrant.start(bed, shape)
    for _ in range(2):
        bed.tap(line, bets, at_once(max(taps // 10, 1))).expect("committed")
    return line


def quote_peak(rig, url, bets, shape):
    numbers = 3 * bets.take(rig.sized(2 * OURS.taps // 3))
    with rig.bed(url, *["quote"] * shape.processes) as bed:
        line = bed.line("quote-requests", "quotes")
        for count in (len(numbers) // 10, len(numbers)):  # The first is a warm-up.
            trial = drive(line, at_once(count), lambda n, _: book.quote_request(numbers[n]))
        return trial.expect("quote.offered").per_second


def latency(rig, shapes, rates, rounds):
    p50, p99, stored = defaultdict(list), defaultdict(list), rig.sized(STORED_BETS)
    # Every trial is as long as every other, and together they must not run out of bets.
    seconds = min(rig.eased(SECONDS_AT_A_RATE), 0.9 * stored / sum(map(sum, rates.values())))
    for seed, entrants in enumerate(rotations([OURS, TEXTBOOK, DBOS], rounds)):
        with rig.store(stored) as url:
            bets = Book(range(stored))
            for entrant in entrants:
                with rig.bed(url) as bed:
                    shape, taps = shapes[entrant.name], rig.sized(entrant.taps)
                    line = warmed_up(bed, bets, entrant, shape, taps)
                    for rate in rates[entrant.name]:
                        taps = math.ceil(rate * seconds)
                        trial = bed.tap(line, bets, poisson(rate, taps, seed))
                        p50[entrant.name, rate].append(trial.expect("committed").percentile_ms(50))
                        p99[entrant.name, rate].append(trial.percentile_ms(99))
    table(
        ["Contender", "Taps a second", "Median, ms", "p99, ms"],
        [[key[0], number(key[1]), spread(p50[key]), spread(p99[key])] for key in p50],
    )
    return p50, p99
