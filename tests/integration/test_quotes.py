"""Offers, and the reasons for there being none."""

import json
from datetime import datetime, timedelta

import pytest

from tests.support import messages
from tests.support.checks import expect
from tests.support.messages import leg, new_id


def test_an_offer_shows_its_amount_its_lifetime_and_the_prices_behind_it(client):
    bet = client.place()
    offer = expect(
        client.quote(bet, cashout_stake=4, correlation_id=new_id("mine")),
        type="quote.offered",
        bet_id=bet["bet_id"],
        account_id=bet["account_id"],
        cashout_stake="4.00",
        amount="7.60",
        currency="EUR",
        bet_version=1,
        delay_seconds=0,
        legs=[bet["legs"][0] | {"current_odds": "2.00"}],
    )
    issued, expires = (datetime.fromisoformat(offer[name]) for name in ("issued_at", "expires_at"))
    assert expires - issued == timedelta(seconds=10)


def test_without_a_stake_the_offer_is_for_all_that_remains(client):
    bet = client.place()
    client.cash_out(bet, cashout_stake="4.00")
    expect(client.offer(bet), cashout_stake="6.00", amount="11.40", bet_version=2)


def test_results_systems_and_the_cap_reach_the_price(client):
    dead_heat = client.open_market(status="closed", result={"won": True, "dead_heat_factor": 0.5})
    voided = leg(new_id("unlisted"), result={"won": False, "void_factor": 1})
    priced = client.open_market(selections=[{"selection_id": "home", "probability": "0.25"}])
    legs = [leg(dead_heat), voided, leg(priced)]
    bet = client.place(priced, legs=legs, system=[2], stake="3.00", max_payout="7.00")
    # One double has won 2. The others are worth 0.95 x (2 + 1), and of the 8 + 4 that they could
    # return, the cap leaves 5.
    assert client.cash_out(bet)["cashout"]["amount"] == "3.18"


@pytest.mark.parametrize(
    ("update", "terms", "asked", "cause"),
    [
        ({}, {"eligible": False}, {}, "not_eligible"),
        ({"result": {"won": False}}, {}, {}, "bet_lost"),
        ({"result": {"won": True}}, {}, {}, "bet_decided"),
        ({}, {"legs": [leg("never-published")]}, {}, "market_unknown"),
        ({"status": "suspended"}, {}, {}, "market_suspended"),
        ({"status": "closed"}, {}, {}, "market_closed"),
        ({"odds": None}, {}, {}, "price_missing"),
        ({"as_of": messages.timestamp(-601)}, {}, {}, "price_stale"),
        ({"as_of": messages.timestamp(-21), "delay_seconds": 5}, {}, {}, "price_stale"),
        ({}, {}, {"cashout_stake": "10.01"}, "stake_out_of_range"),
        ({}, {}, {"cashout_stake": 0}, "stake_out_of_range"),
        ({"odds": "1000"}, {}, {"cashout_stake": "0.01"}, "below_minimum"),
    ],
)
def test_no_offer_names_its_cause(client, update, terms, asked, cause):
    bet = client.place(client.open_market(**update), **terms)
    answer = client.quote(bet, **asked)
    expect(answer, type="quote.unavailable", reason="offer_unavailable", cause=cause)


def test_another_accounts_bet_looks_like_no_bet(client):
    bet = client.place()
    theirs = client.quote(bet, account_id="someone-else")
    missing = client.quote(messages.bet())
    expect(theirs, type="quote.unavailable", reason="bet_not_found")
    echoed = {name: missing[name] for name in ("bet_id", "account_id", "correlation_id")}
    assert theirs | echoed == missing
    assert theirs["account_id"] == "someone-else"


def test_a_bet_with_nothing_left_has_no_offer(client):
    cashed, settled = client.place(), client.place()
    client.cash_out(cashed)
    client.ask(messages.settlement(settled, "lost"))
    expect(client.quote(cashed), reason="already_cashed_out")
    expect(client.quote(settled), reason="bet_settled")


def test_a_request_with_no_key_or_correlation_id_is_answered(client):
    bet = messages.bet(client.open_market())
    client.send(json.dumps(bet).encode())
    assert client.wait_for("results", bet_id=bet["bet_id"]).body["correlation_id"]
    client.send(json.dumps(messages.quote_request(bet)).encode(), topic="quote-requests")
    assert client.wait_for("quotes", bet_id=bet["bet_id"], amount="19.00").body["correlation_id"]
