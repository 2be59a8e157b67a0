"""A bookmaker's odds are not chances: the overround is removed before a bet is priced."""

import pytest

from tests.support import messages
from tests.support.checks import expect
from tests.support.in_play import PendingCashout
from tests.support.messages import new_id, order, policy, whole_market

DOUBLE_CHANCE = ("1.40", "1.40", "1.40")


def fill_of(client, bet):
    return client.wait_for("events", type="cashout.committed", bet_id=bet["bet_id"]).body["cashout"]


def accumulator(client, legs, *odds, **fields):
    """100.00 on the first selection of some new markets, taken at its present odds."""
    updates = [whole_market(None, *odds) for _ in range(legs)]
    client.publish(*updates)
    market_ids = [update["market_id"] for update in updates]
    return client.place(*market_ids, odds=odds[0], stake="100.00", **fields)


def test_ten_legs_lose_their_overround_in_the_offer_the_payment_and_the_evidence(engine, client):
    bet = accumulator(client, 10, "1.90", "1.90")
    expect(client.cash_out(bet)["cashout"], amount="56.88")
    explained = engine.run("explain", bet["bet_id"]).stdout
    assert explained.count("now 1.90, a chance of 0.5 without the overround") == 10
    assert "rounded down, is 56.88" in explained


def test_each_leg_whose_overround_is_unmeasured_pays_the_margin(engine, client):
    bet = accumulator(client, 3, "2.00")
    expect(client.cash_out(bet)["cashout"], amount="85.73")
    assert "rounded down, is 85.73" in engine.run("explain", bet["bet_id"]).stdout
    single = client.place(client.open_whole_market("2.00"), stake="100.00")
    expect(client.offer(single), amount="190.00")


def test_a_policy_keeps_the_overround_and_one_that_removes_it_wins_a_tie(client):
    keeps, removes = new_id("group"), new_id("group")
    client.set_policies(
        policy("group", keeps, overround="keep"), policy("group", removes, overround="remove")
    )
    expect(client.offer(accumulator(client, 10, "1.90", "1.90", groups=[keeps])), amount="95.00")
    expect(client.offer(accumulator(client, 3, "2.00", groups=[keeps])), amount="95.00")
    in_both = accumulator(client, 10, "1.90", "1.90", groups=[keeps, removes])
    expect(client.offer(in_both), amount="56.88")


def test_winners_says_what_the_chances_add_up_to_and_is_kept_when_left_out(client):
    market_id = client.open_whole_market(*DOUBLE_CHANCE, winners=2)
    bet = client.place(market_id, odds="1.40", stake="100.00")
    expect(client.offer(bet), amount="88.66")
    client.publish(whole_market(market_id, "1.45", "1.45", "1.45"))
    expect(client.offer(bet), amount="88.66")
    client.publish(whole_market(market_id, *DOUBLE_CHANCE, winners=0))
    expect(client.offer(bet), amount="95.00")


@pytest.mark.parametrize("glitch", ["1.00", "1.20"])
def test_an_impossible_book_fills_no_order_for_as_long_as_it_lasts(client, glitch):
    market_id = client.open_whole_market("9.00", "5.00", "1.35")
    bet = client.place(market_id, odds="9.00", stake="100.00")
    usual = client.offer(bet)["amount"]
    client.ask(order(bet, ("100.00", "300.00")))
    for _ in range(2):
        client.publish(whole_market(market_id, glitch, glitch, glitch))
        # Any command makes commit try the bet's orders.
        client.ask(order(bet, ("100.00", "301.00")))
        expect(client.quote(bet), cause="price_missing")
    client.publish(whole_market(market_id, "9.00", "5.00", "1.35"))
    expect(client.offer(bet), amount=usual, cashout_stake="100.00")


@pytest.mark.parametrize("odds", [["1.00"], ["1.00"] * 3, ["1.00", "51", "101"], ["51", "1.00"]])
def test_odds_of_1_give_no_offer_even_in_a_first_update(client, odds):
    expect(client.quote(client.place(client.open_whole_market(*odds))), cause="price_missing")


def test_a_market_that_can_refund_needs_probabilities(client):
    market_id = client.open_whole_market("1.90", "1.90", can_refund=True)
    bet = client.place(market_id, odds="2.00")
    expect(client.quote(bet), cause="price_missing")
    for price, answer in [
        ({"probability": "0.4"}, {"cause": "price_missing"}),
        ({"probabilities": {"win": "0.4", "refund": "0.2"}}, {"amount": "9.50"}),
        ({"probabilities": {"win": "0.4"}}, {"amount": "7.60"}),
    ]:
        client.publish(messages.market(market_id, selections=[{"selection_id": "home", **price}]))
        expect(client.quote(bet), **answer)


def test_an_order_fills_when_only_the_other_selections_move(client):
    market_id = client.open_whole_market("1.90", "1.50")
    bet = client.place(market_id)
    expect(client.ask(order(bet, ("10.00", "19.00")))["order"], state="working")
    expect(client.offer(bet), cashout_stake="10.00")
    client.publish(whole_market(market_id, "1.90", "1.90"))
    expect(fill_of(client, bet), amount="19.00")


def test_an_order_fills_at_the_higher_price_of_a_book_that_keeps_its_overround(client):
    market_id = client.open_whole_market("3.00", "1.40")
    bet = client.place(market_id)
    client.set_policies(policy("account", bet["account_id"], overround="keep"))
    client.ask(order(bet, ("10.00", "25.00")))
    client.publish(whole_market(market_id, "1.52", "1.52"))
    expect(fill_of(client, bet), amount="25.00")


def test_no_chance_is_worked_out_from_a_price_that_has_jumped(client):
    market_id = client.open_whole_market("1.05", "12.00")
    bet = client.place(market_id)
    usual = client.offer(bet)["amount"]
    client.publish(whole_market(market_id, "1.05", "1.12"))
    expect(client.quote(bet), cause="price_missing")
    client.publish(whole_market(market_id, "1.05", "12.00"))
    expect(client.offer(bet), amount=usual)


def test_a_book_that_was_impossible_for_a_moment_of_the_delay_refuses_the_cashout(client):
    tap = PendingCashout(client, feed={"winners": 1})
    glitch = whole_market(tap.market_id, "1.10", "1.10", "1.10")["selections"]
    client.publish(
        tap.update_in_delay(winners=1, selections=glitch), tap.update_in_delay(winners=1)
    )
    expect(tap.finish(), status="rejected", cause="market_suspended")
    expect(PendingCashout(client, tap.market_id).finish(), status="committed")
