import json
import sqlite3
from contextlib import ExitStack, closing
from decimal import Decimal
from types import SimpleNamespace

from tests.support import messages, topics
from tests.support.checks import expect
from tests.support.client import Client
from tests.support.engine import delete_topics
from tests.support.inbox import Inbox
from tests.support.programs import run_to_end, running
from tests.support.waiting import eventually


def test_the_producer_cashes_out_in_play_and_the_wallet_pays_once(new_engine, tmp_path):
    engine = new_engine("quote", "commit")
    transcript = run_to_end(engine, "examples/cash_out.py")
    answers = [json.loads(line[2:]) for line in transcript.splitlines() if line.startswith("<")]
    assert [(answer["status"], answer["replayed"]) for answer in answers[-3:]] == [
        ("pending", False),
        ("committed", False),
        ("committed", True),
    ]

    event = engine.client.wait_for("events", type="cashout.committed")
    entry = f"116.13 EUR alice {event.body['event_id']}\n"
    with running(engine, "examples/wallet.py", tmp_path / "wallet.db") as wallet:
        assert wallet.stdout.readline() == f"applied {entry}"
    engine.client.send(event.value, topic="events")
    with running(engine, "examples/wallet.py", tmp_path / "wallet.db") as restarted:
        assert restarted.stdout.readline() == f"duplicate {entry}"
    with closing(sqlite3.connect(tmp_path / "wallet.db")) as database:
        assert database.execute("SELECT amount FROM entries").fetchall() == [("116.13",)]


def test_the_upstream_service_registers_quotes_and_pays_a_repeated_tap_once(engine):
    bootstrap = engine.settings["CASHOUT_KAFKA_BOOTSTRAP"]
    own = ("bets", "views", "taps", "screens")
    with ExitStack() as cleanup:
        sportsbook = cleanup.enter_context(closing(Client(bootstrap, "sportsbook", 0)))
        cleanup.callback(delete_topics, sportsbook)
        for topic in own:
            topics.create_topic(SimpleNamespace(client=sportsbook), topic, partitions=1)
        inbox = cleanup.enter_context(closing(Inbox(bootstrap, {"sportsbook.screens": 1})))
        cleanup.enter_context(running(engine, "examples/upstream.py"))

        def shown(count):
            eventually(lambda: len(inbox.records("sportsbook.screens")) >= count, timeout=60)
            return inbox.records("sportsbook.screens")[count - 1].body

        bet = messages.bet(engine.client.open_market())
        misspelled = json.dumps(bet | {"max_payot": "12.00"}).encode()
        too_large = json.dumps(bet | {"note": "x" * 70_000}).encode()
        bad = [b"not a bet", misspelled, too_large]
        sportsbook.send_all([*bad, messages.with_metadata(bet)], topic="bets")
        registered = eventually(
            lambda: engine.client.records("events", bet_id=bet["bet_id"]), timeout=60
        )
        assert messages.METADATA in registered[0].value

        sportsbook.send({name: bet[name] for name in ("bet_id", "account_id")}, topic="views")
        offer = expect(shown(1), amount="19.00")
        sportsbook.send_all([{"offer": offer, "key": "k1"}] * 2, topic="taps")
        assert [shown(2)["status"], shown(3)["status"]] == ["committed"] * 2
    assert engine.client.wallet(bet, 2) == Decimal("19.00")
