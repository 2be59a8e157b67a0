"""Each of the checker's rules passes an honest history, and fails one that has been spoiled."""

import ast
import copy
import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.long.faults import checker
from tests.long.faults.examples import STEPS, amendment, at, laddered, order, reversed_, tapped
from tests.long.faults.faults import FAULTS
from tests.long.faults.history import Halt, Loss, Recording, Sent
from tests.long.faults.schedule import plan
from tests.long.faults.wallet_rules import Owed


def only_told_to_wait(bet):
    bet.results[3].update(status="pending", reason="dependency_failed", replayed=False)


def sold_again(bet, key, stake):
    """With books that add up, so that only the second sale itself is wrong."""
    again = copy.deepcopy(bet.events[2]) | {"idempotency_key": key}
    again["cashout"]["cashout_stake"] = stake
    again["bet"].update(remaining_stake=6 - Decimal(stake), cashout_paid="15.20")
    bet.events[3] = again


def settled_in_full(bet):
    bet.events[3].update(wallet_delta="40.01")
    bet.events[3]["bet"].update(settlement_paid="40.01")


def amended_before(bet, index):
    for part, item in zip((bet.sent, bet.results, bet.events), amendment(index + 1), strict=True):
        part.insert(index, item)


def amended_out_of_turn(bet):
    for part, item in zip((bet.sent, bet.results, bet.events), amendment(1, 2), strict=True):
        part.insert(1, item)


def filled_alone(bet, index, **changes):
    """With no later event that could give it away."""
    bet.events[index]["cashout"].update(changes)
    del bet.events[index + 1 :]


def left_working(bet, state):
    del bet.events[5:], bet.results[3:]
    bet.events[-1]["bet"].update(state=state)


def confirmed_again(bet, *losses, **changes):
    """At 50 seconds, and again at 60."""
    bet.transfers.append(bet.transfers[0] | at(60) | changes)
    bet.losses += losses


def never_told_to_wait(bet, loss):
    """The delay began at 20 seconds."""
    bet.results.pop(1)
    bet.losses.append(loss)


