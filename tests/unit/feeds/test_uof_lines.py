"""Withdrawn lines: which are priced from the probabilities API, and how often it is asked."""

import asyncio
from types import SimpleNamespace

import pytest

from cashout_feed.common.changes import from_ms
from cashout_feed.common.network import RefusedError
from cashout_feed.uof import probabilities as poller_module
from cashout_feed.uof.markets import Event
from tests.support.providers.uof import (
    EVENT,
    PREMATCH,
    likely,
    market,
    message,
    odds_change,
    probabilities,
    settlement,
    system,
)
from tests.support.providers.uof_offers import SECOND, Feed

WITHDRAWN = market(1, status=0, cashout_status=1)
ANSWER = probabilities(likely(1, "0.6", status=0, cashout_status=1), likely(18, "0.9"))
PRICED, SUSPENDED = "228.00", "market_suspended"


@pytest.fixture
def feed():
    """Market 1 is withdrawn and priced from the API, and market 18 is open."""
    feed = Feed()(odds_change(likely(1), likely(18)), odds_change(WITHDRAWN))
    assert feed.single() == SUSPENDED
    assert [line.key for line in feed.answer(ANSWER)] == ["1"]
    return feed


def test_only_the_withdrawn_line_takes_the_apis_price(feed):
    assert (feed.single(), feed.single("18")) == (PRICED, "190.00")
    assert feed(odds_change(WITHDRAWN)).single() == PRICED


def test_no_heartbeat_or_other_message_keeps_the_apis_price_fresh(feed):
    as_of = from_ms(feed.now_ms)
    feed.wait(15 * SECOND)(message("bet_cancel", market(), end_time=5))
    assert (feed["1"].as_of, feed.single()) == (as_of, PRICED)
    assert feed.wait(6 * SECOND).single() == "price_stale"


@pytest.mark.parametrize(
    "halt",
    [
        message("bet_stop", groups="corners"),
        odds_change(market(18, status=-1)),
        odds_change(market(1, status=0, cashout_status=-1)),
        odds_change(market(1, status=-1)),
        message("fixture_change", change_type=5),
        system("alive", subscribed=0),
        "<odds_change <",
    ],
)
def test_a_halt_suspends_the_line_and_an_answer_on_its_way_does_not_reopen_it(feed, halt):
    asked_about = feed.translator.withdrawn_lines()
    assert feed(halt).single() == SUSPENDED
    feed.answer(ANSWER, asked_about)
    assert (feed.single(), feed.translator.withdrawn_lines()) == (SUSPENDED, [])


@pytest.mark.parametrize(
    "answer",
    [
        None,
        probabilities(likely(18)),
        probabilities(likely(1, status=0)),
        probabilities(likely(1, status=0, cashout_status=-1)),
        probabilities(likely(1, status=-1, cashout_status=1)),
        probabilities(likely(1, status="none")),
        ANSWER.replace("probabilities=", "other="),
        ANSWER.replace(EVENT, "sr:match:43"),
        "<response/>",
    ],
)
def test_a_line_is_suspended_unless_the_answer_says_that_it_can_be_cashed_out(feed, answer):
    feed.answer(answer)
    assert feed.single() == SUSPENDED
    feed.answer(ANSWER)
    assert feed.single() == PRICED


@pytest.mark.parametrize(
    ("later", "offer"), [(odds_change(likely()), "190.00"), (settlement(), "bet_decided")]
)
def test_the_feed_takes_a_line_back(feed, later, offer):
    assert feed(later).single() == offer
    assert (feed["1"].source, feed.translator.withdrawn_lines()) == ("uof:1", [])


def test_a_new_replica_suspends_the_line_and_then_asks_about_it(feed):
    assert feed.take_over().single() == SUSPENDED
    feed(odds_change(likely(18))).answer(ANSWER)
    assert feed.single() == PRICED


def test_the_api_is_asked_only_about_live_matches_in_its_sports(feed):
    for before in (odds_change(WITHDRAWN, started=False), odds_change(WITHDRAWN, product=PREMATCH)):
        assert Feed()(before).translator.withdrawn_lines() == []
    feed.translator.state.events[EVENT].sport_id = "sr:sport:21"
    assert feed.translator.withdrawn_lines() == []


def requests_in(monkeypatch, seconds, events, status=None):
    """Run the poller on a fake clock. Odd events have bets. List each request's time and event."""
    clock, asked = SimpleNamespace(now=0.0), []
    lines = [Event(str(n)).market(key) for n in range(events) for key in "ab"]
    real_sleep = asyncio.sleep  # noqa: TID251 (it only lets other tasks run)

    async def sleep(wait):
        await real_sleep(0)
        clock.now += max(wait, 0)
        if clock.now >= seconds:
            asyncio.current_task().cancel()
            await real_sleep(0)

    async def ask(event_id):
        asked.append((clock.now, int(event_id)))
        if status:
            raise RefusedError("refused", status)

    async def with_open_bets(market_ids):
        return [id_ for id_ in market_ids if int(id_.partition("/")[0]) % 2]

    monkeypatch.setattr(poller_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(asyncio, "sleep", sleep)
    api = SimpleNamespace(probabilities=ask)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(poller_module.ProbabilitiesPoller(api, lambda: lines, with_open_bets, 4).run())
    return asked


def test_each_event_with_bets_is_asked_about_every_two_seconds(monkeypatch):
    assert requests_in(monkeypatch, 4, events=4) == [(0, 1), (0.25, 3), (2, 1), (2.25, 3)]


def test_many_events_take_turns_within_the_limit(monkeypatch):
    asked = requests_in(monkeypatch, 10, events=40)
    assert asked == [(n / 4, n % 20 * 2 + 1) for n in range(40)]


@pytest.mark.parametrize(("status", "events"), [(403, [1, 3, 1, 3]), (429, [1, 1])])
def test_a_refused_event_waits_a_minute_and_a_rate_limit_pauses_all(monkeypatch, status, events):
    assert [event for _, event in requests_in(monkeypatch, 100, 4, status)] == events
