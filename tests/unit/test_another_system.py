"""What another system has paid, decided in memory. The bet is 10.00 at 4.00, and now at 2.00."""

from decimal import Decimal
from itertools import permutations

import pytest

from cashout_contracts.errors import InvalidMessageError
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import reversal, settlement
from tests.support.rules import Rules

BET = messages.bet("m1", bet_id="b1")


def new_rules():
    rules = Rules()
    rules.show("m1", "2.00")
    rules.ask(BET)
    return rules


@pytest.fixture
def rules():
    return new_rules()


def cashed(stake, revision=1, **fields):
    amendment = {"type": "bet.amend", "bet_id": "b1", "revision": revision}
    return amendment | {"cashed_stake": stake, **fields}


def elsewhere(outcome, full_return=None, revision=1):
    return settlement(BET, outcome, full_return, revision=revision, paid_elsewhere=True)


def wallet(rules):
    assert rules.replayed("b1") == rules.bets["b1"]
    return sum(map(Decimal, column(rules.events, "wallet_delta")))


def test_stake_that_was_cashed_out_elsewhere_is_neither_offered_nor_settled(rules):
    outdated = rules.tap(BET, 1000)
    expect(rules.ask(cashed("5.00")), status="applied", cashed_twice=None)
    event = expect(rules.events[-1], type="bet.amended", wallet_delta="0.00")
    expect(event["bet"], state="partially_cashed_out", remaining_stake="5.00", cashout_paid="0.00")
    expect(rules.ask(outdated), reason="bet_changed")
    expect(rules.ask(settlement(BET, "won", "40.00")), payout="20.00")
    assert wallet(rules) == 20


def test_it_is_the_other_systems_total_and_leaves_out_our_own_cashouts():
    rules = Rules()
    rules.show("m1", "2.00")
    rules.ask(BET | {"cashed_stake": "1.00"})
    rules.ask(rules.tap(BET, 200))
    for revision in (1, 2):
        rules.ask(cashed("4.00", revision))
        expect(rules.events[-1]["bet"], cashed_stake="6.00")


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_it_only_rises_in_whatever_order_the_amendments_come(order):
    commands = [BET, cashed("2.00", 1), cashed("5.00", 2), cashed(None, 3, eligible=False)]
    rules = Rules()
    answers = [rules.ask(commands[number]) for number in order]
    assert "invalid" not in column(answers, "status")
    assert (rules.bets["b1"].cashed_minor, rules.bets["b1"].eligible) == (500, False)


@pytest.mark.parametrize(
    ("stake", "detail"),
    [("4.99", "is below the 5.00"), ("10.01", "is above the bet's stake"), ("6.005", "decimal")],
)
def test_an_impossible_total_is_refused_by_name(rules, stake, detail):
    rules.ask(cashed("5.00"))
    answer = expect(rules.ask(cashed(stake, 2)), status="invalid", field="cashed_stake")
    assert detail in answer["detail"]
    assert rules.bets["b1"].cashed_minor == 500


def test_a_revision_with_another_total_or_another_payer_is_a_conflict(rules):
    rules.ask(cashed("5.00"))
    expect(rules.ask(cashed(5)), replayed=True)
    expect(rules.ask(cashed("6.00")), reason="revision_conflict")
    rules.ask(elsewhere("won", "40.00"))
    expect(rules.ask(settlement(BET, "won", "40.00")), reason="revision_conflict")
    assert wallet(rules) == 0


def test_it_ends_a_cashout_in_its_delay_and_an_order_that_no_longer_fits(rules):
    rules.show("m1", "2.00", delay_seconds=5)
    rules.ask(messages.order(BET, ("8.00", "30.00")))
    expect(rules.ask(rules.tap(BET, 1000)), status="pending")
    rules.ask(cashed("5.00"))
    assert (rules.bets["b1"].pending, rules.bets["b1"].live_orders) == (None, ())
    assert wallet(rules) == 0


def test_stake_that_both_systems_cashed_out_is_named_and_never_paid_again(rules):
    paid = rules.ask(rules.tap(BET, 600))["cashout"]
    expect(rules.ask(cashed("7.00")), status="applied", cashed_twice="3.00")
    expect(expect(rules.events[-1], cashed_twice="3.00")["bet"], remaining_stake="0.00")
    expect(rules.ask(settlement(BET, "won", "40.00")), payout="0.00")

    expect(rules.ask(reversal(BET, paid)), payout="12.00")
    expect(rules.events[-1]["bet"], remaining_stake="3.00")
    assert wallet(rules) == 12


