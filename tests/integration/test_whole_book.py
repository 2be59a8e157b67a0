"""The kinds of bet, policies and reversals, through real quote and commit services."""

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.in_play import PendingCashout
from tests.support.messages import cashout, leg, market, new_id, order, policy, reversal
from tests.support.waiting import eventually


def each_way(client, **fields):
    """20.00 at 8/1 and 2.60, which fetches 26.60. Returns it, and its two markets."""
    event = {"event_id": new_id("event")}
    win, place = client.open_market("6.00", **event), client.open_market("2.00", **event)
    legs = [leg(win, "8/1", place=leg(place, "2.60"))]
    return client.place(win, stake="20.00", each_way=True, legs=legs, **fields), win, place


def ended_order(client, bet):
    def ended():
        events = client.records("events", type="order.changed", bet_id=bet["bet_id"])
        return [e.body["order"] for e in events if e.body["order"]["state"] != "working"]

    return eventually(ended, "the order to end")[0]


def test_an_each_way_bet_is_cashed_out_in_parts_and_its_place_market_counts(client):
    bet, win, place = each_way(client)
    offer = expect(client.offer(bet), amount="26.60")
    assert offer["legs"][0]["place"] == leg(place, "2.60", current_odds="2.00")
    expect(client.cash_out(bet, cashout_stake="5.00")["cashout"], amount="6.65")

    client.switch("market", place, enabled=False)
    expect(client.quote(bet), cause="disabled")
    client.switch("market", place, enabled=True)
    client.publish(market(win, result={"won": False}))
    expect(client.ask(order(bet, ("15.00", "14.00")))["order"], state="working")
    client.publish(market(place, "1.30"))
    expect(ended_order(client, bet), state="filled", paid="14.25")


def test_a_non_runner_cuts_the_bets_placed_before_it_even_after_later_updates(client):
    market_id = client.open_market("6.00")
    before = client.place(market_id, odds="6.00", stake="100.00")
    stale_tap = cashout(client.offer(before), accept="any")
    deductions = [{"at": messages.timestamp(), "fraction": "0.45"}]
    client.publish(market(market_id, "3.60", deductions=deductions), market(market_id, "3.50"))
    after = client.place(market_id, odds="6.00", stake="100.00")

    expect(client.offer(after), amount="162.85")
    expect(expect(client.offer(before), amount="101.78")["legs"][0], odds="6.00", deduction="0.45")
    expect(client.ask(stale_tap)["cashout"], amount="101.78")


def test_a_void_period_refunds_only_the_legs_placed_in_it_and_can_meet_an_order(client):
    cancelled, other = client.open_market("16.00"), client.open_market()
    before = client.place(cancelled, other)
    expect(client.ask(order(before, ("10.00", "19.00"))), status="applied")
    client.publish(market(cancelled, status="closed", voids=[{"to": messages.timestamp()}]))
    expect(ended_order(client, before), state="filled", paid="19.00")

    after = client.place(cancelled, other)
    client.publish(market(cancelled, result={"won": False}))
    expect(client.quote(after), cause="bet_lost")
    earlier = client.place(cancelled, other, placed_at=messages.timestamp(-60))
    expect(client.offer(earlier), amount="19.00")


def test_probabilities_bankers_and_a_free_bet_are_priced_from_what_is_stored(client):
    home = {"selection_id": "home", "probabilities": {"win": "0.05", "refund": "0.85"}}
    banker, others = client.open_market(selections=[home]), client.open_market("1.25")
    legs = [leg(banker, "2.00", banker=True), leg(others, "5.00"), leg(client.open_market())]
    bet = client.place(banker, legs=legs, system=[1], free_bet=True)
    expect(client.cash_out(bet)["cashout"], amount="17.07")  # 10 × 0.95 × (4 + 2) ÷ 2 × 0.95 − 10


def test_two_open_legs_on_one_event_give_no_offer(client):
    event = {"event_id": new_id("event")}
    first, second = client.open_market(**event), client.open_market(**event)
    bet = client.place(first, second)
    expect(client.quote(bet), cause="related_legs")
    client.publish(market(first, result={"won": True}))
    expect(client.offer(bet), amount="76.00")


