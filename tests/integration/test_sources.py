"""Heartbeats: what they keep fresh, what they stop, and what they cannot vouch for."""

import json

import pytest

from tests.support import messages
from tests.support.engine import running_engine
from tests.support.in_play import PendingCashout
from tests.support.operator import operate
from tests.support.providers import uof
from tests.support.topics import open_transaction
from tests.support.waiting import eventually, until_past

PARTITIONS = (0, 1)
SILENCE_SECONDS = 8


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    directory = tmp_path_factory.mktemp("engine")
    with running_engine(servers, directory, max_source_silence_seconds=SILENCE_SECONDS) as own:
        yield own


class Source:
    def __init__(self, client):
        self.client, self.name = client, messages.new_id("source")

    def bet(self, age_seconds=0, **fields):
        """A bet on a new market of this source, on partition 0."""
        as_of = messages.timestamp(-age_seconds)
        self.market = messages.market(source=self.name, as_of=as_of, **fields)
        self.client.publish(self.market, partition=0)
        return self.client.place(self.market["market_id"])

    def beat(self, status="up", age_seconds=0, partitions=PARTITIONS):
        heartbeat = messages.heartbeat(self.name, status, as_of=messages.timestamp(-age_seconds))
        for partition in partitions:
            self.client.publish(heartbeat, key=f"source:{self.name}", partition=partition)

    def cause(self, bet):
        return self.client.ask(messages.quote_request(bet)).get("cause")

    def tap(self, bet):
        """Start the in-play delay."""
        sent = self.client.send(messages.cashout(self.client.offer(bet)))
        return sent, self.client.answer(sent, status="pending")["due_at"]


@pytest.fixture
def source(client):
    return Source(client)


def test_only_a_heartbeat_on_its_own_partition_keeps_a_quiet_market_fresh(source):
    bet = source.bet(age_seconds=3600)
    source.beat(partitions=[1])
    Source(source.client).beat()
    assert source.cause(bet) == "price_stale"
    source.beat(partitions=[0])
    assert source.client.cash_out(bet)["cashout"]["amount"] == "19.00"


def test_a_silent_source_gives_no_offer_even_before_the_match(source):
    bet = source.bet(age_seconds=SILENCE_SECONDS + 5)
    assert source.cause(bet) is None, "a source that never sends heartbeats is not silent"
    source.beat(age_seconds=SILENCE_SECONDS + 1)
    assert source.cause(bet) == "price_stale"


def test_a_down_on_any_partition_stops_offers_until_a_later_up_on_the_markets_own(source):
    bet = source.bet()
    source.beat()
    source.beat("down", age_seconds=60, partitions=[1])
    assert source.cause(bet) == "market_suspended"
    source.beat(partitions=[1])
    source.beat(age_seconds=30, partitions=[0])
    assert source.cause(bet) == "market_suspended"
    source.beat(partitions=[0])
    assert source.cause(bet) is None


def test_a_result_counts_only_while_its_source_could_withdraw_it(source):
    source.bet(age_seconds=3600, status="closed", result={"won": True})
    double = source.client.place(source.market["market_id"], source.client.open_market())
    causes = []
    for status, age_seconds in (("up", SILENCE_SECONDS + 1), ("up", 0), ("down", 0)):
        source.beat(status, age_seconds)
        causes.append(source.cause(double))
    assert causes == ["price_stale", None, "market_suspended"]


def test_an_invalid_heartbeat_counts_as_a_down(source):
    bet = source.bet()
    invalid = json.dumps(messages.heartbeat(source.name, "lost")).encode()
    source.client.publish(invalid, key=f"source:{source.name}")
    assert source.cause(bet) == "market_suspended"
    assert source.client.dead_letter(invalid)


def test_a_heartbeat_does_not_vouch_for_a_price_whose_updates_are_ignored(source):
    bet = source.bet(age_seconds=3600)
    newer = source.market | {"sequence": 1, "as_of": messages.timestamp()}
    source.client.publish(newer, partition=0)
    source.beat()
    assert source.cause(bet) == "price_stale"