def test_stake_that_a_settlement_paid_for_is_amended_after_reopening(rules):
    rules.ask(settlement(BET, "won", "40.00"))
    expect(rules.ask(cashed("5.00")), status="invalid", field="cashed_stake")
    rules.ask(settlement(BET, "reopened", revision=2))
    expect(rules.ask(cashed("5.00")), status="applied")
    rules.ask(settlement(BET, "won", "40.00", revision=3))
    assert wallet(rules) == 20


@pytest.mark.parametrize(
    ("outcome", "full_return", "delta"),
    [("won", "50.00", "10.00"), ("won", "40.00", "0.00"), ("void", None, "-30.00")],
)
def test_a_settlement_paid_elsewhere_moves_nothing_and_a_correction_only_the_difference(
    rules, outcome, full_return, delta
):
    expect(rules.ask(elsewhere("won", "40.00")), status="applied", payout="40.00")
    expect(rules.events[-1], type="bet.settled", wallet_delta="0.00", paid_elsewhere=True)
    assert not rules.ledger
    rules.ask(settlement(BET, outcome, full_return, revision=2))
    expect(rules.events[-1], wallet_delta=delta, paid_elsewhere=None)


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_the_engine_pays_the_same_in_whatever_order_the_two_systems_settlements_come(order):
    commands = [
        elsewhere("won", "40.00", 1),
        elsewhere("void", None, 2),
        settlement(BET, "lost", revision=3),
        settlement(BET, "won", "25.00", revision=4),
    ]
    rules = new_rules()
    for number in order * 2:
        rules.ask(commands[number])
    assert wallet(rules) == 25 - 10
    assert (rules.bets["b1"].revision, rules.bets["b1"].settlement_paid_minor) == (4, 2500)


@pytest.mark.parametrize("order", list(permutations("AES")))
def test_a_correction_never_takes_back_what_the_other_system_did_not_pay(rules, order):
    commands = {
        "A": cashed("5.00"),
        "E": elsewhere("won", "40.00"),
        "S": settlement(BET, "lost", revision=2),
    }
    statuses = [rules.ask(commands[name])["status"] for name in order]
    if order[-1] == "A":  # The engine has moved money on that stake, and an amendment moves none.
        assert statuses == ["applied", "applied", "invalid"]
        rules.ask(settlement(BET, "won", "40.00", revision=3))
        expect(rules.ask(commands["A"]), status="applied", payout="20.00")
        rules.ask(settlement(BET, "lost", revision=4))
    assert wallet(rules) == -20


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (1, 2, 0)])
def test_a_bet_that_is_handed_back_still_counts_the_first_payment(rules, order):
    commands = [
        elsewhere("won", "40.00", 1),
        settlement(BET, "won", "50.00", revision=2),
        elsewhere("won", "45.00", 3),
    ]
    for number in order:
        rules.ask(commands[number])
    assert wallet(rules) == 10


def test_a_parked_total_that_the_export_has_overtaken_keeps_its_other_changes():
    rules = Rules()
    rules.ask(cashed("2.00", eligible=False))
    rules.ask(BET | {"cashed_stake": "5.00"})
    assert (rules.bets["b1"].cashed_minor, rules.bets["b1"].eligible) == (500, False)


def test_no_reversal_pays_for_stake_that_the_other_system_may_have_settled(rules):
    paid = rules.ask(rules.tap(BET, 600))["cashout"]
    rules.ask(cashed("7.00"))
    rules.ask(elsewhere("won", "40.00"))
    expect(rules.ask(reversal(BET, paid)), reason="return_unknown")


def test_a_late_settlement_counts_on_the_stake_that_there_was_before_the_later_one(rules):
    rules.ask(settlement(BET, "reopened", revision=2))
    rules.ask(rules.tap(BET, 1000))
    expect(rules.ask(elsewhere("won", "40.00")), status="applied", payout="40.00")
    expect(rules.events[-1], type="bet.paid_elsewhere", revision=1, wallet_delta="-40.00")
    assert wallet(rules) == 19 - 40


@pytest.mark.parametrize(
    "command",
    [
        settlement(BET, "won", "40.00", is_paid_elsewhere=True),
        cashed(None, eligible=True, cashd_stake="5.00"),
    ],
)
def test_a_misspelling_is_refused_since_it_would_pay_twice(rules, command):
    with pytest.raises(InvalidMessageError, match="Did you mean"):
        rules.ask(command)
