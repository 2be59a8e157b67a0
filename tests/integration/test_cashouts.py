"""Taking an offer before the off: what is paid, what is refused, and what a repeat gets."""

import re

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import cashout, market, new_id, settlement


def test_a_cashout_is_answered_and_becomes_one_event(client):
    bet = client.place()
    command = cashout(client.offer(bet, cashout_stake="4.00"), correlation_id=new_id("mine"))
    answer = expect(
        client.ask(command),
        type="cashout.result",
        status="committed",
        replayed=False,
        bet_id=bet["bet_id"],
        idempotency_key=command["idempotency_key"],
    )
    expect(answer["cashout"], cashout_stake="4.00", amount="7.60", currency="EUR")
    registered, committed = client.events(bet, 2)
    expect(registered, type="bet.registered", bet_version=1, wallet_delta="0.00")
    expect(
        committed,
        type="cashout.committed",
        account_id=bet["account_id"],
        correlation_id=command["correlation_id"],
        occurred_at=answer["cashout"]["committed_at"],
        wallet_delta="7.60",
        currency="EUR",
        cashout=answer["cashout"],
        bet={
            "state": "partially_cashed_out",
            "stake": "10.00",
            "cashed_stake": "4.00",
            "remaining_stake": "6.00",
            "cashout_paid": "7.60",
            "settlement_paid": "0.00",
        },
    )


@pytest.mark.parametrize(
    ("currency", "stake", "part", "paid", "full_return", "payout"),
    [
        ("JPY", "1000", "400", "760", "4000", "2400"),
        ("EUR", "10.00", "4.00", "7.60", "40.00", "24.00"),
        ("KWD", "1.000", "0.401", "0.761", "4.000", "2.396"),
    ],
)
def test_every_amount_has_its_currencys_decimal_places(
    client, currency, stake, part, paid, full_return, payout
):
    bet = client.place(currency=currency, stake=stake)
    expect(client.cash_out(bet, cashout_stake=part)["cashout"], cashout_stake=part, amount=paid)
    expect(client.ask(settlement(bet, "won", full_return)), payout=payout)
    _, *payments = client.events(bet, 3)
    assert column(payments, "wallet_delta") == [paid, payout]
    expect(payments[-1]["bet"], stake=stake, cashout_paid=paid, settlement_paid=payout)


# The bet is quoted at 19.00 on a probability of 0.5, so 2% lower is 18.62, on 0.49.
@pytest.mark.parametrize(
    ("terms", "probability", "paid", "current"),
    [
        ({}, "0.49", "19.00", None),
        ({}, "0.4899", None, "18.61"),
        ({}, "0.6", "19.00", None),
        ({"accept": "higher"}, "0.49", "19.00", None),
        ({"accept": "higher"}, "0.4899", None, "18.61"),
        ({"accept": "higher"}, "0.6", "22.80", None),
        ({"accept": "any"}, "0.49", "18.62", None),
        ({"accept": "any"}, "0.1", "3.80", None),
        ({"accept": "any"}, "0.6", "22.80", None),
        ({"accept": "any", "min_amount": "3.80"}, "0.1", "3.80", None),
        ({"accept": "any", "min_amount": "3.81"}, "0.1", None, "3.80"),
    ],
)
def test_the_policy_decides_what_a_moved_price_pays(client, terms, probability, paid, current):
    market_id = client.open_market()
    offer = client.offer(client.place(market_id))
    moved = [{"selection_id": "home", "probability": probability}]
    client.publish(market(market_id, selections=moved))
    answer = client.ask(cashout(offer, **terms))
    if paid:
        expect(expect(answer, status="committed")["cashout"], amount=paid)
    else:
        expect(answer, status="rejected", reason="price_changed", current_amount=current)


def test_a_double_tap_is_paid_once_and_each_tap_learns_of_the_payment(client):
    bet = client.place()
    offer = client.offer(bet)
    tap = cashout(offer)
    first, same_key, new_key = map(client.answer, client.send_all([tap, tap, cashout(offer)]))
    paid = expect(first, status="committed", replayed=False)["cashout"]
    expect(same_key, status="committed", replayed=True, cashout=paid)
    expect(new_key, status="rejected", reason="already_cashed_out", cashout=paid)
    client.ask(settlement(bet, "lost"))
    expect(client.ask(tap), status="committed", replayed=True, cashout=paid)
    assert column(client.events(bet, 3), "wallet_delta") == ["0.00", "19.00", "0.00"]


def test_a_partial_offer_cannot_be_taken_twice_under_two_keys(client):
    offer = client.offer(client.place(), cashout_stake="4.00")
    first, second = map(client.answer, client.send_all([cashout(offer), cashout(offer)]))
    expect(first, status="committed")
    expect(second, status="rejected", reason="bet_changed")


