"""Time that a tap spends in Kafka does not count against its offer, up to a limit."""

import time

from tests.support.checks import expect
from tests.support.messages import cashout, market, timestamp
from tests.support.topics import keep_senders_times
from tests.support.waiting import until_past


def test_a_tap_is_judged_by_when_kafka_took_it(new_engine):
    engine = new_engine("quote", "commit", quote_ttl_seconds=3)
    client, moving = engine.client, engine.client.open_market()
    bets = [client.place(), client.place(moving), client.place(), client.place()]
    engine.replica("commit").stop()
    kept, moved, late, unproven = map(client.offer, bets)
    sent = [client.send(cashout(kept)), client.send(cashout(moved))]
    client.publish(market(moving, "3.00"))
    until_past(unproven["expires_at"])
    sent.append(client.send(cashout(late)))
    keep_senders_times(engine, "commands")
    sent.append(client.send(cashout(unproven), timestamp=int(1000 * (time.time() - 6))))
    engine.replica("commit").start()

    answers = [client.final_answer(each) for each in sent]
    assert [answer.get("reason", answer["status"]) for answer in answers] == [
        "committed",
        "price_changed",
        "quote_expired",
        "quote_expired",
    ]


def test_a_tap_that_waits_past_the_limit_has_expired(new_engine):
    engine = new_engine("quote", "commit", quote_ttl_seconds=600, max_queue_seconds=2)
    client = engine.client
    offer = client.offer(client.place())
    engine.replica("commit").stop()
    sent = client.send(cashout(offer))
    until_past(timestamp(2))
    engine.replica("commit").start()
    expect(client.final_answer(sent), reason="quote_expired")
    expect(client.ask(cashout(offer)), status="committed")
