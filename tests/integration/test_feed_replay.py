"""`cashout feed betfair` on a real broker, with no service and no database."""

from contextlib import closing

from tests.support.documented import ROOT
from tests.support.inbox import Inbox
from tests.support.programs import FEED, run_to_end
from tests.support.waiting import eventually

RACE = ROOT / "tests/support/providers/race.jsonl"


def test_a_replay_stays_fresh_in_a_silence_and_a_restart_outranks_it(new_engine):
    engine = new_engine(topic_partitions=1)
    assert run_to_end(engine, *FEED, RACE).startswith("Read 7 messages")
    assert run_to_end(engine, *FEED, RACE, "--speed=0", "--stop-after=4").startswith("Read 4 ")

    topic = engine.client.named("markets")
    with closing(Inbox(engine.settings["CASHOUT_KAFKA_BOOTSTRAP"], {topic: 1})) as inbox:
        eventually(lambda: len({r.body["sequence"] for r in inbox.records(topic)}) == 9, "updates")
        records = inbox.records(topic)
    assert {record.key for record in records} == {b"1.500"}
    ranks = [(record.body["sequence"], record.body["as_of"]) for record in records]
    assert ranks == sorted(set(ranks))
    assert len(ranks) > 9, "nothing was repeated"
    first = {"selection_id": "1", "odds": "2.3", "name": "Café Noir"}
    assert records[-1].body["selections"][0] == first