def test_a_refusal_is_final_for_its_key_but_not_for_its_offer(client):
    market_id = client.open_market()
    offer = client.offer(client.place(market_id))
    command = cashout(offer)
    refusal = {"status": "rejected", "reason": "offer_unavailable", "cause": "market_suspended"}
    client.publish(market(market_id, status="suspended"))
    expect(client.ask(command), **refusal, replayed=False)
    client.publish(market(market_id))
    expect(client.ask(command), **refusal, replayed=True)
    expect(client.ask(cashout(offer)), status="committed")


@pytest.mark.parametrize("other", [{"offer_token": "x"}, {"accept": "any"}, {"min_amount": "1"}])
def test_a_key_with_other_content_is_invalid_and_the_first_answer_stands(client, other):
    command = cashout(client.offer(client.place()))
    first, reused, repeat = map(client.answer, client.send_all([command, command | other, command]))
    for answer in (reused, client.ask(command | other)):
        expect(answer, status="invalid", reason="idempotency_key_reused", cashout=None)
    expect(repeat, status="committed", replayed=True, cashout=first["cashout"])


def test_the_same_terms_written_another_way_are_a_repeat(client):
    command = cashout(client.offer(client.place()), min_amount="5.00", idempotency_key="7")
    client.ask(command)
    rewritten = command | {"min_amount": 5, "idempotency_key": 7, "accept": "QUOTED", "retry": 1}
    expect(client.ask(rewritten), status="committed", replayed=True)


def test_a_key_belongs_to_one_bet(client):
    for bet in (client.place(), client.place()):
        answer = client.ask(cashout(client.offer(bet), idempotency_key="k1"))
        expect(answer, status="committed", replayed=False)


def test_an_invalid_message_does_not_use_up_its_key(client):
    command = cashout(client.offer(client.place()))
    expect(client.ask(command | {"accept": "?"}), status="invalid", reason="invalid_message")
    expect(client.ask(command | {"account_id": "x"}), status="invalid", reason="bet_not_found")
    expect(client.ask(command), status="committed", replayed=False)


def test_a_token_is_good_only_for_its_own_bet(client):
    bet = client.place()
    twin = client.place(bet["legs"][0]["market_id"], account_id=bet["account_id"])
    answer = client.ask(cashout(client.offer(twin), bet_id=bet["bet_id"]))
    expect(answer, status="rejected", reason="token_invalid")


def test_the_first_reason_that_applies_is_given(client):
    """Each step adds a fault, and all the earlier faults remain."""
    market_id = client.open_market()
    bet = client.place(market_id)
    offer = client.offer(bet, cashout_stake="4.00")

    def reason(**changes):
        return client.ask(cashout(offer, **changes))["reason"]

    client.publish(market(market_id, "9.00"))
    assert reason(idempotency_key="used") == "price_changed"
    client.publish(market(market_id, "9.00", status="suspended"))
    assert reason() == "offer_unavailable"
    client.ask(settlement(bet, "reopened"))
    assert reason() == "bet_changed"
    client.ask(settlement(bet, "lost", revision=2))
    assert reason() == "bet_settled"
    faults = {}
    for fault, expected in [
        ({"offer_token": "x"}, "token_invalid"),
        ({"idempotency_key": "used"}, "idempotency_key_reused"),
        ({"account_id": "someone-else"}, "bet_not_found"),
        ({"accept": "?"}, "invalid_message"),
    ]:
        faults |= fault
        assert reason(**faults) == expected


def test_every_outgoing_record_is_a_cloudevent_keyed_by_its_bet(client):
    trace_id = "4bf92f3577b34da6a3ce929d0e0e4736"
    traced = {"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}
    bet = client.place()
    offer = client.ask(messages.quote_request(bet), headers=traced)
    client.ask(cashout(offer), headers=traced)
    client.events(bet, 2)
    records = [
        record
        for topic in ("quotes", "results", "events")
        for record in client.records(topic, bet_id=bet["bet_id"])
    ]
    for record in records:
        headers = {name: value.decode() for name, value in record.headers.items()}
        expect(headers, ce_specversion="1.0", ce_type=record.body["type"])
        assert headers["ce_source"]
        assert headers["ce_id"] == record.body.get("event_id", headers["ce_id"])
        assert headers["content-type"] == "application/json"
        assert re.fullmatch(r"00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]", headers["traceparent"])
        assert (trace_id in headers["traceparent"]) != record.body["type"].startswith("bet.")
        assert record.key == bet["bet_id"].encode()
    assert len({record.headers["ce_id"] for record in records}) == 5
