"""Everyone taps at once; and one bet or one account taps without end."""

from collections import Counter, defaultdict
from statistics import median

from tests.long.benchmarks import book
from tests.long.benchmarks.book import Book
from tests.long.benchmarks.load import at_once, drive, poisson
from tests.long.benchmarks.report import Target, number, rotations, spread, table
from tests.long.benchmarks.rig import AN_HOUR, QUOTE_SECONDS, STORED_BETS

BURST = 50_000
DELAY_SECONDS = 5
BYSTANDERS_A_SECOND, FLOOD_A_SECOND, FLOOD_TAPS = 250, 1000, 10_000


def burst(rig, options):
    """Every offer is made at the instant of the burst, so all expire together."""
    stored, taps = rig.sized(STORED_BETS), rig.sized(BURST)
    trials = defaultdict(list)
    for delays in rotations([0, rig.eased(DELAY_SECONDS)], options.rounds):
        with rig.store(stored) as url:
            bets = Book(range(stored))
            for delay in delays:
                with (
                    rig.bed(url, "quote", "commit", "commit") as bed,
                    bed.feeding(lambda delay=delay: {"delay_seconds": delay}),
                ):
                    trial = bed.tap(bed.line(), bets, at_once(taps), QUOTE_SECONDS)
                    trials[delay].append(trial.expect("committed", "quote_expired"))

    def row(delay):
        paid = [Counter(trial.outcomes)["committed"] for trial in trials[delay]]
        last = [max(trial.latencies) for trial in trials[delay]]
        when = f"In play, with a delay of {delay} s" if delay else "Before the match"
        return [when, spread(paid), spread([taps - each for each in paid]), spread(last)]

    table([f"{taps:,} taps", "Paid", "`quote_expired`", "Last answer, s"], map(row, trials))
    paid = min(t.outcomes.count("committed") for rounds in trials.values() for t in rounds)
    return [Target("Taps paid of a burst, in its worst round", paid, "at least", taps)]


def hot(rig, options):
    """The bystanders' latency beside a flood, against the same flood spread over many bets."""
    stored = rig.sized(STORED_BETS)
    offsets = poisson(BYSTANDERS_A_SECOND + FLOOD_A_SECOND, rig.sized(FLOOD_TAPS))
    bystanders = range(0, len(offsets), 1 + FLOOD_A_SECOND // BYSTANDERS_A_SECOND)
    whales = range(stored, stored + len(offsets))
    p50, p99 = defaultdict(list), defaultdict(list)
    rounds = rig.eased(4 * options.rounds)  # A p99 needs more than the other figures do.

    def whale(_number):
        return "whale"

    def flood_with(bed, line, bets, kind):
        if kind == "nothing":
            return bed.tap(line, bets, [offsets[place] for place in bystanders]).expect("committed")
        many, [one] = bets.take(len(offsets)), bets.take(1)

        def build(place, due):
            if place in bystanders or kind == "many bets":
                return book.tap(many[place], bed.keyring, due + AN_HOUR)
            if kind == "one bet":
                return book.tap(one, bed.keyring, due + AN_HOUR)
            return book.tap(whales[place], bed.keyring, due + AN_HOUR, whale)

        repeats = ("already_cashed_out", "too_many_attempts") if kind == "one bet" else ()
        trial = drive(line, offsets, build).expect("committed", *repeats)
        return trial.only(bystanders).expect("committed")

    for kinds in rotations(["nothing", "many bets", "one bet", "one account"], rounds):
        with rig.store(stored) as url, rig.bed(url, "commit", "commit") as bed:
            bed.register(whales, whale)
            line, bets = bed.line(), Book(range(stored))
            bed.tap(line, bets, at_once(rig.sized(4000)))
            for kind in kinds:
                trial = flood_with(bed, line, bets, kind)
                p50[kind].append(trial.percentile_ms(50))
                p99[kind].append(trial.percentile_ms(99))
    table(
        [f"{number(FLOOD_A_SECOND)} taps a second on", "Others' median, ms", "Others' p99, ms"],
        [[kind, spread(p50[kind]), spread(p99[kind])] for kind in p50],
    )
    worst = max(
        median(figures[kind]) / median(figures["many bets"])
        for kind in ("one bet", "one account")
        for figures in (p50, p99)
    )
    return [Target("Others' wait beside one bet or account ÷ beside many", worst, "at most", 1.2)]