SPOILERS = {
    "every_command_has_a_final_answer": [
        lambda bet: bet.results.pop(3),
        lambda bet: bet.results.pop(2),
        only_told_to_wait,
    ],
    "events_and_transfers_say_whose_they_are": [
        lambda bet: bet.sent[0].message.update(metadata={"rate": 1}),
        lambda bet: bet.events[2].update(metadata={"rate": 1}),
        lambda bet: bet.transfers[0].update(groups=["brand"]),
    ],
    "every_answer_has_its_command": [
        lambda bet: bet.sent.pop(2),
        lambda bet: bet.results[3].update(idempotency_key="other"),
    ],
    "no_key_has_two_answers": [
        lambda bet: bet.results[3].update(status="rejected"),
        lambda bet: bet.results[3]["cashout"].update(amount="7.61"),
        lambda bet: bet.results[3].update(replayed=False),
        lambda bet: bet.results.append(bet.results[3] | {"status": "invalid"}),
    ],
    "a_key_stands_for_one_request": [
        lambda bet: bet.sent[2].message.update(accept="any"),
        lambda bet: bet.results[3].update(status="invalid", reason="idempotency_key_reused"),
    ],
    "only_broken_records_are_dead_lettered": [
        lambda bet: bet.sent.append(Sent(None, broken=True)),
        lambda bet: bet.sent.append(bet.sent[0]._replace(dead_lettered=True)),
        lambda bet: bet.results[3].update(status="invalid", reason="invalid_message"),
    ],
    "versions_have_no_gaps": [
        lambda bet: bet.events.pop(1),
        lambda bet: bet.events.reverse(),
        lambda bet: bet.events.append(bet.events[3] | {"event_id": "other"}),
        lambda bet: bet.events[3].update(event_id="e3"),
    ],
    "no_stake_is_paid_twice": [
        lambda bet: sold_again(bet, "k", "4.00"),
        lambda bet: sold_again(bet, "other", "6.01"),
        lambda bet: bet.events.append(bet.events[3] | {"wallet_delta": "0"}),
        lambda bet: bet.events[1].update(wallet_delta="7.60"),
        settled_in_full,
    ],
    "a_cashout_pays_what_was_offered": [
        lambda bet: bet.quotes.clear(),
        lambda bet: bet.quotes[0].update(amount="7.59"),
        lambda bet: bet.quotes[0].update(cashout_stake="5.00"),
    ],
    "events_agree_with_answers": [
        lambda bet: bet.events.pop(),
        lambda bet: bet.results.pop(),
        lambda bet: bet.results.pop(1),
        lambda bet: never_told_to_wait(bet, Loss(21, 25, restored=True)),
        lambda bet: never_told_to_wait(bet, Loss(15, 25, restored=False)),
        lambda bet: bet.results[4].update(payout="24.01"),
        lambda bet: bet.events[2].update(type="cashout.rejected"),
    ],
    "events_agree_with_the_ledger": [
        lambda bet: bet.ledger.pop(),
        lambda bet: bet.ledger.append(bet.ledger[0]),
        lambda bet: bet.events[2].update(account_id="other"),
    ],
    "every_event_reaches_the_webhook": [lambda bet: bet.notified.remove("e3")],
    "an_amendment_voids_earlier_prices": [
        lambda bet: amended_before(bet, 1),
        lambda bet: (amended_before(bet, 2), bet.quotes.clear()),
    ],
    "transfers_are_applied_once_and_in_order": [
        lambda bet: bet.applied.pop(),
        lambda bet: bet.applied.reverse(),
        lambda bet: bet.applied.append(bet.applied[1]._replace(event_id="new key")),
        lambda bet: bet.applied.append(bet.applied.pop()._replace(amount=Decimal("2.4"))),
    ],
    "the_wallet_received_what_the_ledger_says": [
        lambda bet: bet.applied.pop(),
        lambda bet: bet.ledger.pop(),
        lambda bet: bet.applied.append(bet.applied[0]),
        lambda bet: bet.applied.append(bet.applied.pop()._replace(account_id="other")),
    ],
    "nothing_is_paid_through_a_halt": [
        lambda bet: bet.events[2].update(at(30.01)),
        lambda bet: bet.events[2].update(at(29.9)),
        lambda bet: bet.sent[0].message["legs"].append({"market_id": "other"}),
    ],
    "every_transfer_is_confirmed": [
        lambda bet: confirmed_again(bet, Loss(40, 45, restored=True)),
        lambda bet: confirmed_again(bet, Loss(45, 65, restored=True)),
        lambda bet: confirmed_again(bet, Loss(45, 55, restored=True), amount="7.61"),
        lambda bet: bet.transfers.pop(),
        confirmed_again,
        lambda bet: bet.transfers[0].update(type="transfer.refused"),
        lambda bet: bet.transfers[0].update(amount="7.61"),
        lambda bet: bet.announced_early.append("e3"),
    ],
}