def test_a_selection_that_is_inactive_for_a_moment_of_the_delay_rejects_the_cashout(client):
    tap = PendingCashout(client)
    inactive = [{"selection_id": "home", "odds": "2.00", "active": False}]
    client.publish(tap.update_in_delay(selections=inactive), tap.update_in_delay())
    expect(tap.finish(), status="rejected", cause="market_suspended")
    client.offer(tap.bet)
    client.publish(tap.update(selections=inactive))
    expect(client.quote(tap.bet), cause="market_suspended")


@pytest.mark.parametrize("cause", ["bet_lost", "above_best_return"])
def test_a_market_update_ends_the_order_that_it_puts_out_of_reach(engine, client, cause):
    market_id = client.open_market()
    bet = client.place(market_id)
    expect(client.ask(order(bet, ("10.00", "37.00"))), status="applied")
    deductions = [{"at": messages.timestamp(), "fraction": "0.25"}]
    changes = {"result": {"won": False}} if cause == "bet_lost" else {"deductions": deductions}
    client.publish(market(market_id, status="suspended", **changes))
    expect(ended_order(client, bet), state="canceled", reason="offer_unavailable", cause=cause)
    stored = engine.query("SELECT cause FROM order_view WHERE bet_id = $1", bet["bet_id"])
    assert column(stored, "cause") == [cause]


def test_a_policy_changes_quote_and_commit_alike_and_the_highest_sequence_wins(client):
    brand, sport = new_id("brand"), new_id("sport")
    bet = client.place(client.open_market(groups=[sport]), groups=[brand])
    outdated = policy("group", brand, margin="0.5")
    client.set_policies(policy("group", brand, margin="0." + "0" * 29 + "1"), outdated)
    expect(client.offer(bet), amount="19.99")
    client.set_policies(policy("group", sport, margin="0.1"))
    offer = expect(client.offer(bet), amount="18.00")

    client.set_policies(policy("account", bet["account_id"], margin="0.11", price_tolerance="0"))
    expect(client.ask(cashout(offer)), reason="price_changed", current_amount="17.80")
    client.set_policies(policy("account", bet["account_id"]), policy("group", sport))
    client.set_policies(policy("group", brand), outdated)
    expect(client.ask(cashout(offer, accept="higher"))["cashout"], amount="19.00")


def test_nothing_above_the_largest_amount_is_offered_or_paid(client):
    market_id = client.open_market()
    bet = client.place(market_id)
    offer = client.offer(bet)
    client.set_policies(policy("market", market_id, max_amount={"EUR": "18.95", "GBP": "1"}))
    expect(client.quote(bet), cause="above_maximum")
    client.publish(market(market_id, "2.01"))
    expect(client.offer(bet), amount="18.90")
    expect(client.ask(cashout(offer)), status="rejected", cause="above_maximum")


def test_a_lower_margin_fills_an_order_with_no_new_price(client):
    bet = client.place()
    expect(client.ask(order(bet, ("10.00", "19.80")))["order"], state="working")
    client.set_policies(policy("account", bet["account_id"], margin="0.01"))
    expect(ended_order(client, bet), state="filled", paid="19.80")


def test_an_order_beside_its_registration_gets_the_policy_of_the_bets_group(client):
    bet = messages.bet(client.open_market(), groups=[new_id("brand")])
    client.set_policies(policy("group", bet["groups"][0], margin="0.2"))
    client.send_all([bet, order(bet, ("10.00", "1.00"))])
    expect(ended_order(client, bet), paid="16.00")


def test_reversals_that_race_on_two_partitions_take_the_money_back_once(client):
    bet = client.place()
    paid = client.cash_out(bet)["cashout"]
    client.ask(messages.settlement(bet, "void"))
    racing = client.send_each([(reversal(bet, paid), {"partition": n % 2}) for n in range(6)])
    answers = [expect(client.answer(sent), status="applied", payout="10.00") for sent in racing]
    assert column(answers, "replayed").count(False) == 1
    assert column(client.events(bet, 4), "wallet_delta") == ["0.00", "19.00", "0.00", "-9.00"]


