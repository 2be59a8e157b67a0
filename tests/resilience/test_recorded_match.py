"""Recorded Betfair prices, from the feed command through Kafka to offers and a payment."""

import json
from collections import Counter
from contextlib import closing
from decimal import Decimal
from itertools import islice

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.support import messages
from tests.support.documented import ROOT
from tests.support.inbox import Inbox
from tests.support.programs import FEED, run_to_end, running
from tests.support.waiting import eventually

RECORDINGS = ROOT.parent / "shared/data/betfair"
MARKET, RUNNER = "1.200806927", "228749"

pytestmark = pytest.mark.skipif(
    not RECORDINGS.is_dir(),
    reason=f"the recordings are Betfair's, so not in the repository: {RECORDINGS} is absent",
)


def partitions(engine):
    return int(engine.settings["CASHOUT_TOPIC_PARTITIONS"])


def wait_until_prices_are_in(engine):
    client = engine.client
    topic = client.named("markets")
    latest = {TopicPartition(topic, n): OffsetSpec.latest() for n in range(partitions(engine))}
    for partition, end in client.admin.list_offsets(latest).items():
        eventually(
            lambda n=partition.partition, end=end: (
                client.acknowledged("markets").get(n, 0) >= end.result().offset
            ),
            "the intake of every price",
        )


def replay(engine, name, count):
    said = run_to_end(engine, *FEED, RECORDINGS / name, "--speed=0", f"--stop-after={count}")
    assert said.startswith(f"Read {count} messages")
    wait_until_prices_are_in(engine)


def test_offers_follow_the_cricket_match_across_restarts_of_the_feed(engine, client):
    bet = client.place(stake="100.00", legs=[messages.leg(MARKET, "1.50", selection_id=RUNNER)])

    def after(count):
        replay(engine, MARKET, count)
        quote = client.quote(bet)
        if quote["type"] == "quote.unavailable":
            return quote["cause"]
        return quote["legs"][0]["current_odds"], quote["amount"], quote["delay_seconds"]

    assert after(1009) == ("1.26", "113.09", 0)
    assert after(1010) == "market_suspended"
    assert after(15000) == ("1.06", "134.43", 5)
    # A shorter run straight after a longer one must still win.
    assert after(5000) == ("1.15", "123.91", 5)
    assert after(18529) == "bet_decided"


def test_a_non_runner_is_void_and_a_race_with_no_book_is_priced_by_trades(engine, client):
    race = "1.132153978"
    legs = [
        messages.leg(race, "9.00", selection_id="11198538"),
        messages.leg(client.open_market("2.00"), "4.00"),
    ]
    backed_early = client.place(legs=[messages.leg(race, selection_id="12115648")])
    replay(engine, f"BASIC-{race}", 400)
    assert client.offer(backed_early)["legs"][0]["deduction"] == "0.1229373"  # 7.14%, then 5.55%.
    assert client.offer(client.place(legs=legs))["amount"] == "19.00"
    favourite = client.place(legs=[messages.leg(race, selection_id="12115648")])
    lines = (RECORDINGS / f"BASIC-{race}").read_text().splitlines()[:400]
    changes = [json.loads(line, parse_float=Decimal)["mc"][0].get("rc", ()) for line in lines]
    trades = [runner["ltp"] for change in changes for runner in change if runner["id"] == 12115648]
    [leg] = client.offer(favourite)["legs"]
    assert (Decimal(leg["current_odds"]), leg.get("deduction")) == (trades[-1], None)


def test_an_outside_program_cashes_out_in_play_repeats_and_is_paid_once(new_engine, tmp_path):
    engine = new_engine("quote", "commit")
    # The first 5,000 messages at once, then a silence in which the feed keeps the price fresh.
    with (RECORDINGS / MARKET).open() as recording:
        rushed = [json.loads(line) | {"pt": 0} for line in islice(recording, 5000)]
    held = tmp_path / "held"
    held.write_text("\n".join(map(json.dumps, [*rushed, {"op": "mcm", "pt": 300_000}])))

    topic = engine.client.named("markets")
    inbox = Inbox(engine.settings["CASHOUT_KAFKA_BOOTSTRAP"], {topic: partitions(engine)})
    with closing(inbox), running(engine, *FEED, held):
        eventually(
            lambda: any(
                n > 2 for n in Counter(r.body["sequence"] for r in inbox.records(topic)).values()
            ),
            "the feed to repeat a quiet market",
        )
        wait_until_prices_are_in(engine)
        transcript = run_to_end(engine, "examples/cash_out.py", MARKET, RUNNER)

    print(transcript)
    pending, paid, _, repeat = transcript.splitlines()[-4:]
    pending, paid, repeat = (json.loads(line[2:]) for line in (pending, paid, repeat))
    assert (pending["status"], paid["status"]) == ("pending", "committed")
    assert paid["cashout"]["amount"] == "123.91"
    assert (repeat["replayed"], repeat["cashout"]) == (True, paid["cashout"])
    # A last event closes the bet's history, so a second payment could not be still on its way.
    assert engine.client.ask(messages.settlement(paid, "won", "150.00"))["payout"] == "0.00"
    assert engine.client.events(paid, 4)[-1]["type"] == "bet.settled"
    assert engine.client.wallet(paid, 4) == Decimal("123.91")


def test_a_ladder_on_the_cricket_match_fills_each_step_once_in_order(new_engine, tmp_path):
    engine = new_engine("quote", "commit")
    client = engine.client
    bet = client.place(stake="90.00", legs=[messages.leg(MARKET, "1.50", selection_id=RUNNER)])
    # 30.00 fetches these at odds of 1.15, 1.10 and 1.06.
    steps = [("30.00", "37.17"), ("30.00", "38.86"), ("30.00", "40.33")]
    client.ask(messages.order(bet, *steps))

    def fills():
        events = client.records("events", bet_id=bet["bet_id"], type="cashout.committed")
        return list({event.body["event_id"]: event.body for event in events}.values())

    # The match goes by at once, but for two pauses in which a step can sit out its 5 s delay.
    with (RECORDINGS / MARKET).open() as recording:
        lines = [json.loads(line) | {"pt": 0} for line in recording]
    for stop, filled in [(5000, 1), (15000, 3)]:
        held = tmp_path / f"until-{stop}"
        pause = {"op": "mcm", "pt": 300_000}
        held.write_text("\n".join(map(json.dumps, [*lines[:stop], pause])))
        with running(engine, *FEED, held):
            eventually(lambda n=filled: len(fills()) >= n, f"{filled} fills", timeout=120)

    assert [fill["idempotency_key"][-2:] for fill in fills()] == ["/1", "/2", "/3"]
    for fill, (stake, at_least) in zip(fills(), steps, strict=True):
        assert fill["cashout"]["cashout_stake"] == stake
        assert Decimal(fill["wallet_delta"]) >= Decimal(at_least)
    assert client.ask(messages.settlement(bet, "won", "135.00"))["payout"] == "0.00"
