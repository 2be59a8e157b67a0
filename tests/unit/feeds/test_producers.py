"""When a Sportradar producer is up, and when it is asked for a recovery."""

import json

import pytest

from cashout_feed.uof.producers import Producer, RecoveryLog
from cashout_feed.uof.translator import Translator
from tests.support.providers.uof import LIVE, odds_change, routing_key, system

SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000


class Feed:
    def __init__(self, notes=None, now_ms=1_800_000_000_000):
        producer = Producer(LIVE, 20 * SECOND, window_ms=10 * HOUR)
        self.translator = Translator([producer], RecoveryLog(30 * SECOND), 5)
        self.translator.restore_notes(json.loads(json.dumps(notes or {})))
        self.now_ms, self.changes, self.requests = now_ms, [], self.translator.to_request

    def send(self, xml, after_ms=1, late_ms=0):
        self.now_ms += after_ms
        body = xml.replace("{now}", str(self.now_ms - late_ms)).encode()
        self.changes += self.translator.on_message(routing_key("any"), body, self.now_ms)
        self.wait(0)

    def wait(self, ms):
        self.now_ms += ms
        self.changes += self.translator.check(self.now_ms)

    def alive(self, subscribed=1, after_ms=10 * SECOND, **options):
        self.send(system("alive", subscribed=subscribed), after_ms, **options)

    def accept(self):
        self.translator.on_recovery_accepted(self.requests[-1], self.now_ms)

    def complete(self, request=-1):
        self.send(system("snapshot_complete", request_id=self.requests[request].request_id))

    @property
    def heartbeat(self):
        heartbeats = [change for change in self.changes if change.type == "source.heartbeat"]
        return heartbeats[-1] if heartbeats else None


@pytest.fixture
def feed():
    """Up, with one market, and free to ask again."""
    feed = Feed()
    feed.alive(subscribed=0)
    feed.send(odds_change())
    assert feed.heartbeat is None
    feed.complete()
    for _ in range(4):
        feed.alive()
    assert (feed.heartbeat.status, len(feed.requests)) == ("up", 1)
    return feed


def test_a_heartbeat_has_the_providers_time_and_not_ours(feed):
    feed.send(odds_change(), late_ms=3 * SECOND)
    feed.wait(5 * SECOND)
    assert feed.heartbeat.as_of.timestamp() * 1000 == feed.now_ms - 8 * SECOND


@pytest.mark.parametrize(
    "fault",
    [
        lambda feed: feed.wait(21 * SECOND),
        lambda feed: feed.alive(subscribed=0),
        lambda feed: feed.alive(after_ms=22 * SECOND),
        lambda feed: feed.send(odds_change(), after_ms=25 * SECOND, late_ms=24 * SECOND),
        lambda feed: (feed.translator.on_disconnect(), feed.wait(1)),
    ],
    ids=["silent", "unsubscribed", "an alive was lost", "we lag", "disconnected"],
)
def test_a_producer_is_down_until_a_recovery_from_its_last_healthy_alive(feed, fault):
    healthy_ms = feed.now_ms
    fault(feed)
    assert feed.heartbeat.status == "down"
    feed.alive()
    feed.send(odds_change())
    feed.send(system("snapshot_complete", request_id=7))
    assert (feed.heartbeat.status, feed.requests[-1].after_ms) == ("down", healthy_ms)
    feed.complete()
    assert feed.heartbeat.status == "up"


def test_a_recovery_that_was_interrupted_does_not_count(feed):
    feed.alive(subscribed=0)
    feed.accept()
    feed.alive(subscribed=0)
    feed.complete()
    assert feed.heartbeat.status == "down"


def test_a_recovery_that_never_completes_is_asked_for_again(feed):
    feed.alive(subscribed=0)
    for _ in range(20 * 6 + 1):
        assert len(feed.requests) == 2
        feed.send(odds_change(request_id=feed.requests[-1].request_id), after_ms=0)
        feed.alive()
    assert len(feed.requests) == 3


def test_past_the_window_a_recovery_reaches_as_far_as_it_can_and_old_prices_are_dropped(feed):
    feed.wait(11 * HOUR)
    feed.alive()
    assert feed.requests[-1].after_ms == feed.now_ms - (10 * HOUR - 10 * MINUTE)
    feed.complete()
    assert feed.heartbeat.status == "down"
    update, heartbeat = feed.translator.take_some_unsent()
    assert (update.status, update.selections, heartbeat.status) == ("suspended", (), "up")


def test_a_refused_request_is_repeated_after_the_gap_and_is_not_counted():
    feed = Feed()
    for _ in range(10):
        feed.alive(subscribed=0)
        for recovery in feed.requests[-1:]:
            feed.translator.on_recovery_failed(recovery, "status 403")
    assert [r.asked_ms - feed.requests[0].asked_ms for r in feed.requests] == [0, 40_000, 80_000]


def test_an_unsubscribed_alive_from_before_the_request_was_accepted_interrupts_nothing(feed):
    for _ in range(3):
        feed.alive(subscribed=0)
    feed.accept()
    feed.alive(subscribed=0, after_ms=SECOND, late_ms=2 * SECOND)
    feed.complete()
    assert (feed.heartbeat.status, len(feed.requests)) == ("up", 2)


def test_a_producer_that_we_only_lagged_behind_needs_no_recovery(feed):
    feed.alive(after_ms=35 * SECOND, late_ms=25 * SECOND)
    assert feed.heartbeat.status == "down"
    feed.alive(after_ms=0, late_ms=15 * SECOND)
    assert (feed.heartbeat.status, len(feed.requests)) == ("up", 1)


def test_a_recovery_that_sends_nothing_for_five_minutes_is_asked_for_again(feed):
    feed.alive(subscribed=0)
    for _ in range(5 * 6):
        feed.alive()
    assert len(feed.requests) == 2
    feed.alive()
    assert len(feed.requests) == 3


def test_requests_stay_within_every_limit_even_if_the_feed_restarts_each_time(feed):
    notes, now_ms, asked = feed.translator.state.notes, feed.now_ms, list(feed.requests)
    for _ in range(14 * 60 * 6):
        restarted = Feed(notes, now_ms)
        restarted.alive(subscribed=0)
        notes, now_ms = notes | restarted.translator.state.notes, restarted.now_ms
        asked += restarted.requests

    def most_in(minutes, times):
        return max(sum(0 <= other - one < minutes * MINUTE for other in times) for one in times)

    ages = {r.asked_ms: r.asked_ms - (r.after_ms or 0) for r in asked}
    recent = [at for at, age in ages.items() if age < 30 * MINUTE]
    older = [at for at, age in ages.items() if 30 * MINUTE <= age < 24 * HOUR]
    assert most_in(0.5, list(ages)) == 1
    assert 10 < most_in(10, recent) <= 20
    assert most_in(60, recent) <= 60
    assert (most_in(10, older), most_in(60, older)) == (4, 10)


def test_requests_for_all_current_odds_stay_within_their_limit():
    feed = Feed()
    for _ in range(2 * 60 * 6):
        feed.alive(subscribed=0)
        feed.accept()
    minutes = [(r.asked_ms - feed.requests[0].asked_ms) // MINUTE for r in feed.requests]
    assert (minutes, feed.requests[-1].after_ms) == ([0, 0, 30, 30], None)
