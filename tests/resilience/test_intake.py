"""Nothing is paid while a suspension or a switch-off may be waiting unread in Kafka."""

import json
import time

import pytest

from tests.support import messages, topics
from tests.support.engine import running_engine
from tests.support.waiting import eventually

LIMIT_SECONDS = 3


@pytest.fixture(scope="module")
def shared(servers, tmp_path_factory):
    with running_engine(servers, tmp_path_factory.mktemp("intake"), quote_ttl_seconds=600) as own:
        yield own


@pytest.fixture
def engine(shared):
    quote = shared.replica("quote")
    quote.wait_ready() if quote.running else quote.start()
    return shared


def suspension(bet):
    return messages.market(bet["legs"][0]["market_id"], status="suspended")


def switch_off(bet):
    return messages.control("bet", bet["bet_id"], False)


STOPS = [("markets", suspension, "market_suspended"), ("controls", switch_off, "disabled")]


def read_up_to(engine):
    """The Unix time before which the engine says that it has stored every market and control."""
    statement = "SELECT min(caught_up_at) FROM intake_view WHERE topic IN ('markets', 'controls')"
    return engine.query(statement)[0]["min"].timestamp()


def wait_until_stale(engine):
    eventually(lambda: time.time() - read_up_to(engine) > LIMIT_SECONDS, "intake to fall behind")


def wait_until_in_force(engine):
    """What was just sent counts once the engine says that it has read it, or else at the limit."""
    sent_at = time.time()
    eventually(lambda: max(read_up_to(engine), time.time() - LIMIT_SECONDS) > sent_at)


def tap(client, offer):
    return client.final_answer(client.send(messages.cashout(offer)))


def paid(engine, bet):
    return engine.query("SELECT FROM ledger WHERE bet_id = $1", bet["bet_id"])


def test_no_order_fills_while_quote_is_down_and_a_held_one_fills_after(engine, client):
    stopped, untouched = client.place(), client.place()
    offer = client.offer(stopped)
    engine.replica("quote").kill()
    client.send(suspension(stopped))
    client.send(switch_off(stopped), topic="controls")
    wait_until_stale(engine)

    for bet in (stopped, untouched):
        assert client.ask(messages.order(bet, ("10.00", "1.00")))["status"] == "applied"
    assert tap(client, offer)["cause"] == "price_stale"
    assert not paid(engine, untouched)

    engine.replica("quote").start()
    eventually(lambda: paid(engine, untouched), "the held order to fill")
    assert not paid(engine, stopped)


@pytest.mark.parametrize(("topic", "stop", "cause"), STOPS)
def test_an_open_transaction_stops_offers_and_is_named(engine, client, topic, stop, cause):
    bet, other, quote = client.place(), client.place(), engine.replica("quote")
    offer = client.offer(bet)

    with topics.open_transaction(engine, topic, 1):
        client.send(stop(bet), topic=topic, partition=1)
        wait_until_stale(engine)
        assert tap(client, offer)["cause"] == "price_stale"
        assert client.quote(other)["cause"] == "price_stale"
        problem = eventually(lambda: quote.problems().get(f"{topic} intake"))
        assert f"{topic} partition 1 is held" in problem
        assert "open transaction" in problem
        assert f'cashout_check_ok{{check="{topic} intake"}} 0' in quote.get("/metrics")[1]

    quote.wait_ready()
    assert client.quote(bet)["cause"] == cause
    client.cash_out(other)


@pytest.mark.parametrize(("topic", "stop", "cause"), STOPS)
def test_a_new_partition_is_read_in_seconds(engine, client, topic, stop, cause):
    bet = client.place()
    offer = client.offer(bet)

    topics.add_partitions(engine, topic, 3)
    topics.produce(engine, topic, 2, [json.dumps(stop(bet))])
    wait_until_in_force(engine)

    assert tap(client, offer)["status"] == "rejected"
    eventually(lambda: client.quote(bet)["cause"] == cause, "the new partition to be read")


def test_a_topic_made_again_with_fewer_partitions_is_read_and_blocks_nothing(engine, client):
    bet, other = client.place(), client.place()
    topics.delete_topic(engine, "controls")
    topics.create_topic(engine, "controls", partitions=1)
    topics.produce(engine, "controls", 0, [json.dumps(switch_off(bet))])
    wait_until_in_force(engine)

    eventually(lambda: client.quote(other)["type"] == "quote.offered", "offers to return")
    assert client.quote(bet)["cause"] == "disabled"


def test_nothing_is_paid_behind_a_backlog_of_updates(engine, client):
    bet = client.place()
    offer = client.offer(bet)
    backlog = (json.dumps(messages.market(f"busy-{n % 5000}")) for n in range(200_000))

    topics.produce(engine, "markets", 0, [*backlog, json.dumps(suspension(bet))])
    wait_until_in_force(engine)

    assert tap(client, offer)["cause"] in ("price_stale", "market_suspended")
