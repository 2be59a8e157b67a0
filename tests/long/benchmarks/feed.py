"""One replica of the feed on RabbitMQ: many live markets, a flow of changes, and bet stops.

The bet stops are then repeated while the pre-match producer recovers a large snapshot.
"""

import itertools
import statistics
import time
from contextlib import closing, contextmanager

import psycopg

from cashout_pricing.terms import Terms
from cashout_store.views import INTAKE_CAUGHT_UP_AT
from tests.long.benchmarks.memory import LIMIT_MB, peak_mb
from tests.long.benchmarks.report import Target, number, table
from tests.long.benchmarks.rig import cpu_seconds, repeating
from tests.support.authority import Authority
from tests.support.providers import uof
from tests.support.providers.sportradar import running_sportradar
from tests.support.waiting import eventually

MARKETS, MARKETS_AN_EVENT = 20_000, 50
CHANGES_A_SECOND, CHANGES_A_MESSAGE, TICK_SECONDS = 2000, 10, 0.02
BET_STOPS, SECONDS_BETWEEN_STOPS = 60, 1
SNAPSHOT_MARKETS, SNAPSHOT_SECONDS = 100_000, 600
MAX_LIVE_PRICE_AGE_SECONDS = 20

_PRICED = "status = 'open' AND NOT source_is_down"
_COUNT = f"SELECT count(*) FROM market_view WHERE {_PRICED} AND names ->> 'event' IS NOT NULL"
_OLDEST = f"""
    SELECT count(*) FILTER (WHERE {_PRICED}),
        extract(epoch FROM clock_timestamp() - min(greatest(as_of, vouched_at)))
    FROM market_view WHERE source = 'uof:1'
"""
_IS_OPEN = f"SELECT {_PRICED} FROM market_view WHERE market_id = %s"
_LIVE_STATE = f"""
    SELECT max(down_until), extract(epoch FROM clock_timestamp() - min(as_of)),
        extract(epoch FROM clock_timestamp() - {INTAKE_CAUGHT_UP_AT})
    FROM source_view WHERE source = 'uof:1'
"""


