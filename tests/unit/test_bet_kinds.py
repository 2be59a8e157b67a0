"""Registering, amending, settling and ordering on each kind of bet, decided in memory."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import validate
from cashout_contracts.topics import Topic
from cashout_domain.markets import Deduction, Position, Result, Selection
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import amendment, leg, order
from tests.support.pricing import NOW, offered, stored_market
from tests.support.rules import Rules

BET = messages.bet("m1", bet_id="b1")
EACH_WAY = BET | {"each_way": True, "legs": [leg("m1", place=leg("p1", "2.00"))]}
OPEN = {"odds": "4", "now": "2"}


@pytest.fixture
def rules():
    rules = Rules()
    rules.show("m1", "2.00")
    rules.show("p1", "1.25")
    return rules


def on_event(name, base=OPEN):
    return base | {"market": {"event_id": name}}


@pytest.mark.parametrize(
    ("legs", "each_way", "answer"),
    [
        ([on_event("e"), on_event("e")], False, "related_legs"),
        ([on_event("e"), on_event("f")], False, "3.80"),
        ([on_event("e"), on_event("e", {"odds": "2", "result": {"won": True}})], False, "3.80"),
        ([on_event("e") | {"place": on_event("e")}], True, "1.90"),
        ([OPEN | {"place": on_event("e")}, on_event("e") | {"place": OPEN}], True, "related_legs"),
        ([OPEN | {"place": OPEN}, OPEN], True, "not_eligible"),
        ([OPEN | {"place": OPEN | {"odds": "SP"}}], True, "not_eligible"),
        ([OPEN | {"place": OPEN | {"unknown": True}}], True, "market_unknown"),
        ([OPEN | {"place": OPEN | {"unknown": True}}], False, "1.90"),
        ([OPEN | {"market": {"inactive": {"home": Position(1, NOW)}}}], False, "market_suspended"),
        ([OPEN | {"market": {"inactive": {"away": Position(1, NOW)}}}], False, "1.90"),
    ],
)
def test_when_each_kind_has_an_offer(legs, each_way, answer):
    case = {"currency": "EUR", "stake": "1.00", "margin": "0.05", "legs": legs}
    assert offered(case | {"each_way": each_way}) == answer


@pytest.mark.parametrize(
    "change",
    [
        {"each_way": True},
        {"free_bet": True},
        {"groups": ["brand"]},
        {"placed_at": "2026-01-01T00:00:00Z"},
        {"legs": [leg("m1", banker=True)]},
        {"legs": [leg("m1", place=leg("p1"))]},
        {"legs": [leg("m1", "SP")]},
    ],
    ids=str,
)
def test_a_field_that_changes_the_bet_is_part_of_what_a_repeat_must_match(rules, change):
    rules.ask(BET | change)
    expect(rules.ask(BET | change), status="applied", replayed=True)
    expect(rules.ask(BET), reason="bet_conflict")
    assert rules.replayed("b1") == rules.bets["b1"]


def test_a_flag_that_is_false_is_the_same_as_none(rules):
    rules.ask(BET)
    flags = {"each_way": False, "free_bet": False, "groups": [], "legs": [leg("m1", banker=False)]}
    expect(rules.ask(BET | flags), status="applied", replayed=True)


@pytest.mark.parametrize(
    ("message", "field"),
    [
        (BET | {"legs": [leg("m1", banker=True), leg("m2")], "system": [2]}, "system"),
        (BET | {"legs": [leg("m1", place=leg("p")), leg("m2", place=leg("p"))]}, "legs"),
        (BET | {"legs": [leg("m1", place={"odds": "2"})]}, "legs.0.place.market_id"),
        (amendment(BET) | {"legs": None}, "legs"),
        (messages.reversal(BET, {"cashout_id": "x"}, note="a\0b"), "note"),
        (messages.reversal(BET, {"cashout_id": "x"}, note="\ud800"), "note"),
    ],
)
def test_a_message_that_makes_no_sense_is_refused_by_its_field(message, field):
    with pytest.raises(InvalidMessageError) as refused:
        validate(Topic.COMMANDS, message)
    assert refused.value.field == field


def test_an_amendment_must_leave_enough_legs_that_are_not_bankers(rules):
    rules.ask(BET | {"legs": [leg("m1"), leg("m2")], "system": [2]})
    answer = rules.ask(amendment(BET, leg("m1", banker=True), leg("m2")))
    expect(answer, status="invalid", field="legs")


def test_a_starting_price_gives_no_offer_until_it_is_amended_and_an_order_waits_for_it(rules):
    rules.ask(BET | {"legs": [leg("m1", " sp")]})
    assert rules.events[0]["legs"] == [leg("m1", "1", starting_price=True)]
    expect(rules.ask(BET | {"legs": rules.events[0]["legs"]}), replayed=True)
    expect(rules.ask(rules.tap(BET, 1000)), cause="not_eligible")
    expect(rules.ask(order(BET, ("10.00", "19.00")))["order"], state="working")
    answer = rules.ask(amendment(BET, leg("m1", "3/1", colour="red")))
    expect(answer, status="applied", ignored_fields=["legs.0.colour"])
    assert rules.bets["b1"].paid_minor == 1900


def test_an_amendment_can_set_eligible_alone(rules):
    rules.ask(BET | {"eligible": False})
    change = amendment(BET) | {"legs": None, "eligible": True}
    expect(rules.ask(change), status="applied")
    expect(rules.ask(change | {"eligible": False}), reason="revision_conflict")
    expect(rules.events[-1], eligible=True, legs=BET["legs"])
    expect(rules.ask(rules.tap(BET, 1000)), status="committed")


@pytest.mark.parametrize(("seconds", "amount"), [(-1, "11.87"), (0, "19.00"), (None, "19.00")])
def test_only_a_deduction_after_the_bet_was_placed_applies(rules, seconds, amount):
    deducted_at = NOW - timedelta(hours=1)
    rules.show("m1", "2.00", deductions=(Deduction(deducted_at, Decimal("0.5")),))
    placed_at = None if seconds is None else str(deducted_at + timedelta(seconds=seconds))
    rules.ask(BET | {"placed_at": placed_at})
    expect(rules.ask(rules.tap(BET, 1000))["cashout"], amount=amount)


def test_a_time_of_placing_in_the_future_escapes_no_deduction(rules):
    rules.ask(BET | {"placed_at": "2099-01-01T00:00:00Z"})
    assert rules.bets["b1"].placed_at == NOW


def test_a_void_free_bet_returns_nothing(rules):
    rules.ask(BET | {"free_bet": True})
    expect(rules.ask(messages.settlement(BET, "void")), payout="0.00")


@pytest.mark.parametrize(
    ("halt", "status"),
    [
        ({}, "committed"),
        ({"halted": Position(2, NOW)}, "rejected"),
        ({"inactive": {"home": Position(2, NOW)}}, "rejected"),
        ({"inactive": {"away": Position(2, NOW)}}, "committed"),
    ],
)
def test_a_place_in_play_delays_the_cashout_and_a_brief_halt_there_rejects_it(rules, halt, status):
    rules.show("p1", "1.25", delay_seconds=5)
    rules.ask(EACH_WAY)
    expect(rules.ask(rules.tap(BET, 1000)), status="pending")
    rules.wait(6)
    assert rules.run([]) == []
    rules.show("p1", "1.25", delay_seconds=5, sequence=3, **halt)
    assert column(rules.run([]), "status") == [status]


@pytest.mark.parametrize("control", [("market", "p1"), ("group", "brand")])
def test_a_control_on_a_place_or_on_the_bets_own_group_covers_it(rules, control):
    rules.ask(EACH_WAY | {"groups": ["brand"]})
    rules.switched_off = frozenset([control])
    expect(rules.ask(rules.tap(BET, 1000)), cause="disabled")


@pytest.mark.parametrize(
    ("bet", "best"),
    [
        (BET, "20.00"),
        (BET | {"free_bet": True}, "15.00"),
        (BET | {"max_payout": "30.00"}, "15.00"),
        (EACH_WAY, "15.00"),
    ],
)
def test_an_order_for_more_than_the_stake_can_return_is_rejected(rules, bet, best):
    rules.ask(bet)
    expect(rules.ask(order(BET, ("5.00", best)))["order"], state="working")
    answer = rules.ask(order(BET, ("1.00", "1.00"), ("5.00", best[:-1] + "1")))
    expect(answer, status="rejected", reason="offer_unavailable", cause="above_best_return")
    assert rules.bets["b1"].paid_minor == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"selections": {"home": Selection(result=Result(won=False))}}, "bet_lost"),
        ({"deductions": (Deduction(NOW + timedelta(1), Decimal("0.1")),)}, "above_best_return"),
    ],
)
def test_an_order_that_can_no_longer_fill_is_ended_and_a_new_one_rejected(rules, change, cause):
    rules.ask(BET)
    rules.ask(order(BET, ("10.00", "39.00")))
    rules.markets["m1"] = replace(stored_market("m1", Selection(Decimal(2))), **change)
    rules.run([])
    expect(rules.events[-1]["order"], state="canceled", reason="offer_unavailable", cause=cause)
    expect(rules.ask(order(BET, ("10.00", "39.00"))), status="rejected", cause=cause)
