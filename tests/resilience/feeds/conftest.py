"""One engine for the feed tests. Each test starts feed replicas of its own."""

import pytest

from tests.support import messages
from tests.support.authority import Authority
from tests.support.engine import running_engine
from tests.support.waiting import TIMEOUT_SECONDS, eventually

SILENCE_SECONDS = 3


class Book:
    """The sportsbook's view of a feed: what its bets are offered."""

    def __init__(self, engine):
        self.engine, self.client = engine, engine.client

    def bet(self, market_id, selection_id="1"):
        """10.00 at 4.00, which fetches 19.00 at odds of 2.00."""
        return self.client.place(
            "unused", legs=[messages.leg(market_id, selection_id=selection_id)]
        )

    def quote(self, bet):
        """The amount that is offered, or else the cause or the reason for none."""
        answer = self.client.ask(messages.quote_request(bet))
        return answer.get("amount") or answer.get("cause") or answer["reason"]

    def wait_for(self, bet, *expected, within_seconds=TIMEOUT_SECONDS):
        """`within_seconds` is a limit that the feed promises. Intake gets one second more."""
        what = f"a quote of {expected}"
        eventually(
            lambda: self.quote(bet) in expected, what, timeout=within_seconds + 1, every=0.05
        )

    def start_feed(self, provider, *, ready=True, **settings):
        own = {"feed_lease_seconds": 3, "feed_delay_seconds": 0.5, **provider.settings}
        feed = self.engine.add("feed", **own | settings)
        feed.launch()
        if ready:
            feed.wait_ready(TIMEOUT_SECONDS)
        return feed

    def wait_for_problem(self, feed, words):
        def has_problem():
            return "started" in feed.output() and words in str(feed.problems())

        eventually(has_problem, f"a problem with {words!r}", every=0.1)


@pytest.fixture(scope="package")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="package")
def engine(servers, tmp_path_factory):
    settings = {"max_source_silence_seconds": SILENCE_SECONDS, "jump_hold_seconds": 0}
    with running_engine(servers, tmp_path_factory.mktemp("engine"), roles=True, **settings) as own:
        yield own


@pytest.fixture
def book(engine):
    yield Book(engine)
    for feed in engine.replicas.get("feed", ()):
        feed.stop()
    engine.query("TRUNCATE feed_leases, feed_notes")
