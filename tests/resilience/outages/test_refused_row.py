"""An outbox row that Kafka will not take."""

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import settlement
from tests.support.topics import limit_events_to, too_large_id
from tests.support.waiting import eventually


def test_a_refused_row_holds_back_its_own_bet_alone_until_the_cause_is_fixed(engine, client):
    commit = engine.replica("commit")
    stuck = messages.bet(correlation_id=too_large_id())
    others = [messages.bet() for _ in range(12)]
    limit_events_to(client, 1000)
    try:
        client.send_all([*others[:6], stuck, *others[6:]], partition=0)
        eventually(lambda: "outbox" in commit.problems(), "the row to show in readiness")
        assert commit.get("/readyz")[0] == 503
        expect(client.ask(settlement(stuck, "void")), status="applied")
        for bet in others:
            client.ask(settlement(bet, "void"))
            assert client.wallet(bet, 2) == 10
        assert client.records("events", bet_id=stuck["bet_id"]) == []

        # A dozen passes have run since, and the row is tried only when its own time comes.
        [waited] = engine.query(
            "SELECT extract(epoch FROM now() - min(created_at)) AS seconds FROM outbox"
        )
        assert 1 <= commit.output().count("Kafka refused outbox rows") <= 2 + waited["seconds"] / 10
    finally:
        limit_events_to(client, 1_000_000)
    assert column(client.events(stuck, 2), "bet_version") == [1, 2]
    commit.wait_ready(30)