def test_a_heartbeat_ends_the_delay_of_a_quiet_market_and_is_in_the_evidence(engine, source):
    bet = source.bet(delay_seconds=0.2)
    sent, due_at = source.tap(bet)
    until_past(due_at)
    source.beat()
    assert source.client.final_answer(sent)["status"] == "committed"
    assert "heartbeat at" in engine.run("explain", bet["bet_id"]).stdout


@pytest.mark.parametrize("partition", PARTITIONS, ids=["its own partition", "another"])
def test_a_source_that_was_down_for_a_moment_of_the_delay_refuses_the_cashout(source, partition):
    sent, due_at = source.tap(source.bet(delay_seconds=2))
    source.beat()
    down = messages.heartbeat(source.name, "down", as_of=messages.timestamp(-10))
    up = messages.heartbeat(source.name)
    source.client.publish(down, up, key=f"source:{source.name}", partition=partition)
    source.beat()
    until_past(due_at)
    source.beat()
    assert source.client.final_answer(sent)["cause"] == "market_suspended"


def test_heartbeats_cannot_overtake_a_suspension_on_a_lagging_partition(engine, source):
    client, bet = source.client, source.bet(delay_seconds=0.5)
    source.beat()
    sent, due_at = source.tap(bet)
    suspension = messages.market(source.market["market_id"], status="suspended", source=source.name)
    # The intake limit would refuse it too, so that is taken out of the way.
    with engine.intake_counted_as_fresh(), open_transaction(engine, "markets", 0):
        client.send(suspension, partition=0)
        until_past(due_at)
        client.send(messages.heartbeat(source.name), key=f"source:{source.name}", partition=0)
        source.beat(partitions=[1])
        due_later = PendingCashout(client, sending={"partition": 1})
        assert due_later.finish()["status"] == "committed"
        assert client.answer(sent)["status"] == "pending"
        assert len(client.records("results", correlation_id=sent.correlation_id)) == 1
    assert client.final_answer(sent)["cause"] == "market_suspended"
    assert engine.query("SELECT FROM ledger WHERE bet_id = $1", bet["bet_id"]) == []


def test_a_sources_state_is_measured(engine, source):
    source.beat("down")
    line = f'cashout_source_up{{source="{source.name}"}} 0.0'
    eventually(lambda: line in engine.replica("quote").get("/metrics")[1], line)


def test_an_offer_has_the_names_that_were_last_sent(client):
    home = {"selection_id": "home", "odds": "2.00", "name": "Café\tNoir\0"}
    market_id = client.open_market(name="Winner", event_name={"en": "?"}, selections=[home])
    client.publish(messages.market(market_id, eventName="14:10 Kempton"))
    [leg] = client.offer(client.place(market_id))["legs"]
    names = [leg[field] for field in ("name", "market_name", "event_name")]
    assert names == ["Café Noir", "Winner", "14:10 Kempton"]


def test_recorded_sportradar_messages_give_offers_and_stop_them(engine, client, tmp_path):
    def replay(*documents):
        paths = [tmp_path / f"{number}.xml" for number in range(len(documents))]
        for path, document in zip(paths, documents, strict=True):
            path.write_text(document.replace("{now}", "1234"))
        return operate(engine.settings, "feed", "uof", *map(str, paths))

    def quote():
        return client.ask(messages.quote_request(bet))

    bet = client.place("any", legs=[messages.leg(f"{uof.EVENT}/1", selection_id="1")])
    done = replay(uof.DESCRIPTIONS, uof.odds_change(), uof.fixture())
    assert done.stdout == "Read 3 messages and published 2 market updates.\n"
    eventually(lambda: quote().get("legs", [{}])[0].get("name") == "North End", "a named offer")

    refused = replay(uof.settlement(), "<html/>")
    assert refused.exit_code == 2
    assert "1.xml holds <html>, which is not a Sportradar message" in refused.stderr
    replay(uof.system("alive", subscribed=0))
    eventually(lambda: quote().get("cause") == "market_suspended", "the source to be down")
    replay(uof.system("snapshot_complete"))
    eventually(lambda: quote().get("amount") == "19.00", "an offer")
