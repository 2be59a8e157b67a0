"""`cashout serve feed` on a real RabbitMQ, through to offers and payments."""

import random
import signal
from datetime import timedelta

import pytest

from tests.resilience.feeds.conftest import SILENCE_SECONDS
from tests.support import messages
from tests.support.authority import Authority
from tests.support.providers import uof
from tests.support.providers.sportradar import TOKEN, running_sportradar
from tests.support.providers.stand_in import now_ms
from tests.support.waiting import TIMEOUT_SECONDS, eventually

ALIVE_SECONDS = 3
QUICK = {"uof_alive_seconds": ALIVE_SECONDS, "uof_recovery_gap_seconds": 0.5}


@pytest.fixture(scope="module")
def provider(tmp_path_factory, authority):
    with running_sportradar(tmp_path_factory.mktemp("rabbitmq"), authority) as running:
        yield running


class Match:
    """An event in play, with a feed that follows it and a bet on its first market."""

    def __init__(self, book, sportradar):
        self.book, self.sportradar = book, sportradar
        self.id = f"sr:match:{random.SystemRandom().getrandbits(40)}"
        self.price("2.00")
        self.feed = self.start_feed()
        self.bet = book.bet(f"{self.id}/1")
        self.wait_for("19.00")

    def start_feed(self, **settings):
        return self.book.start_feed(self.sportradar, **QUICK | settings)

    def price(self, odds, market=1, **attributes):
        self.sportradar.send(
            uof.odds_change(uof.priced(market, odds), event_id=self.id), **attributes
        )

    def send(self, kind, *children, **attributes):
        self.sportradar.send(uof.message(kind, *children, event_id=self.id, **attributes))

    def wait_for(self, *expected, **limit):
        self.book.wait_for(self.bet, *expected, **limit)

    def quote_after_more_alives(self):
        """What is offered once the engine has been through some more of the provider's alives."""
        enough = self.sportradar.alives_sent + 4
        eventually(lambda: self.sportradar.alives_sent >= enough, "more alives")
        marker = f"sr:match:{random.SystemRandom().getrandbits(40)}"
        self.sportradar.send(uof.odds_change(event_id=marker))
        stored = "SELECT FROM markets WHERE market_id = $1"
        eventually(lambda: self.book.engine.query(stored, f"{marker}/1"), "a price sent after them")
        return self.book.quote(self.bet)

    def next_request(self):
        """The live producer's next recovery request. The stand-in leaves it open."""
        self.sportradar.completes_recoveries, count = False, len(self.live_requests())
        return lambda: eventually(lambda: self.live_requests()[count:], "a recovery request")[-1]

    def wait_until_noted(self):
        """Wait until a recovery would not send the messages so far again."""
        saved = "SELECT FROM feed_notes WHERE key = 'after:1' AND CAST(value AS text)::bigint > $1"
        last_ms = self.sportradar.history[-1].at_ms
        eventually(lambda: self.book.engine.query(saved, last_ms), "a later alive")

    def stored_sequence(self):
        statement = "SELECT sequence FROM markets WHERE market_id = $1"
        return self.book.engine.query(statement, f"{self.id}/1")[0]["sequence"]

    def live_requests(self):
        return [request for request in self.sportradar.requests if request.producer == uof.LIVE]


@pytest.fixture
def sportradar(provider):
    provider.reset()
    return provider


@pytest.fixture
def match(book, sportradar):
    return Match(book, sportradar)


def test_a_match_from_its_first_price_to_its_settlement(book, sportradar, match):
    def names():
        [leg] = book.client.offer(match.bet)["legs"]
        return leg.get("event_name"), leg.get("market_name"), leg.get("name")

    eventually(lambda: names() == ("North End vs South & West", "1x2", "North End"), "names")
    assert "after" not in match.live_requests()[0].query

    quiet = "SELECT FROM market_view WHERE market_id = $1 AND vouched_at > as_of + $2"
    silence = timedelta(seconds=SILENCE_SECONDS)
    eventually(lambda: book.engine.query(quiet, f"{match.id}/1", silence), "a long quiet spell")
    assert book.quote(match.bet) == "19.00", "alives keep a quiet market fresh"
    assert book.client.offer(match.bet)["delay_seconds"] == 0.5
    paid = book.client.cash_out(match.bet, cashout_stake="5.00")
    assert paid["cashout"]["amount"] == "9.50"

    match.price("9.00", node=2)  # Another node's recovery.
    match.send("bet_stop", groups="corners")
    match.price("2.00", market=18)
    book.wait_for(book.bet(f"{match.id}/18"), "19.00")
    assert book.quote(match.bet) == "9.50"
    match.send("bet_stop", groups="score|other")
    match.wait_for("market_suspended")

    for odds in [*range(500, 100, -1), 400]:  # Messages are handled in the order sent.
        match.price(f"{odds / 100:.2f}")
    match.wait_for("4.75")
    match.send("odds_change", "<odds><market></odds>")
    match.wait_for("market_suspended")
    sportradar.send(uof.settlement(event_id=match.id))
    match.wait_for("bet_decided")
    assert book.engine.query("SELECT FROM bets WHERE revision > 0") == []
    assert match.feed.problems() == {}
    assert "unreadable" in match.feed.output()
    assert TOKEN not in match.feed.output()


