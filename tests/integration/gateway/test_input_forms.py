"""Input as senders write it, over HTTP."""

import pytest

from tests.support.checks import expect
from tests.support.customer import answered, path, refused
from tests.support.forms import ENVELOPES, twice
from tests.support.messages import cashout


def test_a_body_in_camel_case_cashes_out_exactly_at_fractional_odds(customer, client):
    bet = customer.place(client.open_market("evens"), odds="100/30")
    expect(answered(customer.get(path(bet)))["legs"][0], odds="4.333333", current_odds="2")
    offer = expect(customer.offer(bet, cashoutStake="6.00"), cashout_stake="6.00", amount="12.35")
    refused(customer.take(offer, "k1", minAmount="12.36"), 409, "price_changed")
    body = {"offerToken": offer["offer_token"], "minAmount": "12.35"}
    answer = answered(customer.post(path(bet, "cashouts"), {"Idempotency-Key": "k2"}, json=body))
    expect(answer["cashout"], amount="12.35")


def test_a_repeat_that_adds_a_minimum_in_camel_case_is_not_paid_again(customer, client, payments):
    bet = customer.place()
    offer = customer.offer(bet, cashout_stake="4.00")
    paid = answered(customer.take(offer))["cashout"]
    refused(customer.take(offer, minAmount="5.00"), 422, "idempotency_key_reused")
    answered(customer.operation(bet), cashout=paid)
    on_kafka = cashout(offer, idempotency_key="k1", minAmount="5.00")
    expect(client.ask(on_kafka), status="invalid", reason="idempotency_key_reused")
    assert payments(bet) == [760]


def test_an_order_is_the_same_with_its_expiry_in_any_form(customer):
    bet = customer.place()
    times = ["2126-12-26T12:00Z", "2126-12-26 12:00:00+00", "2126-12-26T13:00+01:00[Europe/Paris]"]
    for time in [*times, 4953960000, 4953960000000]:
        body = {"steps": [{"cashoutStake": "1.00", "atLeast": "3.00"}], "expiresAt": time}
        answer = answered(customer.call("PUT", path(bet, "orders", "o1"), json=body))
        expect(answer["order"], state="working", expires_at="2126-12-26T12:00:00Z")


@pytest.mark.parametrize(
    "time",
    ["2126-12-26+12:00:00+00", "2126-12-26T13:00+01:00[Europe/Paris]", "4953960000"],
)
def test_a_time_in_a_query_needs_no_encoding(sign_in, time):
    support = sign_in(scope="support")
    answered(support.get(f"/v1/ledger?from={time}&to=2126-12-26T12:00:00Z"), entries=[])
    earlier = support.get(f"/v1/ledger?from={time}&to=2126-12-26T11:59:59Z")
    refused(earlier, 400, "invalid_message", detail="is later than to")


STAKE = {"cashout_stake": "4.00"}


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        *[(wrap(STAKE), "message", name) for name, wrap in ENVELOPES.items()],
        (twice(STAKE, "cashout_stake", "5.00"), "cashout_stake", "is given twice"),
        (b'{"cashout_stake": 4, "cashoutStake": 5}', "cashout_stake", "two spellings"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_an_unclear_body_is_refused_with_its_cause(customer, body, field, cause):
    response = customer.post("/v1/bets/b1/quotes", content=body)
    assert cause in refused(response, 400, "invalid_message", field=field)["detail"]
