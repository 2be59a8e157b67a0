"""`cashout.reverse`, decided in memory. Each bet is 10.00 at 4.00, and 1.00 of it fetches 1.90."""

from dataclasses import replace

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import reversal, settlement
from tests.support.rules import Rules

BET = messages.bet("m1", bet_id="b1")


@pytest.fixture
def rules():
    rules = Rules()
    rules.show("m1", "2.00")
    rules.ask(BET)
    return rules


def cash_out(rules, stake_minor):
    return expect(rules.ask(rules.tap(BET, stake_minor)), status="committed")["cashout"]


def test_it_takes_the_amount_back_once_and_the_key_still_replays(rules):
    tap = rules.tap(BET, 1000)
    paid = rules.ask(tap)["cashout"]
    first = rules.ask(reversal(BET, paid, actor="trading", note="palpable error"))
    expect(first, type="bet.result", status="applied", cashout_id=paid["cashout_id"], payout=None)
    expect(rules.ask(reversal(BET, paid, actor="another")), status="applied", replayed=True)
    expect(rules.ask(tap), status="committed", replayed=True, cashout=paid)

    event = expect(rules.events[-1], type="cashout.reversed", wallet_delta="-19.00")
    expect(event["bet"], state="open", remaining_stake="10.00", cashout_paid="0.00")
    assert not event.keys() & {"cashout", "actor", "note"}
    assert column(rules.events, "wallet_delta") == ["0.00", "19.00", "-19.00"]
    assert [(entry.debit, entry.credit) for entry in rules.ledger] == [
        ("house:cashouts", "customer"),
        ("customer", "house:cashouts"),
    ]
    assert rules.replayed("b1") == rules.bets["b1"]
    assert cash_out(rules, 1000)["cashout_id"] != paid["cashout_id"]


@pytest.mark.parametrize(
    ("outcome", "full_return", "delta", "payout"),
    [
        ("lost", None, "-7.60", "0.00"),
        ("void", None, "-3.60", "10.00"),
        ("won", "40.01", "8.41", "40.01"),
        ("won", "19.00", "0.00", "19.00"),
        ("reopened", None, "-7.60", None),
    ],
)
def test_a_settled_bet_pays_on_the_restored_stake(rules, outcome, full_return, delta, payout):
    paid = cash_out(rules, 400)
    rules.ask(settlement(BET, "won", "99.00"))
    rules.ask(settlement(BET, outcome, full_return, revision=2))
    expect(rules.ask(reversal(BET, paid)), status="applied", payout=payout)
    expect(rules.events[-1], wallet_delta=delta)
    rules.ask(settlement(BET, "lost", revision=3))
    assert rules.bets["b1"].paid_minor == 0


def test_the_last_cashout_is_the_latest_that_is_not_reversed(rules):
    first, second, third = (cash_out(rules, 200) for _ in range(3))
    for undone, last in [(second, third), (third, first), (first, None)]:
        rules.ask(reversal(BET, undone))
        shown = rules.bets["b1"].last_cashout
        assert (shown and shown.cashout_id) == (last and last["cashout_id"])


def test_it_rejects_a_pending_cashout_and_voids_earlier_offers(rules):
    paid = cash_out(rules, 400)
    rules.show("m1", "2.00", delay_seconds=5)
    earlier = rules.tap(BET, 600)
    expect(rules.ask(rules.tap(BET, 100)), status="pending")
    rules.ask(reversal(BET, paid))
    expect(rules.events[-2], type="cashout.rejected", reason="bet_changed")
    expect(rules.ask(earlier), reason="bet_changed")


def test_an_orders_step_is_reversed_and_does_not_fill_again(rules):
    rules.ask(messages.order(BET, ("4.00", "7.00"), order_id="o"))
    rules.ask(reversal(BET, rules.events[2]["cashout"]))
    expect(rules.events[-1], type="cashout.reversed", order_id="o", idempotency_key="o/1")
    assert rules.bets["b1"].paid_minor == 0


def test_an_id_that_is_no_cashout_of_the_bet_changes_nothing(rules):
    registration = {"cashout_id": rules.events[0]["event_id"]}
    for _ in range(2):
        answer = rules.ask(reversal(BET, registration))
        expect(answer, status="invalid", reason="cashout_not_found", replayed=False)
    expect(rules.ask(reversal({"bet_id": "other"}, registration)), reason="bet_not_found")
    assert len(rules.events) == 1


def test_a_return_that_the_first_release_did_not_store_is_asked_for_and_never_guessed(rules):
    paid = cash_out(rules, 1000)
    rules.ask(settlement(BET, "won", "40.00"))
    history = rules.histories["b1"]
    history[-1] = history[-1]._replace(event=replace(history[-1].event, full_return_minor=None))

    expect(rules.ask(reversal(BET, paid)), status="invalid", reason="return_unknown")
    rules.ask(settlement(BET, "won", "40.00", revision=2))
    expect(rules.ask(reversal(BET, paid)), status="applied", payout="40.00", replayed=False)


@pytest.mark.parametrize("again", ["ann lee", "Ann Lee", " ANNLEE ", "\uff41nn\u00a0lee\u200b"])
def test_another_spelling_of_a_name_is_not_a_second_operator(rules, again):
    paid = cash_out(rules, 1000)
    rules.ask(settlement(BET, "won", "40.00"))
    for actor in ("ann lee", again):
        answer = rules.ask(reversal(BET, paid, actor=actor, needs_approval=True))
        expect(answer, reason="approval_needed")
    own = rules.ask(reversal(BET, paid, actor=BET["account_id"].upper(), needs_approval=True))
    expect(own, reason="own_account")
    expect(rules.ask(reversal(BET, paid, actor="bob", needs_approval=True)), status="applied")
