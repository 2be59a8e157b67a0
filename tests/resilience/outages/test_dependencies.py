"""PostgreSQL, Kafka or the notifier goes away, and comes back."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from itertools import pairwise

import psutil

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import cashout, settlement
from tests.support.waiting import eventually

STAKE = "98765.43"


def failed_passes(replica, loop, since):
    """When each pass of a loop failed, from a place in the log on."""
    lines = map(json.loads, replica.output()[since:].split("\n")[:-1])
    return [
        datetime.fromisoformat(line["timestamp"]).timestamp()
        for line in lines
        if (line["event"], line.get("loop")) == ("pass failed", loop)
    ]


def assert_logs_keep_private(engine, offer):
    logs = "".join(replica.log_file.read_text() for replica in engine.all_replicas())
    amounts = [offer["cashout_stake"], offer["amount"]]
    passwords = [engine.database_url.split(":")[2].split("@")[0]]
    passwords += [engine.replica("commit").settings["CASHOUT_KAFKA_SASL_PASSWORD"]]
    minor = [amount.replace(".", "") for amount in amounts]
    for private in [offer["offer_token"], offer["account_id"], *amounts, *minor, *passwords]:
        assert private not in logs
    assert "Traceback" not in logs


@contextmanager
def frozen(server):
    parent = psutil.Process(server.pid)
    parent.suspend()
    family = [parent, *parent.children()]
    try:
        signal_each(family, signal.SIGSTOP)
        yield
    finally:
        signal_each(family, signal.SIGCONT)


def signal_each(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def test_with_postgresql_down_commands_wait_and_are_then_decided(engine, client, postgres):
    commit = engine.replica("commit")
    bet = client.place(stake=STAKE)
    offer = client.offer(bet)
    client.wait_acknowledged(client.send(bet))
    since = len(commit.output())
    postgres.kill()

    before = client.acknowledged("commands")
    taken = client.send(cashout(offer))
    others = [client.send(messages.bet(), partition=n) for n in range(2)]
    expect(client.answer(taken), status="pending", reason="dependency_failed")
    expect(client.quote(bet), type="quote.unavailable", reason="dependency_failed")
    for replica in engine.all_replicas():
        eventually(lambda replica=replica: "database" in replica.problems(), "readiness to fail")
        assert (replica.get("/readyz")[0], replica.get("/healthz")[0]) == (503, 200)
    eventually(lambda: len(failed_passes(commit, "commands", since)) >= 6, "six tries")
    waits = [b - a for a, b in pairwise(failed_passes(commit, "commands", since))]
    assert waits[4] >= 0.75, "the fifth wait is at least half of 1.6 s, on any machine"
    assert client.acknowledged("commands") == before
    assert len(client.records("results", correlation_id=taken.correlation_id)) == 1

    postgres.start()
    for sent in others:
        expect(client.answer(sent), status="applied", replayed=False)
    # The offer may not have outlived the outage, and intake may not have caught up yet.
    if (final := client.final_answer(taken))["status"] != "committed":
        assert final.get("cause", final["reason"]) in ("quote_expired", "price_stale")
        engine.replica("quote").wait_ready()
        client.cash_out(bet)
    assert client.wallet(bet, 2) == Decimal(offer["amount"])
    client.wait_acknowledged(taken)
    assert_logs_keep_private(engine, offer)


def test_a_frozen_postgresql_is_reported_like_a_dead_one(engine, client, postgres):
    bet = client.place(stake=STAKE)
    offer = client.offer(bet)
    with frozen(postgres):
        taken, asked = client.send_all([cashout(offer), messages.quote_request(bet)])
        expect(client.answer(taken), status="pending", reason="dependency_failed")
        expect(client.answer(asked), reason="dependency_failed")
    final = client.final_answer(taken)
    assert final.get("cause", final.get("reason")) in (None, "quote_expired", "price_stale")
    assert_logs_keep_private(engine, offer)


def test_with_the_notifier_down_cashouts_go_on_and_webhooks_follow(engine, client, hooks):
    notifier = engine.replica("notifier")
    assert notifier.stop() == 0
    bet = client.place(stake=STAKE)
    offer = client.offer(bet)
    expect(client.ask(cashout(offer)), status="committed")
    assert hooks.calls(bet) == []

    hooks.answer(bet, [500])
    notifier.start()
    events = client.events(bet, 2)
    delivered = {call.event["event_id"] for call in hooks.calls(bet, 2)}
    assert delivered == set(column(events, "event_id"))
    assert_logs_keep_private(engine, offer)


def test_with_the_broker_away_sigterm_exits_and_the_relay_recovers_unaided(engine, client, kafka):
    commit, quote = engine.replica("commit"), engine.replica("quote")
    market_id = client.open_market(delay_seconds=1)
    bet = client.place(market_id, stake=STAKE)
    offer = client.offer(bet)
    taken = client.send(cashout(offer))
    expect(client.answer(taken), status="pending")
    since, pid = len(commit.output()), commit.pid
    with engine.intake_counted_as_fresh():
        kafka.kill()
        # Ending the delay makes commit write outbox rows with no broker to take them.
        engine.query(
            "UPDATE markets SET as_of = now() + interval '2 s' WHERE market_id = $1", market_id
        )
        engine.query("UPDATE commit_offsets SET caught_up_at = now() + interval '5 s'")
        eventually(lambda: "relay" in commit.problems(), "the relay to fail readiness")
    with ThreadPoolExecutor() as pool:
        stopped = pool.map(lambda replica: replica.stop(), [quote, engine.replica("notifier")])
        eventually(lambda: len(failed_passes(commit, "relay", since)) >= 7, "seven failed passes")
        assert list(stopped) == [0, 0]
    assert engine.query("SELECT FROM outbox")

    kafka.start()
    expect(client.final_answer(taken, timeout=60), status="committed")
    assert client.wallet(bet, 3) == Decimal(offer["amount"])
    expect(client.ask(settlement(bet, "lost")), status="applied")
    commit.wait_ready(30)
    assert commit.pid == pid
    assert_logs_keep_private(engine, offer)


def test_sigterm_exits_cleanly_while_the_relay_waits_for_a_frozen_broker(engine, client, kafka):
    commit = engine.replica("commit")
    with frozen(kafka.nodes[0]):
        engine.query("""
            INSERT INTO outbox (topic, value, type, message_id, traceparent)
            VALUES ('results', '{"note": "left behind"}', 'note', 'id', '')
        """)
        eventually(lambda: "relay" in commit.problems(), "the relay to give up on a request")
        assert commit.stop() == 0
        assert engine.query("SELECT FROM outbox")
    commit.start()
    client.wait_for("results", note="left behind")
