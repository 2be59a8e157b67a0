"""What another margin would have paid, against amounts that are worked out in the comments."""

import itertools
from datetime import date, timedelta

import pytest

from tests.support import messages
from tests.support.checks import expect

_DAYS = (str(date(2024, 1, 1) + timedelta(number)) for number in itertools.count())


@pytest.fixture
def day():
    return next(_DAYS)


@pytest.fixture
def row_at(report, day):
    return lambda margin: report({"from": day, "to": day, "margin": margin})["rows"][0]


def single(client):
    return client.place()


def capped(client):
    return client.place(max_payout="30.00")


def unmeasured_double(client):
    return client.place(client.open_market(), client.open_market())


def measured_double(client):
    return client.place(*(client.open_whole_market("1.90", "1.90") for _ in range(2)))


def singles_with_one_won(client):
    bet = client.place(won := client.open_market(), client.open_market(), system=[1])
    client.publish(messages.market(won, result={"won": True}))
    return bet


@pytest.mark.parametrize(
    ("place", "paid", "at_20_percent"),
    [
        (single, "19.00", "16.00"),  # 10 × 4 ÷ 2 × 0.8
        (capped, "14.25", "12.00"),  # The cap leaves 30 ÷ 40 of that.
        (measured_double, "38.00", "32.00"),  # 10 × 2 × 2 × 0.8
        (unmeasured_double, "36.10", "25.60"),  # 10 × 2 × 2 × 0.8 × 0.8
        (singles_with_one_won, "29.50", "28.00"),  # 5 × 4, with no margin, and 5 × 2 × 0.8
    ],
)
def test_a_cashout_is_priced_again(client, pay, day, row_at, place, paid, at_20_percent):
    pay(f"{day}T12:00Z", place(client))
    expect(row_at("0.05"), paid=paid, paid_at_margin=paid, saved_at_margin="0.00")
    expect(row_at("0.2"), paid=paid, repriced_paid=paid, paid_at_margin=at_20_percent)


def test_a_margin_of_zero_pays_more_and_leaves_out_what_was_reversed(client, pay, day, row_at):
    bet = client.place()
    undone, _ = (pay(f"{day}T12:00Z", bet, cashout_stake=stake) for stake in ("1.00", "4.00"))
    client.ask(messages.reversal(bet, undone))
    expect(row_at("0"), repriced_cashouts=1, paid_at_margin="8.00", saved_at_margin="-0.40")


def change_cashout(engine, bet, fact):
    statement = f"UPDATE bet_events SET fact = {fact} WHERE bet_id = $1 AND version = 2"
    engine.query(statement, bet["bet_id"])


def test_old_evidence_is_priced_by_its_own_formula(engine, client, pay, day, row_at):
    markets = client.open_market(), client.open_market()
    bet = client.place(*markets, system=[1], free_bet=True)
    client.publish(messages.market(markets[0], result={"won": False}))
    pay(f"{day}T12:00Z", bet)
    expect(row_at("0"), paid_at_margin="5.00")  # 5 × 2, less the open line's free stake of 5.
    change_cashout(engine, bet, "fact::jsonb #- '{evidence,formula}'")
    expect(row_at("0"), repriced_cashouts=1, paid_at_margin="0.00")  # Less all 10 of it.


@pytest.mark.parametrize("missing", ["evidence", "evidence,legs,0,current_odds"])
def test_a_cashout_that_cannot_be_priced_is_counted_apart(
    engine, client, pay, day, row_at, missing
):
    pay(f"{day}T12:00Z", client.place())
    pay(f"{day}T12:00Z", old := client.place(), cashout_stake="4.00")
    change_cashout(engine, old, f"fact::jsonb #- '{{{missing}}}'")

    row = row_at("0.2")

    expect(row, paid="26.60", no_evidence_cashouts=1, no_evidence_paid="7.60")
    expect(row, repriced_paid="19.00", paid_at_margin="16.00", saved_at_margin="3.00")