LADDER_SPOILERS = {
    "every_command_has_a_final_answer": [
        lambda bet: bet.results.pop(1),
        lambda bet: bet.results.pop(2),
        lambda bet: bet.results.pop(3),
    ],
    "nothing_is_paid_through_a_halt": [lambda bet: bet.halts.update(m=[Halt("markets", "m", 70)])],
    "no_key_has_two_answers": [lambda bet: bet.results[4].update(replayed=False)],
    "a_key_stands_for_one_request": [lambda bet: bet.sent[4].message.update(steps=STEPS[:1])],
    "no_stake_is_paid_twice": [lambda bet: bet.events[7].update(idempotency_key="o/1")],
    "events_agree_with_answers": [lambda bet: bet.events.pop(1)],
    "an_amendment_voids_earlier_prices": [
        lambda bet: bet.events[1]["legs"][0].update(odds="3.01"),
        amended_out_of_turn,
    ],
    "steps_fill_once_in_order_and_at_their_amount": [
        lambda bet: filled_alone(bet, 3, amount="3.99"),
        lambda bet: filled_alone(bet, 3, cashout_stake="3.00", amount="6.00"),
        lambda bet: filled_alone(bet, 7, cashout_stake="2.00"),
        lambda bet: bet.sent[2].message.update(steps=STEPS[:1]),
        lambda bet: bet.events[3].update(order_id="never placed"),
        lambda bet: bet.events[4]["order"].update(paid="4.11"),
        lambda bet: bet.events[8]["order"].update(state="filled"),
    ],
    "orders_follow_the_listed_transitions": [
        lambda bet: bet.events[2]["order"].update(state="partially_filled"),
        lambda bet: bet.events[8]["order"].update(state="expired"),
        lambda bet: bet.events[6]["order"].update(state="canceled"),
        lambda bet: bet.events.extend(bet.events[7:]),
        lambda bet: bet.events.insert(5, bet.events[5]),
        lambda bet: bet.events.pop(4),
        lambda bet: bet.events.pop(5),
        lambda bet: setattr(bet, "events", bet.events[:5]),
        lambda bet: setattr(bet, "events", bet.events[:7]),
        lambda bet: left_working(bet, "settled"),
    ],
    "order_answers_agree_with_events": [
        lambda bet: bet.results[4].update(order=order("canceled", "4.10")),
        lambda bet: bet.results[3].update(order=order("working")),
        lambda bet: bet.results[2].update(status="rejected"),
        lambda bet: bet.results.pop(3),
        lambda bet: setattr(bet, "results", bet.results[:2] + bet.results[3:4]),
    ],
}
STEP = {"order_id": "o", "idempotency_key": "o/1"}
WRONG_MARKET = {"market_id": "wrong-price-1"}
REVERSAL_SPOILERS = {
    "no_stake_is_paid_twice": [
        lambda bet: bet.events.append(bet.events[3] | {"wallet_delta": "0"}),
        lambda bet: bet.events[3].update(wallet_delta="-3.20"),
        lambda bet: bet.events[3]["bet"].update(remaining_stake="6"),
    ],
    "events_agree_with_answers": [
        lambda bet: bet.results[3].update(payout="18.00"),
        lambda bet: bet.events.pop(3),
    ],
    "an_offer_follows_the_formula_and_the_policy_in_force": [
        lambda bet: bet.quotes[0].update(amount="3.21"),
        lambda bet: bet.sent[0].message.update(free_bet=False),
        lambda bet: bet.sent[0].message.update(placed_at="2019-01-01T00:00:00Z"),
        lambda bet: setattr(bet.policies[2], "acknowledged_at", 11.9),
        lambda bet: bet.policies.pop(1),
    ],
    "a_reversal_by_market_takes_all_of_its_cashouts_and_no_other": [
        lambda bet: bet.sent[3].message.update(needs_approval=True, actor="ann"),
        lambda bet: bet.events.pop(3) and bet.sent[0].message["legs"][0].update(WRONG_MARKET),
    ],
    "a_payout_is_reversed_by_two_operators": [
        lambda bet: bet.sent[3].message.update(needs_approval=True, actor="ann"),
    ],
    "a_reversal_voids_earlier_prices": [
        lambda bet: bet.events.append(bet.events[1]),
        lambda bet: bet.events.insert(3, bet.events[0] | {"type": "cashout.pending", **STEP}),
    ],
}
CASES = [
    (honest, rule, spoil)
    for honest, spoilers in (
        (tapped, SPOILERS),
        (laddered, LADDER_SPOILERS),
        (reversed_, REVERSAL_SPOILERS),
    )
    for rule in spoilers
    for spoil in spoilers[rule]
]