def test_a_cut_connection_stops_offers_until_the_recovery_is_complete(book, sportradar, match):
    request = match.next_request()
    sportradar.cut_connections()
    match.price("4.00")
    match.wait_for("market_suspended", within_seconds=0)
    assert int(request().query["after"]) <= sportradar.history[-1].at_ms
    assert match.quote_after_more_alives() == "market_suspended"
    assert "producer 1 is recovering" in match.feed.problems()["sources"]
    sportradar.complete(request())
    match.wait_for("9.50")
    assert TOKEN not in match.feed.output()


def test_a_silent_producer_stops_its_own_markets_until_it_has_recovered(book, sportradar, match):
    later = f"{match.id}0"
    sportradar.send(uof.odds_change(product=uof.PREMATCH, event_id=later, started=False))
    before_the_match = book.bet(f"{later}/1")
    offer, request = book.client.offer(match.bet), match.next_request()
    sportradar.silent.add(uof.LIVE)
    match.price("4.00")
    tap = book.client.send(messages.cashout(offer))
    match.wait_for("market_suspended", within_seconds=ALIVE_SECONDS)
    assert book.client.final_answer(tap)["status"] == "rejected"
    assert book.quote(before_the_match) == "19.00"

    sportradar.recovery_status = 403
    sportradar.silent.clear()
    request()
    request = match.next_request()
    sportradar.recovery_status = 202
    request()
    assert match.quote_after_more_alives() == "market_suspended"
    sportradar.complete(request())
    match.wait_for("9.50")


def test_a_killed_feed_stops_offers_and_the_next_knows_what_it_knew(book, sportradar, match):
    quiet, stopped, cancelled = (book.bet(f"{match.id}/{id_}") for id_ in (18, 166, 7))
    for market in (18, 166, 7):
        match.price("2.00", market)
    match.send("bet_cancel", uof.market(7), start_time=1000)
    book.wait_for(cancelled, "bet_decided")
    match.wait_until_noted()

    match.feed.kill()
    match.price("4.00")
    match.price("2.00", market=7)
    match.send("bet_stop", groups="corners")
    match.wait_for("price_stale", within_seconds=SILENCE_SECONDS)
    request = match.next_request()
    match.start_feed(ready=False)
    assert "after" in request().query
    assert book.quote(quiet) == "market_suspended"
    sportradar.complete(request())
    match.wait_for("9.50")
    quotes = [book.quote(bet) for bet in (quiet, stopped, cancelled)]
    assert quotes == ["19.00", "market_suspended", "bet_decided"]
    match.price("2.00", market=7)
    book.wait_for(book.bet(f"{match.id}/7"), "19.00")
    assert book.quote(cancelled) == "bet_decided"


def test_the_next_days_cancel_leaves_a_markets_results(book, sportradar, match):
    sportradar.send(uof.settlement(event_id=match.id))
    match.wait_for("bet_decided")
    match.wait_until_noted()
    match.feed.stop()
    market_id = f"{match.id}/1"
    book.engine.query(
        "UPDATE markets SET as_of = as_of - interval '1 day' WHERE market_id = $1", market_id
    )
    match.start_feed()
    match.send("bet_cancel", uof.market(1), end_time=1000)
    cancelled = "SELECT FROM markets WHERE market_id = $1 AND voids IS NOT NULL"
    eventually(lambda: book.engine.query(cancelled, market_id), "the cancel")
    match.wait_for("bet_decided")


