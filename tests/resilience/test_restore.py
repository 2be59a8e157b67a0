"""A store that has lost changes which were already published."""

import os
import subprocess
import sys

import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from tests.support import messages
from tests.support.backups import documented_commands, follow
from tests.support.checks import column, expect
from tests.support.locks import RELAY, bet_lock, holding
from tests.support.messages import cashout, order, settlement
from tests.support.waiting import eventually


@pytest.fixture
def engine(new_engine):
    return new_engine("quote", "commit", quote_ttl_seconds=600)


def stops_and_names_the_remedy(replica):
    eventually(
        lambda: "cashout recover" in replica.problems().get("database", ""),
        f"{replica.name} to ask for a recovery",
    )
    assert replica.get("/readyz")[0] == 503


def restore_and_recover(engine):
    follow("Restore", engine)
    stops_and_names_the_remedy(engine.replica("commit"))
    return follow("Recover", engine)


def test_these_tests_run_every_section_of_the_page():
    assert list(documented_commands()) == [
        "Back up",
        "Restore",
        "Recover",
        "Fail over",
        "When Kafka has lost events",
        "Set-aside bets",
    ]


def test_a_cashout_that_a_restore_lost_is_not_paid_again_by_the_settlement(engine, client):
    engine.start("notifier", "gateway")
    bet = client.place()
    follow("Back up", engine)
    tap = cashout(client.offer(bet))
    paid = expect(client.final_answer(client.send(tap)), status="committed")

    follow("Restore", engine)
    settled = client.send(settlement(bet, "won", "40.00"))
    for replica in engine.all_replicas():
        stops_and_names_the_remedy(replica)
    expect(client.quote(bet), reason="dependency_failed")
    assert column(engine.query("SELECT version FROM bets"), "version") == [1]
    assert not client.records("results", correlation_id=settled.correlation_id)

    assert "Restored 1 event and 1 answer." in follow("Recover", engine)
    expect(client.final_answer(settled), status="applied", payout="0.00")
    expect(client.final_answer(client.send(tap)), replayed=True, cashout=paid["cashout"])
    assert client.wallet(bet, 3) == 19
    for replica in engine.all_replicas():
        replica.wait_ready()


def test_every_kind_of_change_and_answer_comes_back_as_it_was(engine, client):
    def stored():
        return [
            engine.query(
                f"SELECT to_jsonb(row) - '{{{skipped}}}'::text[] FROM {table} row ORDER BY 1"
            )
            for table, skipped in [
                ("bets", "registered_at"),
                ("bet_events", ""),
                ("ledger", ""),
                ("orders", "placed_at"),
                ("order_triggers", "id,written_by"),
                ("operations", "created_at,decided_at"),
            ]
        ]

    follow("Back up", engine)
    markets = [client.open_market(), client.open_market()]
    bet = client.place(*markets, odds="100/30", system=[1, 2], max_payout="50.00", stake="12.00")
    client.cash_out(bet, cashout_stake="3.00")
    expect(client.ask(cashout(bet | {"offer_token": "forged"})), reason="token_invalid")
    client.ask(order(bet, ("1.00", "0.01"), ("1.00", "4.00")))
    client.ask(messages.cancellation(order(bet)))
    client.ask(messages.amendment(bet, *[messages.leg(each, "3.00") for each in markets]))
    legs = [messages.leg(markets[0], place=messages.leg(markets[1], "2.50"))]
    undone = client.place(*markets, legs=legs, each_way=True, free_bet=True, groups=["brand"])
    too_low = cashout(client.offer(undone), min_amount="99.00")
    expect(client.ask(too_low), reason="price_changed")
    client.ask(messages.reversal(undone, client.cash_out(undone)["cashout"], actor="desk"))
    resettled = client.place()
    client.ask(settlement(resettled, "won", "40.00"))
    client.ask(settlement(resettled, "lost", revision=2))
    expect(client.ask(settlement(messages.bet(), "void")), status="pending")
    in_play = client.place(client.open_market(delay_seconds=600))
    expect(client.ask(cashout(client.offer(in_play))), status="pending")
    before = stored()
    assert all(before)

    engine.stop()
    follow("Restore", engine)
    follow("Recover", engine)
    assert stored() == before


def test_a_restored_bet_keeps_its_metadata_and_its_groups(engine, client):
    follow("Back up", engine)
    bet = messages.bet(groups=["brand"])
    client.send(messages.with_metadata(bet), key=bet["bet_id"])
    client.ask(settlement(bet, "won", "40.00"))
    client.events(bet, 2)

    assert "Restored 2 events" in restore_and_recover(engine)
    client.send(settlement(bet, "won", "30.00", revision=2))
    expect(client.events(bet, 3)[-1], groups=["brand"], full_return="30.00")
    values = [record.value for record in client.records("events")]
    assert values[2:4] == values[:2]
    assert all(messages.METADATA in value for value in values)


def test_a_refusal_with_no_event_stays_the_answer(engine, client):
    bet = client.place()
    tap = cashout(client.offer(bet))
    follow("Back up", engine)
    client.switch("bet", bet["bet_id"], enabled=False)
    expect(client.final_answer(client.send(tap)), status="rejected", cause="disabled")
    client.switch("bet", bet["bet_id"], enabled=True)

    assert "Restored 0 events and 1 answer." in restore_and_recover(engine)
    expect(client.final_answer(client.send(tap)), status="rejected", replayed=True)


