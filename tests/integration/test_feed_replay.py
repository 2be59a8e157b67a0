"""`cashout feed betfair` on a real broker, with no service and no database."""

import subprocess
import sys
from contextlib import closing

from tests.support.documented import ROOT
from tests.support.inbox import Inbox
from tests.support.operator import operate
from tests.support.programs import FEED, kafka_only, run_to_end
from tests.support.providers.uof import likely, odds_change
from tests.support.waiting import eventually

RACE = ROOT / "tests/support/providers/race.jsonl"


def test_a_replay_stays_fresh_in_a_silence_and_a_restart_outranks_it(new_engine):
    engine = new_engine(topic_partitions=1)
    assert run_to_end(engine, *FEED, RACE).startswith("Read 7 messages")
    assert run_to_end(engine, *FEED, RACE, "--speed=0", "--stop-after=4").startswith("Read 4 ")

    topic = engine.client.named("markets")
    with closing(Inbox(engine.settings["CASHOUT_KAFKA_BOOTSTRAP"], {topic: 1})) as inbox:
        eventually(lambda: len({r.body["sequence"] for r in inbox.records(topic)}) == 7, "updates")
        records = inbox.records(topic)
    assert {record.key for record in records} == {b"1.500"}
    ranks = [(record.body["sequence"], record.body["as_of"]) for record in records]
    assert ranks == sorted(set(ranks))
    assert len(ranks) > 7, "nothing was repeated"
    first = {"selection_id": "1", "odds": "2.3", "name": "Café Noir"}
    assert records[-1].body["selections"][0] == first


def test_a_replay_goes_past_a_bad_line_and_uses_the_depth_that_is_set(new_engine, tmp_path):
    engine, lines = new_engine(topic_partitions=1), RACE.read_bytes().splitlines()
    (file := tmp_path / "race").write_bytes(b"\n".join([*lines[:2], b"{", *lines[3:]]))
    done = subprocess.run(
        [sys.executable, *FEED, file, "--speed=0"],
        env=kafka_only(engine) | {"CASHOUT_BETFAIR_DEPTH": "4"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "unreadable: line 3: is not JSON, from column 2\n")
    assert done.stdout.endswith("market updates. Left out 1 unreadable part.\n")

    topic = engine.client.named("markets")
    with closing(Inbox(engine.settings["CASHOUT_KAFKA_BOOTSTRAP"], {topic: 1})) as inbox:
        eventually(lambda: "closed" in [r.body["status"] for r in inbox.records(topic)], "the end")
        updates = {record.body["sequence"]: record.body for record in inbox.records(topic)}
    _, priced, after, *_ = updates.values()
    assert (priced["selections"][0]["odds"], after["status"]) == ("1.1", "open")


def test_a_sportradar_recording_goes_on_past_an_outcome_that_cannot_be_read(new_engine, tmp_path):
    (path := tmp_path / "1.xml").write_text(odds_change(likely(1, "NaN"), likely(18), timestamp=1))
    done = operate(new_engine(topic_partitions=1).settings, "feed", "uof", str(path))
    assert done.exit_code == 0
    assert "sr:match:42/1, outcome 1: has probabilities that cannot be used" in done.stderr
    assert done.stdout.endswith("published 2 market updates. Left out 1 unreadable part.\n")
