"""What a feed's snapshot of every pre-match market does to offers on a market outside it."""

import time
from itertools import pairwise

from tests.long.benchmarks import book
from tests.long.benchmarks.report import Target, number, table
from tests.long.benchmarks.rig import cpu_seconds, repeating
from tests.support import messages
from tests.support.waiting import eventually

MARKETS = 200_000
_IS_FRESH = """
    SELECT FROM market_view
    WHERE market_id = $1 AND missed_update IS NULL
        AND (SELECT min(caught_up_at) FROM intake_view) > clock_timestamp() - interval '3 s'
"""
_APPLIED = """
    SELECT sum(next_offset) AS count FROM quote_offsets
    WHERE topic = 'markets' AND NOT EXISTS (SELECT FROM deferred_updates)
"""


def run(rig, _options):
    names = [f"pre-match-{n}" for n in range(rig.sized(MARKETS))]
    with rig.store(1) as url, rig.bed(url) as bed:
        bed.query("DELETE FROM quote_offsets")  # The prepared store counts as fresh for a year.
        bed.start("quote")
        figures = {kind: send(bed, names) for kind in ("New markets", "Stored markets")}
    table(
        ["", "Longest stop of other offers, s", "Applied a second", "Quote's CPU for each, µs"],
        [[kind, *map(number, row)] for kind, row in figures.items()],
    )
    longest_stop = max(stop for stop, *_ in figures.values())
    return [Target("Longest stop of offers beside a snapshot, s", longest_stop, "under", 10)]


def send(bed, names):
    updates = [messages.whole_market(name, "2.80", "2.80", "2.90") for name in names]
    fresh_at, quote = [], bed.replica("quote")

    def look():
        if bed.query(_IS_FRESH, book.MARKETS[0]):
            fresh_at.append(time.monotonic())

    def applied():
        return bed.query(_APPLIED)[0]["count"]

    with repeating(look, 0.1):
        eventually(lambda: fresh_at, "intake to be fresh")
        total, started_at, cpu_before = applied() + len(names), time.monotonic(), cpu_seconds(quote)
        for first in range(0, len(updates), 50_000):  # The producer queues at most 100,000.
            bed.publish(*updates[first : first + 50_000])
        eventually(lambda: applied() == total, "the snapshot", timeout=600, every=0.2)
        ended_at, cpu = time.monotonic(), cpu_seconds(quote) - cpu_before
        eventually(lambda: fresh_at[-1] > ended_at, "intake to be fresh again")
    longest_stop = max(later - earlier for earlier, later in pairwise(fresh_at))
    return longest_stop, len(names) / (ended_at - started_at), 1e6 * cpu / len(names)
