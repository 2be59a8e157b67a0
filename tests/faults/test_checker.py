"""Each of the checker's rules passes an honest history, and fails one that has been spoiled."""

import ast
import copy
import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.faults import checker
from tests.faults.faults import FAULTS
from tests.faults.history import Entry, History, Recording, Sent
from tests.faults.schedule import plan

CASHOUT = {"cashout_id": "e3", "cashout_stake": "4.00", "amount": "7.60"}
TAP = {"idempotency_key": "k", "offer_token": "t", "accept": "quoted", "account_id": "a"}


def honest():
    """10.00 staked, 4.00 sold in play and asked for again, and the rest won."""

    def sent(asker, kind, **fields):
        return Sent({"type": kind, "correlation_id": asker, **fields})

    def result(asker, status, replayed=False, **fields):
        return {"correlation_id": asker, "status": status, "replayed": replayed, **fields}

    def event(version, kind, delta, books, **fields):
        names = ("remaining_stake", "cashout_paid", "settlement_paid")
        common = {"account_id": "a", "currency": "EUR", "event_id": f"e{version}"}
        bet = dict(zip(names, books.split(), strict=True))
        own = {"type": kind, "bet_version": version, "wallet_delta": delta, "bet": bet}
        return common | own | fields

    key = {"idempotency_key": "k"}
    return History(
        "b",
        sent=[
            sent("register", "bet.register", stake="10.00"),
            sent("tap", "cashout.commit", **TAP),
            sent("again", "cashout.commit", **TAP),
            sent("settle", "bet.settle", revision=1, outcome="won", full_return="40.01"),
            Sent(None, broken=True, dead_lettered=True),
        ],
        quotes=[{"offer_token": "t", "account_id": "a", "cashout_stake": "4.00", "amount": "7.60"}],
        results=[
            result("register", "applied"),
            result("tap", "pending", due_at="soon", **key),
            result("tap", "committed", cashout=dict(CASHOUT), **key),
            result("again", "committed", True, cashout=dict(CASHOUT), **key),
            result("settle", "applied", revision=1, payout="24.00"),
        ],
        events=[
            event(1, "bet.registered", "0.00", "10 0 0"),
            event(2, "cashout.pending", "0.00", "10 0 0", **key),
            event(3, "cashout.committed", "7.60", "6 7.60 0", cashout=dict(CASHOUT), **key),
            event(4, "bet.settled", "24.00", "6 7.60 24", revision=1, payout="24.00"),
        ],
        ledger=[Entry("e3", "a", Decimal("7.6"), "EUR"), Entry("e4", "a", Decimal(24), "EUR")],
        notified={"e1", "e2", "e3", "e4"},
    )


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


SPOILERS = {
    "every_command_has_a_final_answer": [
        lambda bet: bet.results.pop(3),
        lambda bet: bet.results.pop(2),
        only_told_to_wait,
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
        lambda bet: bet.results[4].update(payout="24.01"),
        lambda bet: bet.events[2].update(type="cashout.rejected"),
    ],
    "events_agree_with_the_ledger": [
        lambda bet: bet.ledger.pop(),
        lambda bet: bet.ledger.append(bet.ledger[0]),
        lambda bet: bet.events[2].update(account_id="other"),
    ],
    "every_event_reaches_the_webhook": [lambda bet: bet.notified.remove("e3")],
}


def test_an_honest_history_breaks_no_rule():
    assert checker.judge(honest()) == []


def test_a_command_that_kafka_never_acknowledged_needs_no_answer():
    bet = honest()
    bet.sent[2] = bet.sent[2]._replace(acknowledged=False)
    bet.results.pop(3)
    assert checker.judge(bet) == []


def test_every_rule_is_shown_to_fail():
    assert SPOILERS.keys() == {rule.__name__ for rule in checker.RULES}


@pytest.mark.parametrize(
    ("rule", "spoil"), [(rule, spoil) for rule in SPOILERS for spoil in SPOILERS[rule]]
)
def test_a_spoiled_history_breaks_its_rule(rule, spoil):
    bet = honest()
    spoil(bet)
    assert rule in {breach.rule for breach in checker.judge(bet)}


def test_the_recording_drops_exact_copies_and_nothing_else():
    recording = Recording(with_webhooks=True)
    first, other = (json.dumps({"event_id": "e", "n": n}).encode() for n in (1, 2))
    for value in (first, other, first):
        recording.heard("events", "b", value)
    recording.webhook(b"made up")

    only_in_the_ledger, bet = recording.histories({"a": honest().ledger})

    assert [event["n"] for event in bet.events] == [1, 2]
    assert recording.duplicates["events"] == 1
    assert (bet.notified, len(recording.webhooks)) == (set(), 1)
    assert checker.judge(only_in_the_ledger)


@pytest.mark.parametrize("name", ["checker.py", "history.py"])
def test_the_checker_imports_nothing_of_the_product(name):
    nodes = ast.walk(ast.parse(Path(__file__).with_name(name).read_text()))
    imports = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    assert imports
    assert not [line for line in imports if "cashout_" in line]


def test_a_seed_gives_one_plan_with_every_kind_and_the_rewinds_early():
    faults = plan(7, 200, FAULTS)
    assert faults == plan(7, 200, FAULTS) != plan(8, 200, FAULTS)
    assert (len(faults), set(faults)) == (200, set(FAULTS))
    assert not any(fault.early for fault in faults[15:])