def test_a_betstop_falls_due_in_the_replica_that_takes_over(book, match):
    stop = uof.element("market_metadata", next_betstop=now_ms() + 12_000)
    outright = uof.priced(534).replace("<outcome", f"{stop}<outcome", 1)
    match.sportradar.send(uof.odds_change(outright, event_id=match.id))
    book.wait_for(bet := book.bet(f"{match.id}/534"), "19.00")
    match.wait_until_noted()
    match.feed.stop()
    match.start_feed()
    match.wait_for("19.00")
    book.wait_for(bet, "market_suspended")
    assert book.quote(match.bet) == "19.00"
    noted = "SELECT FROM feed_notes WHERE key LIKE 'betstop:%'"
    eventually(lambda: not book.engine.query(noted), "the note to be deleted")


@pytest.mark.parametrize("trouble", [{"recovery_status": 403}, {"recovery_seconds": 11}])
def test_a_first_recovery_that_is_refused_or_slow_does_not_stop_the_next(book, sportradar, trouble):
    vars(sportradar).update(trouble)
    feed = book.start_feed(sportradar, ready=False, **QUICK)
    eventually(lambda: len(sportradar.requests) >= 2, "a request from each producer")
    sportradar.recovery_status = 202
    feed.wait_ready(TIMEOUT_SECONDS)
    assert (len(sportradar.requests) > 2) == ("recovery_status" in trouble)


def test_a_withdrawn_line_with_an_open_bet_is_priced_from_the_probabilities(
    book, sportradar, match
):
    def line(chance, **status):
        return uof.likely(18, chance, specifiers="total=0.5", **{"status": 0} | status)

    with_settled_bet = f"{match.id}0"
    for event_id in (match.id, with_settled_bet):
        sportradar.probabilities[event_id] = [line("0.6", cashout_status=1)]
    settled, bet = (book.bet(f"{id_}/18/total=0.5") for id_ in (with_settled_bet, match.id))
    book.client.ask(messages.settlement(settled, "lost"))
    for event_id in (with_settled_bet, match.id):
        withdrawn = uof.market(18, specifiers="total=0.5", status=0, cashout_status=1)
        sportradar.send(uof.odds_change(withdrawn, event_id=event_id))
    book.wait_for(bet, "22.80")
    assert book.client.cash_out(bet, cashout_stake="5.00")["cashout"]["amount"] == "11.40"

    match.send("bet_stop", groups="all")
    book.wait_for(bet, "market_suspended")
    assert match.quote_after_more_alives() == book.quote(bet) == "market_suspended"
    match.price("2.00")
    book.wait_for(bet, "11.40")

    request = match.next_request()
    sportradar.cut_connections()
    book.wait_for(bet, "market_suspended", within_seconds=1)
    sportradar.complete(request())
    book.wait_for(bet, "11.40")
    sportradar.probabilities[match.id] = 429
    book.wait_for(bet, "market_suspended")
    assert set(sportradar.asked_for) == {match.id}


def test_a_replica_that_was_frozen_undoes_nothing_of_the_one_that_took_over(book, match):
    standby, requests = match.start_feed(), len(match.sportradar.requests)
    match.price("2.50")
    match.wait_for("15.20")
    assert len(match.sportradar.requests) == requests, "only the lease's holder follows the feed"

    old_sequence = match.stored_sequence()
    match.feed.send_signal(signal.SIGSTOP)
    try:
        match.price("8.00")  # It reaches the frozen replica's socket.
        match.wait_for("4.75")
        match.price("4.00")
        match.wait_for("9.50")
    finally:
        match.feed.send_signal(signal.SIGCONT)
    eventually(lambda: "lease lost" in match.feed.output(), "the old holder to notice")
    assert match.quote_after_more_alives() == "9.50"
    assert match.stored_sequence() > old_sequence + 10**6, "an update in flight cannot win"

    standby.stop()
    match.price("2.00")
    match.wait_for("19.00")


def test_a_wrong_token_or_an_unknown_authority_is_named(book, sportradar, tmp_path):
    wrong = {"uof_token": "wrong"}, {"feed_ca_file": Authority(tmp_path).ca_file}
    for settings, words in zip(wrong, ("status 403", "certificate is not trusted"), strict=True):
        feed = book.start_feed(sportradar, ready=False, **settings)
        book.wait_for_problem(feed, words)
        eventually(lambda feed=feed: feed.output().count("pass failed") >= 3, "more passes")
        feed.stop()
    assert (sportradar.requests, sportradar.refusals) == ([], 1)