@pytest.mark.parametrize("honest", [tapped, laddered, reversed_])
def test_an_honest_history_breaks_no_rule(honest):
    assert checker.judge(honest()) == []


def test_a_command_that_kafka_never_acknowledged_needs_no_answer():
    bet = tapped()
    bet.sent[2] = bet.sent[2]._replace(acknowledged=False)
    bet.results.pop(3)
    assert checker.judge(bet) == []


def test_what_a_restore_lost_may_be_confirmed_again_or_go_untold():
    bet = tapped()
    confirmed_again(bet, Loss(45, 55, restored=True))
    never_told_to_wait(bet, Loss(15, 25, restored=True))
    assert checker.judge(bet) == []


def test_every_rule_is_shown_to_fail():
    assert {rule for _, rule, _ in CASES} == {rule.__name__ for rule in checker.RULES}


@pytest.mark.parametrize(("honest", "rule", "spoil"), CASES)
def test_a_spoiled_history_breaks_its_rule(honest, rule, spoil):
    bet = honest()
    spoil(bet)
    assert rule in {breach.rule for breach in checker.judge(bet)}


@pytest.mark.parametrize(
    ("balances", "differences"),
    [
        ({("a", "EUR"): Decimal("41.70")}, 0),
        ({("a", "EUR"): Decimal("41.71")}, 1),
        ({("a", "EUR"): Decimal("41.70"), ("stranger", "EUR"): Decimal(1)}, 1),
        ({("a", "JPY"): Decimal("41.70")}, 2),
    ],
)
def test_balances_must_equal_the_sum_of_wallet_delta(balances, differences):
    owed = Owed()
    owed.add(tapped())
    owed.add(laddered())
    assert len(list(owed.differences(balances))) == differences


def test_the_recording_notes_a_confirmation_that_comes_before_the_money():
    recording = Recording(with_notifier=True)
    first, second = tapped().applied
    recording.applied("b", first)
    for entry in (first, second):
        recording.heard("transfers", "b", json.dumps({"event_id": entry.event_id}).encode())
    recording.applied("b", second)

    (bet,) = recording.histories({})

    assert (bet.applied, bet.announced_early) == ([first, second], [second.event_id])


def test_the_recording_drops_exact_copies_and_nothing_else():
    recording = Recording(with_notifier=True)
    first, other = (json.dumps({"event_id": "e", "n": n}).encode() for n in (1, 2))
    for value in (first, other, first):
        recording.heard("events", "b", value)
    recording.webhook(b"made up")

    only_in_the_ledger, bet = recording.histories({"a": tapped().ledger})

    assert [event["n"] for event in bet.events] == [1, 2]
    assert recording.duplicates["events"] == 1
    assert (bet.notified, len(recording.webhooks)) == (set(), 1)
    assert checker.judge(only_in_the_ledger)


@pytest.mark.parametrize(
    "name",
    [
        "checker.py",
        "history.py",
        "order_rules.py",
        "price_rules.py",
        "wallet_rules.py",
        "../../support/oracle.py",
        *(f"../../model/{name}.py" for name in ("controls", "markets", "payments", "prices")),
    ],
)
def test_the_checker_imports_nothing_of_the_product(name):
    nodes = ast.walk(ast.parse((Path(__file__).parent / name).read_text()))
    imports = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    assert imports
    assert not [line for line in imports if "cashout_" in line]


def test_a_seed_gives_one_plan_with_every_kind_and_the_slow_ones_early():
    faults = plan(7, 300, FAULTS)
    names = [fault.name for fault in faults]
    assert faults == plan(7, 300, FAULTS) != plan(8, 300, FAULTS)
    assert (len(faults), set(faults)) == (300, set(FAULTS))
    assert names.count("PostgreSQL failover") >= 20
    assert names.count("PostgreSQL restore") >= 10
    assert "offsets rewound to zero" not in names[12:]
    assert not any(fault.early for fault in faults[60:])
