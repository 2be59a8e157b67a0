"""Standing orders. On a default market 5.00 of a default bet fetches 19.00 ÷ the odds."""

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import cancellation, cashout, market, order, settlement
from tests.support.waiting import eventually, until_past


def reaches(client, placed, state):
    """The order as the event that first shows it in this state has it."""

    def seen():
        events = client.records("events", bet_id=placed["bet_id"], type="order.changed")
        orders = [event.body["order"] for event in events]
        return [o for o in orders if (o["order_id"], o["state"]) == (placed["order_id"], state)]

    return eventually(seen, f"the order to be {state}")[0]


def step_in_delay(client, *steps):
    market_id = client.open_market(delay_seconds=0.2)
    bet = client.place(market_id)
    placed = order(bet, *steps)
    client.ask(placed)
    pending = client.wait_for("events", bet_id=bet["bet_id"], type="cashout.pending").body

    def finish(odds="2.00"):
        until_past(pending["due_at"])
        client.publish(market(market_id, odds, delay_seconds=0.2))

    return bet, placed, finish


def test_a_ladder_fills_each_step_once_at_the_price_of_the_moment(client):
    market_id = client.open_market()
    bet = client.place(market_id)
    placed = order(bet, ("5.00", "12.00"), ("5.00", "16.00"))
    expect(expect(client.ask(placed), status="applied")["order"], state="working", paid="0.00")
    client.publish(market(market_id, "1.59"), market(market_id, "1.50"))
    half = reaches(client, placed, "partially_filled")
    expect(half, filled_stake="5.00", paid="12.66", average_price="2.532")
    assert expect(client.ask(placed), status="applied", replayed=True)["order"] == half
    client.publish(market(market_id, "1.10"))
    expect(reaches(client, placed, "filled"), filled_stake="10.00", paid="29.93")
    deltas = column(client.events(bet, 6), "wallet_delta")
    assert deltas == ["0.00", "0.00", "12.66", "0.00", "17.27", "0.00"]


def test_a_step_is_met_by_exactly_its_amount_and_not_by_a_cent_less(client):
    market_id = client.open_market("3.00")
    met, unmet = (order(client.place(market_id), ("5.00", least)) for least in ("9.50", "9.51"))
    for sent in client.send_all([met, unmet]):
        client.answer(sent)
    client.publish(market(market_id, "2.00"))
    expect(reaches(client, met, "filled"), paid="9.50")
    expect(client.ask(unmet)["order"], state="working")


@pytest.mark.parametrize("system", [None, [1, 2]])
def test_an_order_on_a_multiple_fills_when_another_leg_wins(client, system):
    first, second = client.open_market(), client.open_market()
    placed = order(client.place(first, second, system=system), ("10.00", "40.00"))
    expect(client.ask(placed)["order"], state="working")
    client.publish(market(first, status="closed", result={"won": True}))
    expect(reaches(client, placed, "filled"), paid="45.00" if system else "76.00")


def test_a_manual_tap_just_after_an_automatic_fill_names_that_cashout(client):
    bet = client.place()
    offer, placed = client.offer(bet), order(bet, ("10.00", "19.00"))
    client.ask(placed)
    filled = client.wait_for("events", bet_id=bet["bet_id"], type="cashout.committed").body
    expect(filled, order_id=placed["order_id"])
    expect(client.ask(cashout(offer)), reason="already_cashed_out", cashout=filled["cashout"])


def test_other_content_is_a_conflict_and_another_account_finds_no_bet(client):
    bet = client.place()
    placed = order(bet, ("5.00", "15.00"))
    client.ask(placed)
    expect(client.ask(order(bet, (5, 15), order_id=placed["order_id"])), replayed=True)
    other = order(bet, ("5.00", "16.00"), order_id=placed["order_id"])
    expect(client.ask(other), status="rejected", reason="order_conflict", order=None)
    for command in (placed, cancellation(placed)):
        expect(client.ask(command | {"account_id": "x"}), reason="bet_not_found", order=None)
    too_fine = order(bet, ("5.00", "50.001"))
    expect(client.ask(too_fine), type="order.result", status="invalid", field="steps.0.at_least")
    expect(client.ask(order(bet)), type="order.result", status="invalid", field="steps")


