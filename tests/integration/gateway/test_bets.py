"""Snapshots and the list."""

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.customer import answered, path, refused


def test_a_snapshot_shows_what_remains_and_what_it_would_fetch(customer):
    bet = customer.place()
    paid = answered(customer.take(customer.offer(bet, cashout_stake="4.00")))
    snapshot = answered(
        customer.get(path(bet)),
        state="partially_cashed_out",
        bet_version=2,
        remaining_stake="6.00",
        cashout_paid="7.60",
        stake_range={"min": "0.01", "max": "6.00", "step": "0.01"},
        last_cashout=paid["cashout"],
        pending=None,
    )
    assert snapshot["indicative"]["amount"] == customer.offer(bet)["amount"] == "11.40"
    expect(snapshot["legs"][0], odds="4.00", current_odds="2.00")


def test_a_snapshot_says_why_there_is_no_amount(customer, client):
    suspended = customer.place(client.open_market(status="suspended"))
    settled = customer.place()
    client.ask(messages.settlement(settled, "won", "40.00"))

    indicative = answered(customer.get(path(suspended)))["indicative"]
    expect(indicative, amount=None, reason="offer_unavailable", cause="market_suspended")
    snapshot = answered(customer.get(path(settled)), outcome="won", stake_range=None)
    expect(snapshot["indicative"], amount=None, reason="bet_settled")


def test_pages_hold_each_bet_once_newest_first_while_more_are_placed(customer, client):
    market_id = client.open_market()
    # Sent together, so that several are registered at the same instant.
    together = [messages.bet(market_id, account_id=customer.account_id) for _ in range(6)]
    for sent in client.send_all(together):
        client.answer(sent)
    newest = customer.place(market_id)

    pages = [answered(customer.get("/v1/bets", limit=2))]
    customer.place(market_id)
    while cursor := pages[-1].get("next_cursor"):
        pages.append(answered(customer.get("/v1/bets", limit=2, cursor=cursor)))

    assert [len(page["bets"]) for page in pages] == [2, 2, 2, 1]
    first, *rest = [bet["bet_id"] for page in pages for bet in page["bets"]]
    assert (first, sorted(rest)) == (newest["bet_id"], sorted(column(together, "bet_id")))


def test_the_list_can_be_narrowed_to_each_state(customer, client):
    states = ("open", "partially_cashed_out", "cashed_out", "settled")
    market_id = client.open_market()
    bets = {state: customer.place(market_id) for state in states}
    client.cash_out(bets["partially_cashed_out"], cashout_stake="1.00")
    client.cash_out(bets["cashed_out"])
    client.ask(messages.settlement(bets["settled"], "lost"))

    for state, bet in bets.items():
        for typed in (state, state.upper()):
            [listed] = answered(customer.get("/v1/bets", state=typed))["bets"]
            expect(listed, bet_id=bet["bet_id"], state=state)


@pytest.mark.parametrize(
    ("field", "value"),
    [("state", "won"), ("limit", "0"), ("limit", "201"), ("limit", "all"), ("cursor", "\0")],
)
def test_a_wrong_parameter_is_named(customer, field, value):
    refused(customer.get("/v1/bets", **{field: value}), 400, "invalid_message", field=field)


@pytest.mark.parametrize(
    "text", ["2026/12/cashouts/7", "<img src=x>'\"&", "Zoë's 足球 ⚽", "50%2F50 ?#+", "\\;--"]
)
def test_any_id_works_on_every_route_and_comes_back_unchanged(sign_in, text, payments):
    customer = sign_in(messages.new_id(text))
    bet = customer.place(bet_id=messages.new_id(text))

    snapshot = customer.get(path(bet))
    answered(snapshot, bet_id=bet["bet_id"])
    assert snapshot.headers["content-type"] == "application/json"
    answered(customer.take(customer.offer(bet), text.encode()), bet_id=bet["bet_id"])
    answered(customer.operation(bet, text), status="committed", idempotency_key=text)
    assert column(answered(customer.get("/v1/bets"))["bets"], "bet_id") == [bet["bet_id"]]
    assert payments(bet) == [1900]


@pytest.mark.parametrize("bet_id", ["a\x00b", "a\nb", "b" * 256])
def test_an_id_that_no_bet_can_have_is_a_client_error(customer, bet_id):
    bet = {"bet_id": bet_id, "offer_token": "t"}
    for response in (
        customer.get(path(bet)),
        customer.quote(bet),
        customer.take(bet),
        customer.operation(bet),
        customer.operation(customer.place(), bet_id),
    ):
        assert response.status_code in (400, 404), response.text