def test_a_bad_reversal_gets_a_bet_result_and_holds_no_key(client):
    bet = client.place()
    answer = client.ask(reversal(bet, {"cashout_id": None}, cashout="x"))
    expect(answer, type="bet.result", field="cashout_id", ignored_fields=["cashout"])
    for _ in range(2):
        expect(client.ask(reversal(bet, {"cashout_id": "x"})), reason="cashout_not_found")


@pytest.mark.parametrize("other", ["groups", "event_id"])
def test_the_group_of_an_event_relates_legs_and_takes_policies_as_its_id_does(client, other):
    event = new_id("event")
    spellings = {"groups": [f"event:{event}"], "event_id": event}
    first = client.open_market(groups=spellings["groups"])
    second = client.open_market(**{other: spellings[other]})
    expect(client.quote(client.place(first, second)), cause="related_legs")
    client.set_policies(policy("group", f"event:{event}", margin="0.10"))
    expect(client.offer(client.place(second)), amount="18.00")


def test_a_starting_price_takes_only_the_deductions_after_it_was_fixed(client):
    deductions = [{"at": messages.timestamp(-7200), "fraction": "0.45"}]
    market_id = client.open_market("3.50", deductions=deductions, starts_at=None)
    placed = {"stake": "100.00", "placed_at": messages.timestamp(-86400)}
    bet = client.place(market_id, odds="SP", **placed)
    client.ask(messages.amendment(bet, leg(market_id, "3.50")))
    expect(client.offer(bet), amount="95.00")

    deductions.append({"at": messages.timestamp(), "fraction": "0.20"})
    client.publish(market(market_id, "3.50", deductions=deductions, starts_at=None))
    client.ask(messages.amendment(bet, leg(market_id, "3.50"), revision=2))
    expect(client.offer(bet), amount="81.42")

    corrected = client.place(market_id, odds="35", **placed)
    client.ask(messages.amendment(corrected, leg(market_id, "3.50")))
    expect(client.offer(corrected), amount="50.89")


def test_a_starting_price_is_fixed_at_the_off_however_late_it_is_sent(client):
    deductions = [{"at": messages.timestamp(at), "fraction": "0.20"} for at in (-7200, -30)]
    in_play = {"starts_at": messages.timestamp(-60), "delay_seconds": 5}
    market_id = client.open_market("3.50", deductions=deductions, **in_play)
    bet = client.place(market_id, odds="SP", stake="100.00", placed_at=messages.timestamp(-86400))
    client.ask(messages.amendment(bet, leg(market_id, "3.50")))
    expect(client.offer(bet), amount="81.42")


def test_a_free_system_bet_gives_up_only_the_stake_of_lines_that_return(client):
    won, lost = (client.open_market(result={"won": won}) for won in (True, False))
    legs = [leg(won), leg(lost), leg(client.open_market(), "2.00")]
    bet = client.place(won, legs=legs, stake="30.00", system=[1], free_bet=True)
    expect(client.cash_out(bet)["cashout"], amount="30.00")


def test_the_tolerance_is_a_share_of_the_open_lines_alone(client):
    won, second = client.open_market(result={"won": True}), client.open_market("2.00")
    legs = [leg(won, "101"), leg(second, "2.00"), leg(client.open_market("1.10"), "1.10")]
    bet = client.place(won, legs=legs, stake="300.00", system=[1])
    offer = expect(client.offer(bet), amount="10290.00")
    client.publish(market(second, result={"won": False}))
    expect(client.ask(cashout(offer)), reason="price_changed", current_amount="10195.00")
    client.publish(market(second, "2.05"))
    expect(client.ask(cashout(offer))["cashout"], amount="10290.00")


def test_the_tolerance_pays_nothing_above_the_best_return(client):
    market_id = client.open_market("1.001")
    bet = client.place(market_id, stake="100.00", placed_at=messages.timestamp(-60))
    client.set_policies(policy("account", bet["account_id"], margin="0"))
    offer = expect(client.offer(bet), amount="399.60")
    deductions = [{"at": messages.timestamp(), "fraction": "0.01"}]
    client.publish(market(market_id, "1.001", deductions=deductions))
    expect(client.ask(cashout(offer)), reason="price_changed", current_amount="396.60")
