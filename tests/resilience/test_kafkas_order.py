"""What Kafka had before a moment counts at that moment, however far behind commit is."""

import json

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.engine import frozen, running_engine
from tests.support.in_play import PendingCashout
from tests.support.messages import amendment, cashout, leg, market, order, settlement, timestamp
from tests.support.topics import add_partitions, open_transaction, produce
from tests.support.waiting import eventually, until_past

pytestmark = pytest.mark.usefixtures("judged")


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    with running_engine(servers, tmp_path_factory.mktemp("order")) as engine:
        yield engine


def stalled(engine):
    return frozen(engine.replica("commit"))


def place_on(client, partition, market_id, topic="commands", **fields):
    bet = messages.bet(market_id, **fields)
    expect(client.ask(bet, partition=partition, topic=topic), status="applied")
    return bet


def fills(client, bet):
    paid = client.records("events", bet_id=bet["bet_id"], type="cashout.committed")
    return [each.body["wallet_delta"] for each in paid]


def test_no_order_fills_ahead_of_an_amendment_that_a_dead_replica_left_unread(engine, client):
    [second] = engine.start("commit")
    market_id = client.open_market("4.00")
    bets = [place_on(client, number % 2, market_id, odds="40") for number in range(12)]
    for number, bet in enumerate(bets):
        client.ask(order(bet, ("10.00", "150.00")), partition=number % 2)
    second.kill()
    amendments = [
        client.send(amendment(bet, leg(market_id)), partition=number % 2)
        for number, bet in enumerate(bets)
    ]
    client.publish(market(market_id, "2.00"))

    assert set(column(map(client.answer, amendments), "status")) == {"applied"}
    for bet in bets:
        client.events(bet, 3)
    assert [fills(client, bet) for bet in bets] == [[]] * 12


def test_a_bet_that_is_voided_in_its_delay_is_not_cashed_out(engine, client):
    tap = PendingCashout(client, delay_seconds=2)
    with stalled(engine):
        client.send(settlement(tap.bet, "void"))
        until_past(tap.due_at)
        client.publish(tap.update())
    expect(client.final_answer(tap.sent), status="rejected", reason="bet_settled")
    assert client.wallet(tap.bet, 4) == 10


@pytest.mark.parametrize(
    ("halt", "cause"), [("suspension", "market_suspended"), ("stop", "disabled")]
)
def test_a_late_tap_is_refused_for_a_halt_since_kafka_took_it(engine, client, halt, cause):
    market_id = client.open_market("4.00", delay_seconds=3.5)
    offer = client.offer(client.place(market_id))
    with stalled(engine):
        sent = client.send(cashout(offer))
        if halt == "suspension":
            client.publish(market(market_id, "4.00", delay_seconds=3.5, status="suspended"))
        else:
            client.switch("market", market_id, enabled=False)
            client.switch("market", market_id, enabled=True)
        client.publish(market(market_id, "1.10", delay_seconds=3.5))
    if due_at := client.answer(sent).get("due_at"):
        until_past(due_at)
        client.publish(market(market_id, "1.10", delay_seconds=3.5))
    expect(client.final_answer(sent), status="rejected", cause=cause)


def test_a_bet_is_placed_when_kafka_took_its_registration(engine, client):
    bet = messages.bet(market_id := client.open_market("6.00"), odds="6.00", stake="100.00")
    with stalled(engine):
        sent = client.send(bet)
        until_past(timestamp())
        non_runner = [{"at": timestamp(), "fraction": "0.45"}]
        client.publish(market(market_id, "3.50", deductions=non_runner))
    client.answer(sent)
    assert client.try_to_cash_out(bet) == "101.78"


def test_each_amended_field_keeps_its_own_revision(client):
    bet = client.place(market_id := client.open_market(), odds="40")
    only_eligible = amendment(bet, revision=2) | {"legs": None, "eligible": True}
    client.ask(only_eligible)
    late = client.ask(amendment(bet, leg(market_id), revision=1) | {"eligible": False})
    assert client.try_to_cash_out(bet, cashout_stake="5.00") == "9.50"
    expect(late, status="applied")
    expect(client.ask(amendment(bet, leg(market_id), revision=0)), reason="revision_superseded")


def test_a_stalled_partition_delays_the_timers_of_its_own_bets_only(engine, client):
    market_id = client.open_market("4.00")
    held, free = (place_on(client, partition, market_id) for partition in (0, 1))
    imported = place_on(client, 1, market_id, topic="bulk")
    for bet, partition in ((held, 0), (free, 1), (imported, 1)):
        client.ask(order(bet, ("10.00", "15.00")), partition=partition)
    with open_transaction(engine, "commands", 0):
        client.publish(market(market_id, "2.00"))
        client.wait_for("events", bet_id=free["bet_id"], type="cashout.committed")
        # It is not yet known on which partition the sportsbook would amend an imported bet.
        assert (fills(client, held), fills(client, imported)) == ([], [])
    for bet in (held, imported):
        client.wait_for("events", bet_id=bet["bet_id"], type="cashout.committed")


def test_an_order_waits_for_the_partition_of_its_registration_too(engine, client):
    bet = place_on(client, 0, market_id := client.open_market("4.00"), odds="40")
    client.ask(order(bet, ("10.00", "150.00")), partition=1)
    other = place_on(client, 1, market_id)
    client.ask(order(other, ("10.00", "15.00")), partition=1)
    with open_transaction(engine, "commands", 0):
        amended = client.send(amendment(bet, leg(market_id)), partition=0)
        client.publish(market(market_id, "2.00"))
        client.wait_for("events", bet_id=other["bet_id"], type="cashout.committed")
    expect(client.answer(amended), status="applied")
    expect(client.events(bet, 4)[-1]["order"], state="canceled", cause="above_best_return")


def test_after_partitions_are_added_an_older_bet_waits_for_them_all(new_engine):
    client = (engine := new_engine("quote", "commit")).client
    market_id = client.open_market("4.00")
    bet = place_on(client, 0, market_id, odds="40", placed_at=timestamp(-120))
    client.ask(order(bet, ("10.00", "150.00")), partition=0)
    add_partitions(engine, "commands", 3)
    eventually(lambda: engine.query("SELECT FROM commit_offsets WHERE partition = 2"))
    # As if that was six minutes ago: four before the older bet, and too long ago for a new one.
    engine.query("UPDATE commit_offsets SET added_at = added_at - interval '6 minutes'")
    newer = place_on(client, 0, market_id)
    amended = json.dumps(amendment(bet, leg(market_id)))
    with open_transaction(engine, "commands", 2):
        produce(engine, "commands", 2, [amended])
        client.publish(market(market_id, "2.00"))
        eventually(lambda: engine.query("SELECT FROM ready_timers") or fills(client, bet))
        client.ask(order(newer, ("10.00", "15.00")), partition=0)
        client.wait_for("events", bet_id=newer["bet_id"], type="cashout.committed")
    client.wait_for("events", bet_id=bet["bet_id"], type="bet.amended")
    assert fills(client, bet) == []
