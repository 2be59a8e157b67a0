"""Controls, amendments and the bulk topic."""

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.in_play import PendingCashout
from tests.support.messages import amendment, cashout, leg, settlement


@pytest.mark.parametrize("scope", ["all", "group", "market", "account", "bet"])
def test_a_control_stops_quotes_and_commits_in_its_scope_until_it_is_lifted(client, engine, scope):
    group = messages.new_id("event")
    market_id = client.open_market(groups=[group])
    bet, bystander = client.place(market_id), client.place()
    offer = client.offer(bet)
    ids = {"all": "*", "group": group, "market": market_id}
    id_ = ids.get(scope) or bet[f"{scope}_id"]
    client.switch(scope, id_, enabled=False, actor="night-desk")
    try:
        client.publish(messages.market(market_id, groups=[group]))  # The feed cannot lift it.
        expect(client.quote(bet), reason="offer_unavailable", cause="disabled")
        expect(client.ask(cashout(offer)), status="rejected", cause="disabled")
        expect(client.quote(bystander), cause="disabled" if scope == "all" else None)
        off = engine.query("SELECT actor FROM control_view WHERE NOT enabled AND scope = $1", scope)
        assert "night-desk" in [row["actor"] for row in off]
    finally:
        client.switch(scope, id_, enabled=True)
    client.cash_out(bet)


def test_only_a_higher_sequence_lifts_a_stop(client):
    bet = client.place()
    for sequence, enabled, cause in [
        (5, True, None),
        (4, False, "disabled"),
        (5, False, "disabled"),
        (5, True, "disabled"),
        (6, True, None),
    ]:
        client.switch("bet", bet["bet_id"], enabled=enabled, sequence=sequence)
        expect(client.quote(bet), cause=cause)


def test_a_control_set_in_the_delay_refuses_the_cashout(client):
    tap = PendingCashout(client)
    client.switch("market", tap.market_id, enabled=False)
    expect(tap.finish(), status="rejected", cause="disabled")


def test_an_amendment_voids_old_offers_and_reprices_the_bet(client):
    first, second = client.open_market(), client.open_market()
    bet = client.place(first, second)
    offer = expect(client.offer(bet), amount="36.10")
    void = {"won": False, "void_factor": "1"}
    amended = amendment(bet, leg(first, "3.00"), leg(second, result=void), revision=2)
    expect(client.ask(amended), command="bet.amend", status="applied", revision=2)
    expect(client.ask(cashout(offer)), reason="bet_changed")
    expect(client.offer(bet), amount="14.25")
    expect(client.ask(amended), status="applied", replayed=True)
    expect(client.ask(amendment(bet, leg(first), revision=2)), reason="revision_conflict")
    expect(client.ask(amendment(bet, leg(first), revision=1)), reason="revision_superseded")
    expect(client.ask(settlement(bet, "lost", revision=1)), status="applied")
    assert column(client.events(bet, 3), "type")[1] == "bet.amended"


def test_an_amendment_refuses_a_pending_cashout(client):
    tap = PendingCashout(client)
    client.ask(amendment(tap.bet, leg(tap.market_id, "1.50")))
    expect(client.final_answer(tap.sent), status="rejected", reason="bet_changed")


def test_an_amendment_ahead_of_its_bet_waits_for_it(client):
    market_id = client.open_market()
    bet = messages.bet(market_id)
    early = client.send(amendment(bet, leg(market_id, "2.00")))
    expect(client.answer(early), status="pending")
    client.ask(bet)
    expect(client.final_answer(early), status="applied")
    expect(client.offer(bet), amount="9.50")


def test_an_amendment_must_leave_a_system_bet_enough_legs(client):
    bet = client.place("m1", "m2", "m3", system=[3])
    expect(client.ask(amendment(bet, leg("m1"), leg("m2"))), status="invalid", field="legs")


def test_the_bulk_topic_takes_bets_and_no_cashouts(client):
    bet = messages.bet(client.open_market())
    expect(client.ask(bet, topic="bulk"), status="applied", replayed=False)
    expect(client.ask(bet), status="applied", replayed=True)
    expect(client.ask(cashout(client.offer(bet)), topic="bulk"), status="invalid", field="type")
    expect(client.ask(settlement(bet, "void"), topic="bulk"), payout="10.00")