def test_a_switch_off_and_an_unanswered_command_survive_a_restore(engine, client):
    switched_off, settled = client.place(), client.place()
    follow("Back up", engine)
    client.cash_out(client.place())
    client.switch("bet", switched_off["bet_id"], enabled=False)
    with holding(engine, RELAY):
        sent = client.send(settlement(settled, "void"))
        client.wait_acknowledged(sent)
        engine.stop()
    follow("Restore", engine)
    follow("Recover", engine)
    engine.start("quote", "commit")

    expect(client.final_answer(sent), status="applied", payout="10.00")
    expect(client.quote(switched_off), cause="disabled")


def test_what_reached_only_the_journal_is_restored_and_published(engine, client):
    tapped, laddered, late = client.place(), client.place(), messages.bet()
    tap, ladder = (
        cashout(client.offer(tapped)),
        order(laddered, ("4.00", "1.00"), ("4.00", "15.00")),
    )
    expect(client.ask(settlement(late, "void")), status="pending")
    follow("Back up", engine)
    with holding(engine, RELAY):
        for sent in client.send_all([tap, ladder, late]):
            client.wait_acknowledged(sent)
        eventually(lambda: len(engine.query("SELECT FROM ledger")) == 3, "the step to fill")
        engine.query("DELETE FROM outbox WHERE topic <> 'journal'")
    eventually(lambda: not engine.query("SELECT FROM outbox"), "the journal to be published")
    assert not client.records("events", type="cashout.committed")

    restore_and_recover(engine)
    expect(client.final_answer(client.send(tap)), status="committed", replayed=True)
    expect(client.events(laddered, 4)[3]["order"], state="partially_filled", paid="7.60")
    assert client.wallet(late, 2) == 10


def test_a_recovery_that_is_killed_keeps_the_services_stopped_and_can_run_again(engine, client):
    follow("Back up", engine)
    bet = client.place()
    client.cash_out(bet)
    follow("Restore", engine)
    command = [sys.executable, "-m", "cashout_tools", "recover"]
    with (
        holding(engine, bet_lock(bet)),
        subprocess.Popen(command, env=os.environ | engine.settings) as recovery,
    ):
        eventually(lambda: engine.query("SELECT 1 FROM recovery_view"), "the recovery to start")
        recovery.kill()
    commit = engine.replica("commit")
    eventually(lambda: "not finished" in commit.problems().get("database", ""))

    assert "Restored 2 events and 2 answers." in follow("Recover", engine)
    commit.wait_ready()
    assert "Restored 0 events and 0 answers." in follow("Recover", engine)


def test_it_says_so_when_the_topics_do_not_reach_back(engine, client):
    bet = client.place()
    follow("Back up", engine)
    client.cash_out(bet, cashout_stake="4.00")
    client.events(bet, 2)
    ends = [TopicPartition(client.named("journal"), 0, OFFSET_END)]
    for deletion in client.admin.delete_records(ends).values():
        deletion.result()
    client.cash_out(bet)
    follow("Restore", engine)
    stops_and_names_the_remedy(engine.replica("commit"))

    refused = engine.run("recover")
    assert refused.returncode == 1
    assert "no longer reach back far enough" in refused.stderr
    assert f"Bet {bet['bet_id']} cannot be restored: event 2 is in neither" in refused.stderr
    stops_and_names_the_remedy(engine.replica("commit"))

    assert engine.run("recover", "--accept-loss").returncode == 0
    for replica in engine.all_replicas():
        replica.wait_ready()
    assert bet["bet_id"] in follow("Set-aside bets", engine)
    expect(client.quote(bet), cause="disabled")
    client.cash_out(client.place())


def test_another_event_under_a_published_id_is_noticed(engine, client):
    bet = client.place()
    client.cash_out(bet)
    engine.stop()
    engine.query("ALTER TABLE bet_events DISABLE TRIGGER ALL")
    engine.query("UPDATE bet_events SET occurred_at = now() WHERE version = 2")
    commit = engine.add("commit")
    commit.launch()
    eventually(lambda: "cashout recover" in commit.output(), "commit to notice")

    refused = engine.run("recover")
    assert refused.returncode == 1
    assert "the store holds another event as version 2" in refused.stderr


def test_events_are_republished_with_the_same_bytes(engine, client):
    bet = client.place(groups=["brand"], metadata={"rate": 0.1})
    client.cash_out(bet, cashout_stake="4.00")
    client.ask(settlement(bet, "won", "40.00"))
    *_, last = client.events(bet, 3)
    expect(last, groups=["brand"], metadata={"rate": 0.1}, full_return="40.00")
    first_copies = [record.value for record in client.records("events")]

    assert "Queued 3 events" in follow("When Kafka has lost events", engine)
    only_last = engine.run("recover", "--republish", "--since", last["occurred_at"])
    assert "Queued 1 event " in only_last.stdout
    eventually(lambda: len(client.records("events")) == 7, "the copies")
    assert [r.value for r in client.records("events")[3:]] == [*first_copies, first_copies[-1]]
