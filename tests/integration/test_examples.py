import json
import sqlite3
from contextlib import closing

from tests.support.programs import run_to_end, running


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
