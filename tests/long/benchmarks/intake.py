"""Whether the intake limit refuses a healthy engine: under a busy feed, and in a restart."""

import time
from contextlib import contextmanager

from tests.long.benchmarks import book
from tests.long.benchmarks.load import poisson
from tests.long.benchmarks.report import Target, number, table
from tests.long.benchmarks.rig import STORED_BETS, repeating
from tests.support import messages
from tests.support.waiting import eventually

UPDATES_A_SECOND, BUSY_MARKETS, TICK_SECONDS = 2000, 2000, 0.05
TAPS_A_SECOND, TAPS = 50, 3000
_LAG = "SELECT extract(epoch FROM clock_timestamp() - min(caught_up_at)) AS lag FROM intake_view"


def run(rig, _options):
    stored = rig.sized(STORED_BETS)
    tap_rate, update_rate = rig.eased(TAPS_A_SECOND), rig.eased(UPDATES_A_SECOND)
    with rig.store(stored) as url, rig.bed(url, "commit") as bed:
        bed.query("DELETE FROM quote_offsets")  # The prepared store counts as fresh for a year.
        replicas = bed.start("quote", "quote")
        line, bets, taps = bed.line(), book.Book(range(stored)), rig.sized(TAPS)

        def restart_each():
            for replica in replicas:
                replica.stop()
                replica.start()

        with busy_feed(bed, update_rate) as feed:
            eventually(lambda: all(replica.is_ready() for replica in replicas), "a settled group")
            with watched_lag(bed) as steady_lags:
                steady = bed.tap(line, bets, poisson(tap_rate, taps))
            with watched_lag(bed) as restart_lags:
                offsets = poisson(tap_rate, stored - taps)
                restart = bed.tap(line, bets, offsets, during=restart_each)

    phases = {"Steady": (steady, steady_lags), "Rolling restart": (restart, restart_lags)}
    table(
        ["", "Taps", "Refused as stale", "Worst intake lag, s", "Slowest tap, ms"],
        [
            [name, len(t.outcomes), stale(t), number(max(lags)), number(t.percentile_ms(100))]
            for name, (t, lags) in phases.items()
        ],
    )
    paused_seconds = stale(restart) / tap_rate
    return [
        Target("Market updates sent a second", feed["rate"], "at least", 0.98 * update_rate),
        Target("Taps refused as stale under that feed", stale(steady), "at most", 0),
        Target("Seconds of taps refused as stale in a rolling restart", paused_seconds, "under", 5),
    ]


def stale(trial):
    return trial.expect("committed", "price_stale").outcomes.count("price_stale")


@contextmanager
def busy_feed(bed, update_rate):
    """Yields a dict whose `rate` is the updates sent a second so far."""
    feed, started_at = {"sent": 0}, time.monotonic()

    def send_what_is_due():
        due = int((time.monotonic() - started_at) * update_rate)
        bed.publish(
            *(messages.market(f"busy-{n % BUSY_MARKETS}") for n in range(feed["sent"], due))
        )
        feed.update(sent=due, rate=due / (time.monotonic() - started_at))

    with repeating(send_what_is_due, TICK_SECONDS):
        yield feed


@contextmanager
def watched_lag(bed):
    lags = []
    with repeating(lambda: lags.append(float(bed.query(_LAG)[0]["lag"])), 0.2):
        yield lags
