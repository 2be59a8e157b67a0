"""`Idempotency-Key: "k1"` is the key `k1`, also where it was stored with its quotes."""

import pytest

from tests.support import messages
from tests.support.checks import column
from tests.support.customer import answered, refused
from tests.support.in_play import PendingCashout

FROM_GATEWAY = {"ce_source": "/cashout/gateway"}


@pytest.mark.parametrize(
    ("header", "bare"),
    [
        ('"k1"', "k1"),
        (r'"a \"b\" \\"', 'a "b" \\'),
        pytest.param(f'"{"k" * 255}"', "k" * 255, id="longest"),
        ('"k1', '"k1'),
        ('"a"b"', '"a"b"'),
    ],
)
def test_a_quoted_key_is_the_key_without_its_quotes(customer, payments, header, bare):
    bet = customer.place()
    offer = customer.offer(bet, cashout_stake="4.00")

    paid = answered(customer.take(offer, header), idempotency_key=bare, replayed=False)["cashout"]

    for spelling in (bare, header):
        answered(customer.take(offer, spelling), replayed=True, cashout=paid)
        refused(customer.take(customer.offer(bet), spelling), 422, "idempotency_key_reused")
    answered(customer.operation(bet, bare), cashout=paid)
    assert payments(bet) == [760]


def test_a_key_stored_with_quotes_replays_under_either_spelling(customer, client, payments):
    bet = customer.place()
    offer = customer.offer(bet, cashout_stake="4.00")
    paid = client.ask(messages.cashout(offer, idempotency_key='"k1"'))["cashout"]

    for spelling in ('"k1"', "k1"):
        answered(customer.take(offer, spelling), replayed=True, cashout=paid)
        answered(customer.operation(bet, spelling), idempotency_key='"k1"', cashout=paid)
        refused(customer.take(customer.offer(bet), spelling), 422, "idempotency_key_reused")
    assert payments(bet) == [760]


@pytest.mark.parametrize("keys", [('"k1"', "k1"), ("k1", '"k1"')], ids=str)
def test_copies_from_an_old_and_a_new_gateway_are_one_cashout(customer, client, payments, keys):
    bet = customer.place()
    offer = customer.offer(bet, cashout_stake="4.00")
    copies = [messages.cashout(offer, idempotency_key=key) for key in keys]

    answers = list(map(client.answer, client.send_all(copies, headers=FROM_GATEWAY)))

    assert column(answers, "status") == ["committed", "committed"]
    assert column(answers, "replayed") == [False, True]
    assert payments(bet) == [760]


def test_a_cashout_in_its_delay_under_a_quoted_key_is_awaited(sign_in, client, payments):
    pending = PendingCashout(client, idempotency_key='"k1"')
    customer = sign_in(pending.bet["account_id"])
    answered(customer.take(pending.offer, "k1"), 202, replayed=True, due_at=pending.due_at)
    answered(customer.operation(pending.bet, "k1"), status="pending")
    paid = pending.finish()["cashout"]
    answered(customer.operation(pending.bet, "k1"), cashout=paid)
    assert payments(pending.bet) == [1900]


def test_on_kafka_quotes_are_part_of_the_key_and_each_keeps_its_answer(customer, client, payments):
    bet, offers = customer.place(), {}
    for key, stake in (("k1", "1.00"), ('"k1"', "2.00")):
        offers[key] = customer.offer(bet, cashout_stake=stake)
        client.ask(messages.cashout(offers[key], idempotency_key=key))

    assert sorted(payments(bet)) == [190, 380]
    for key in offers:
        answered(customer.operation(bet, key), idempotency_key=key)
    answered(customer.take(offers["k1"], '"k1"'), idempotency_key="k1", replayed=True)
    refused(customer.take(offers['"k1"'], '"k1"'), 422, "idempotency_key_reused")
    assert sorted(payments(bet)) == [190, 380]
