"""`cashout serve feed` on a stand-in for Betfair, through to offers and payments."""

import pytest

from tests.support import messages
from tests.support.authority import Authority
from tests.support.providers.betfair import PASSWORD, Betfair, change, delta
from tests.support.waiting import eventually

QUICK = {"betfair_retry_seconds": 0.2}


@pytest.fixture
def betfair(authority, engine):
    with Betfair(authority) as running:
        yield running
        for feed in engine.replicas.get("feed", ()):
            feed.stop()


def test_a_stream_through_a_503_a_silence_and_refused_subscriptions(book, betfair):
    first, second = (messages.new_id("1.") for _ in range(2))
    betfair.image = [change(first), change(second)]
    feed, bet, other = book.start_feed(betfair, **QUICK), book.bet(first), book.bet(second)
    book.wait_for(bet, "19.00")
    assert betfair.subscriptions[0]["marketFilter"] == {"eventTypeIds": ["1"]}
    assert book.client.offer(other)["delay_seconds"] == 0.5
    assert book.client.cash_out(other, cashout_stake="5.00")["cashout"]["amount"] == "9.50"

    betfair.status = 503
    book.wait_for(bet, "market_suspended")
    assert "unreliable" in feed.problems()["sources"]
    betfair.status = None
    book.wait_for(bet, "19.00")
    assert len(betfair.subscriptions) == 1

    betfair.silent = True
    betfair.send(delta(first, 4.0))
    book.wait_for(bet, "market_suspended", within_seconds=2)  # Two of Betfair's heartbeats.
    eventually(lambda: len(betfair.subscriptions) > 1, "a new subscription")
    assert {"initialClk": "i", "clk": "0"}.items() <= betfair.subscriptions[1].items()
    betfair.silent = False
    book.wait_for(bet, "9.50")

    betfair.image, betfair.errors = [change(first, 2.5)], ["NO_SESSION", "INVALID_CLOCK"]
    betfair.cut_connection()
    book.wait_for(bet, "15.20")
    assert book.quote(other) == "market_suspended", "the new image lacks it"
    assert betfair.logins == 2
    assert "s-1" not in feed.output()
    assert PASSWORD not in feed.output()


def test_after_a_restart_a_market_that_the_image_lacks_gives_no_offer(book, betfair):
    stays, goes = (messages.new_id("1.") for _ in range(2))
    betfair.image = [change(stays), change(goes)]
    feed, bet = book.start_feed(betfair), book.bet(goes)
    book.wait_for(bet, "19.00")
    feed.kill()
    betfair.image = [change(stays, 4.0)]
    book.start_feed(betfair)
    book.wait_for(book.bet(stays), "9.50")
    assert book.quote(bet) == "market_suspended"


def test_a_market_with_no_definition_waits_alone_and_is_logged(book, betfair):
    waits, other = (messages.new_id("1.") for _ in range(2))
    betfair.image = [delta(waits), change(other)]
    feed, bet = book.start_feed(betfair), book.bet(waits)
    book.wait_for(book.bet(other), "19.00")
    book.wait_for(bet, "market_suspended")
    assert "has no marketDefinition" in feed.output()
    betfair.send(change(waits, 4.0))
    book.wait_for(bet, "9.50")
    assert betfair.connections == 1


def test_after_a_refusal_the_feed_says_why_it_waits(book, betfair):
    betfair.errors = ["SUBSCRIPTION_LIMIT_EXCEEDED"]
    feed = book.start_feed(betfair, ready=False, betfair_retry_seconds=600)
    book.wait_for_problem(feed, "SUBSCRIPTION_LIMIT_EXCEEDED. The next try is in")
    eventually(lambda: list(feed.problems()) == ["sources"], "the loop to go on")
    assert betfair.connections == 1


def test_the_session_token_is_not_sent_to_an_impostor(book, betfair, tmp_path):
    port = betfair.listen_as(Authority(tmp_path))
    feed = book.start_feed(betfair, ready=False, betfair_stream_port=port)
    book.wait_for_problem(feed, "certificate is not trusted")
    assert (betfair.logins, betfair.subscriptions) == (1, [])


def test_a_refused_password_is_not_tried_again_at_once(book, betfair):
    feed = book.start_feed(betfair, ready=False, betfair_password="wrong", **QUICK)
    eventually(lambda: feed.output().count("INVALID_USERNAME_OR_PASSWORD") > 2, "three passes")
    assert betfair.logins == 1