def run(rig, _options):
    events = [f"sr:match:{n}" for n in range(max(2, rig.sized(MARKETS) // MARKETS_AN_EVENT))]
    markets, directory = len(events) * MARKETS_AN_EVENT, rig.stack.directory / "sportradar"
    directory.mkdir()
    with (
        running_sportradar(directory, Authority(directory)) as sportradar,
        rig.store(1) as url,
        rig.bed(url) as bed,
        closing(psycopg.connect(url, autocommit=True)) as store,
    ):
        bed.query("DELETE FROM quote_offsets")  # The prepared store counts as fresh for a year.
        sportradar.send(*(prices(event, range(MARKETS_AN_EVENT)) for event in events))
        [quote], [feed] = bed.start("quote"), bed.start("feed", **sportradar.settings)
        eventually(lambda: store.execute(_COUNT).fetchone() == (markets,), timeout=120, every=1)
        sportradar.keeps_history = False

        # Half of the events are busy. The rest are kept fresh by heartbeats alone.
        busy, quiet = events[::2], events[1::2]
        cpu_before = [cpu_seconds(feed), cpu_seconds(quote)]
        stops_ms, samples, started_at = [], [], time.monotonic()
        with changing(sportradar, busy) as flow:
            for turn in range(rig.sized(BET_STOPS)):
                time.sleep(SECONDS_BETWEEN_STOPS)
                if turn % 5 == 0:
                    samples.append(store.execute(_OLDEST).fetchone())
                stops_ms.append(stop_and_reopen(sportradar, store, quiet[0]))
            seconds, rate = time.monotonic() - started_at, flow["rate"]
            cpu = [cpu_seconds(s) - was for s, was in zip((feed, quote), cpu_before, strict=True)]
            in_snapshot = recover_a_snapshot(rig, sportradar, store, quiet[0], stops_ms)
        feed_mb = peak_mb(feed)
        feed.stop()

    fresh, oldest = min(count for count, _ in samples), float(max(age for _, age in samples))
    median_ms = statistics.median(stops_ms)
    table(
        ["Bet stop's median, ms", "Slowest, ms", "Feed, % of a core", "Quote, % of a core"],
        [[number(median_ms), number(max(stops_ms)), *(number(100 * c / seconds) for c in cpu)]],
    )
    return [
        Target("Live markets that can be priced, at the least", fresh, "at least", markets),
        Target("Age of the oldest, in seconds", oldest, "under", MAX_LIVE_PRICE_AGE_SECONDS),
        Target("Markets changed a second", rate, "at least", 0.98 * CHANGES_A_SECOND),
        Target("The feed, in MB", feed_mb, "under", LIMIT_MB),
        Target("A bet stop's way to pricing, median ms", median_ms, "at most", 250),
        *in_snapshot,
    ]


def recover_a_snapshot(rig, sportradar, store, live_event, usual_stops_ms):
    """Watch the live producer until the engine has every market of the snapshot, with its name."""
    count = max(1, rig.sized(SNAPSHOT_MARKETS) // MARKETS_AN_EVENT)
    events = [f"sr:match:{10**6 + n}" for n in range(count)]
    before_the_match = {"product": uof.PREMATCH, "started": False}
    snapshot = [prices(event, range(MARKETS_AN_EVENT), **before_the_match) for event in events]
    last_market = f"{events[-1]}/18/total={MARKETS_AN_EVENT - 1}.5"
    is_named = f"{_COUNT} AND market_id = %s"

    samples, stops_ms, started_at = [store.execute(_LIVE_STATE).fetchone()], [], time.monotonic()
    sportradar.restart(uof.PREMATCH, snapshot)
    while not stops_ms or store.execute(is_named, [last_market]).fetchone() != (1,):
        assert time.monotonic() < started_at + SNAPSHOT_SECONDS, "the snapshot was not stored"
        for _ in range(5):
            time.sleep(SECONDS_BETWEEN_STOPS / 5)
            samples.append(store.execute(_LIVE_STATE).fetchone())
        stops_ms.append(stop_and_reopen(sportradar, store, live_event))
    seconds = time.monotonic() - started_at

    downs, ages, lags = zip(*samples, strict=True)
    median_ms = statistics.median(stops_ms)
    slower = median_ms / statistics.median(usual_stops_ms)
    table(
        ["Snapshot's markets", "Seconds", "Bet stop's median, ms", "× usual", "Slowest, ms"],
        [list(map(number, (count * MARKETS_AN_EVENT, seconds, median_ms, slower, max(stops_ms))))],
    )
    max_lag = Terms().max_intake_lag.total_seconds()
    return [
        Target("In a snapshot: live producer's outages", len(set(downs)) - 1, "at most", 0),
        Target("Its oldest heartbeat, s", float(max(ages)), "under", MAX_LIVE_PRICE_AGE_SECONDS),
        Target("Quote's longest lag, s", float(max(lags)), "under", max_lag),
    ]


def prices(event, lines, odds="2.00", **attributes):
    """Totals markets, each with two outcomes that have odds and probabilities."""
    outcomes = [
        uof.outcome(n, odds=odds, probabilities=f"{0.95 / float(odds):.6f}") for n in (1, 3)
    ]
    markets = (uof.market(18, *outcomes, specifiers=f"total={line}.5") for line in lines)
    return uof.odds_change(*markets, event_id=event, **attributes)


def stop_and_reopen(sportradar, store, event):
    """Milliseconds from sending a bet stop until the view that pricing reads has it."""

    def is_open():
        return store.execute(_IS_OPEN, [f"{event}/18/total=0.5"]).fetchone()[0]

    sent_at = time.monotonic()
    sportradar.send(uof.message("bet_stop", groups="all", event_id=event))
    eventually(lambda: not is_open(), "the bet stop", every=0.01)
    taken_ms = 1000 * (time.monotonic() - sent_at)
    sportradar.send(prices(event, range(MARKETS_AN_EVENT)))
    eventually(is_open, "the market to reopen")
    return taken_ms


@contextmanager
def changing(sportradar, events):
    """Yields a dict whose `rate` is the markets changed a second so far."""
    flow, started_at = {"sent": 0}, time.monotonic()
    firsts = range(0, MARKETS_AN_EVENT, CHANGES_A_MESSAGE)
    changes = itertools.cycle(
        [
            prices(event, range(first, first + CHANGES_A_MESSAGE), odds)
            for odds, first, event in itertools.product(("2.10", "2.00"), firsts, events)
        ]
    )

    def send_what_is_due():
        due = int((time.monotonic() - started_at) * CHANGES_A_SECOND / CHANGES_A_MESSAGE)
        sportradar.send(*itertools.islice(changes, due - flow["sent"]))
        flow.update(sent=due, rate=due * CHANGES_A_MESSAGE / (time.monotonic() - started_at))

    with repeating(send_what_is_due, TICK_SECONDS):
        yield flow