def test_an_order_that_can_never_fill_is_rejected(client):
    bet = client.place()
    answer = client.ask(order(bet, ("6.00", "50.00"), ("6.00", "60.00")))
    expect(answer, status="rejected", cause="stake_out_of_range")
    expect(answer["order"], state="rejected")
    answers = map(client.answer, client.send_all([order(bet, ("1", "3")) for _ in range(11)]))
    assert column(answers, "reason") == [None] * 10 + ["too_many_orders"]
    client.ask(settlement(bet, "lost"))
    expect(client.ask(order(bet, ("1.00", "1.00"))), status="rejected", reason="bet_settled")


def test_a_cancel_that_overtakes_its_order_still_cancels_it(client):
    bet = client.place()
    placed = order(bet, ("10.00", "1.00"))
    for command in (cancellation(placed), placed, cancellation(placed)):
        expect(expect(client.ask(command), status="applied")["order"], state="canceled")
    expect(client.offer(bet), cashout_stake="10.00")


def test_an_order_ends_when_it_expires_or_its_stake_is_gone(client):
    bet = client.place()
    expiring = order(bet, ("1.00", "3.00"), expires_at=messages.timestamp(1))
    large, small = order(bet, ("8.00", "24.00")), order(bet, ("2.00", "6.00"))
    client.send_all([expiring, large, small])
    reaches(client, expiring, "expired")
    expect(client.ask(cancellation(expiring))["order"], state="expired")
    client.cash_out(bet, cashout_stake="4.00")
    expect(reaches(client, large, "canceled"), reason="bet_changed")
    client.ask(settlement(bet, "lost"))
    expect(reaches(client, small, "canceled"), reason="bet_settled")


def test_a_cancel_in_the_delay_loses_to_the_fill(client):
    bet, placed, finish = step_in_delay(client, ("5.00", "9.00"), ("5.00", "9.00"))
    expect(client.ask(cancellation(placed))["order"], state="cancel_requested")
    finish()
    expect(reaches(client, placed, "canceled"), filled_stake="5.00", paid="9.50")
    expect(client.offer(bet), cashout_stake="5.00")


def test_a_cancel_in_the_delay_wins_if_the_step_is_refused(client):
    _, placed, finish = step_in_delay(client, ("5.00", "9.00"))
    client.ask(cancellation(placed))
    finish("2.20")
    expect(reaches(client, placed, "canceled"), filled_stake="0.00")


def test_a_step_that_fails_its_second_check_stays_working(client):
    bet, placed, finish = step_in_delay(client, ("5.00", "9.00"))
    finish("2.20")
    expect(client.events(bet, 4)[3], type="cashout.rejected", reason="price_changed")
    expect(client.ask(placed)["order"], state="working")
    client.publish(market(bet["legs"][0]["market_id"], "1.90"))
    expect(reaches(client, placed, "filled"), paid="10.00")


def test_no_order_fills_on_a_wildly_wrong_price(client):
    market_id = client.open_market("30.00")
    bet, other = client.place(market_id), client.place(market_id, odds="40.00")
    placed, sign = order(bet, ("10.00", "5.00")), order(other, ("10.00", "15.00"))
    client.ask(placed), client.ask(sign)
    client.publish(market(market_id, "1.01"))
    expect(client.quote(bet), reason="offer_unavailable", cause="price_missing")
    expect(client.ask(placed)["order"], state="working")  # A visit under the lock, at that price.
    client.publish(market(market_id, "20.00"))
    expect(reaches(client, sign, "filled"), paid="19.00")
    expect(client.ask(placed)["order"], state="working")


@pytest.mark.parametrize("scope", ["account", "bet"])
def test_a_control_holds_an_order_that_comes_in_one_batch_with_its_bet(client, scope):
    market_id = client.open_market()
    held, free = messages.bet(market_id), messages.bet(market_id)
    client.switch(scope, held[f"{scope}_id"], enabled=False)
    held_order, free_order = order(held, ("10.00", "1.00")), order(free, ("10.00", "1.00"))
    client.send_all([held, held_order, free, free_order], partition=0)
    reaches(client, free_order, "filled")
    expect(client.ask(held_order)["order"], state="working")


def test_an_order_held_by_a_control_fills_when_that_is_lifted(client):
    bet = client.place()
    client.switch("bet", bet["bet_id"], enabled=False)
    placed = order(bet, ("10.00", "1.00"))
    client.ask(placed)
    expect(client.ask(placed)["order"], state="working")
    client.switch("bet", bet["bet_id"], enabled=True)
    reaches(client, placed, "filled")
