"""Quotes and cashouts: each answer of the engine has its status."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.customer import answered, path, refused
from tests.support.database import query
from tests.support.engine import frozen
from tests.support.waiting import eventually, until_past


@contextmanager
def missing_database(servers, engine):
    """Takes away this engine's own database, and leaves the server alone."""
    [[name]] = (row.values() for row in engine.query("SELECT current_database()"))
    run = partial(query, servers.database_url)
    disconnect = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1"
    run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    eventually(lambda: not run(disconnect, name))
    run(f"ALTER DATABASE {name} RENAME TO {name}_away")
    try:
        yield
    finally:
        run(f"ALTER DATABASE {name}_away ALLOW_CONNECTIONS true")
        run(f"ALTER DATABASE {name}_away RENAME TO {name}")
        for replica in engine.all_replicas():
            if replica.running:
                replica.wait_ready()


def wait_caught_up(customer, bet):
    """A gateway goes on shedding for a moment after an earlier test's fault."""
    eventually(lambda: customer.quote(bet).status_code != 503, "no backlog", every=0.6)


def test_a_cashout_is_paid_once_and_can_be_asked_for_again(customer, payments):
    bet = customer.place()
    offer = customer.offer(bet)
    refused(customer.operation(bet), 404, "operation_not_found")

    paid = answered(customer.take(offer), status="committed", replayed=False)["cashout"]

    answered(customer.take(offer), status="committed", replayed=True, cashout=paid)
    answered(customer.operation(bet), status="committed", replayed=True, cashout=paid)
    assert (paid["amount"], payments(bet)) == ("19.00", [1900])
    refused(customer.take(offer, "k2"), 409, "already_cashed_out")
    refused(customer.quote(bet), 409, "already_cashed_out")


@pytest.mark.parametrize("one_key", [True, False], ids=["one key", "a key each"])
def test_fifty_simultaneous_posts_make_one_cashout(customer, payments, one_key):
    bet = customer.place()
    offer, together = customer.offer(bet), threading.Barrier(50)

    def tap(number):
        together.wait()
        return customer.take(offer, "k" if one_key else f"k{number}")

    with ThreadPoolExecutor(50) as pool:
        responses = sorted(pool.map(tap, range(50)), key=lambda each: each.status_code)

    paid = [answered(each) for each in responses[: 50 if one_key else 1]]
    assert len({each["cashout"]["cashout_id"] for each in paid}) == 1
    assert column(paid, "replayed").count(False) <= 1
    for response in responses[len(paid) :]:
        refused(response, 409, "already_cashed_out")
    assert payments(bet) == [1900]


def test_a_requests_trace_context_is_on_the_records_that_it_causes(customer, client):
    bet, parent = customer.place(), f"00-{'ab' * 16}-{'cd' * 8}-01"
    headers = {"traceparent": parent, "TraceState": "rojo=00f0, congo=t61", "Idempotency-Key": "k1"}
    offer = answered(customer.post(path(bet, "quotes"), headers))
    answered(customer.post(path(bet, "cashouts"), headers, json=offer))
    for topic, kind in [
        ("quotes", "quote.offered"),
        ("results", "cashout.result"),
        ("events", "cashout.committed"),
    ]:
        record = client.wait_for(topic, type=kind, bet_id=bet["bet_id"])
        expect(record.headers, traceparent=parent.encode(), tracestate=b"rojo=00f0,congo=t61")


def test_no_offer_is_a_409_with_its_cause(customer, client):
    suspended = customer.place(client.open_market(status="suspended"))
    problem = refused(customer.quote(suspended), 409, "offer_unavailable", cause="market_suspended")
    expect(problem["result"], type="quote.unavailable")
    too_much = customer.quote(customer.place(), cashout_stake="10.01")
    refused(too_much, 409, "offer_unavailable", cause="stake_out_of_range")


def test_a_rejection_is_a_409_and_final_for_its_key(customer, client, payments):
    market_id = client.open_market()
    bet = customer.place(market_id)
    offer = customer.offer(bet)
    client.publish(messages.market(market_id, "4.00"))

    problem = refused(customer.take(offer), 409, "price_changed")

    expect(problem["result"], status="rejected", current_amount="9.50")
    answered(customer.operation(bet), status="rejected", reason="price_changed")
    refused(customer.take(offer, "k2", accept="any", min_amount="9.51"), 409, "price_changed")
    answered(customer.take(offer, "k3", accept="ANY"), status="committed")
    assert refused(customer.take(offer), 409, "price_changed")["result"]["replayed"]
    assert payments(bet) == [950]


def test_a_key_used_with_other_terms_is_a_422(customer, payments):
    bet = customer.place()
    answered(customer.take(customer.offer(bet, cashout_stake="4.00")))
    problem = refused(customer.take(customer.offer(bet)), 422, "idempotency_key_reused")
    expect(problem["result"], status="invalid")
    assert payments(bet) == [760]


def test_a_cashout_in_its_delay_is_a_202_and_shows_on_the_bet(customer, client, payments):
    market_id = messages.new_id("market")
    bet = customer.place(market_id)
    client.publish(messages.market(market_id, delay_seconds=0.2))
    offer = customer.offer(bet)

    due_at = answered(customer.take(offer), 202, status="pending")["due_at"]

    answered(customer.operation(bet), status="pending", due_at=due_at)
    expect(answered(customer.get(path(bet)))["pending"], idempotency_key="k1", due_at=due_at)
    refused(customer.take(offer, "k2"), 409, "lock_conflict")
    until_past(due_at)
    client.send(messages.market(market_id, delay_seconds=0.2))
    eventually(lambda: answered(customer.operation(bet))["status"] == "committed")
    assert payments(bet) == [1900]


@pytest.mark.parametrize(
    ("route", "content", "field"),
    [
        ("cashouts", b"{}", "offer_token"),
        ("cashouts", b'{"offer_token": "t", "accept": "lower"}', "accept"),
        ("cashouts", b'{"offer_token": "t", "min_amount": NaN}', None),
        ("cashouts", b'{"offer_token": "\\ud800"}', None),
        ("cashouts", b"offer_token=t", None),
        ("cashouts", b"", None),
        ("quotes", b'{"cashout_stake": "1,50"}', "cashout_stake"),
        ("quotes", b'{"cashout_stake": "1.005"}', "cashout_stake"),
        ("quotes", b'{"cashout_stake": 1.0000000000000000001}', "cashout_stake"),
        ("quotes", b"\xff", None),
        pytest.param("quotes", b"[" * 3000, None, id="deeply nested"),
    ],
)
def test_a_wrong_body_is_a_400_that_names_the_field(customer, route, content, field):
    headers = {"Idempotency-Key": "k1", "Content-Type": "application/json"}
    response = customer.post(path(customer.place(), route), headers, content=content)
    problem = refused(response, 400, "invalid_message")
    assert field in (None, problem.get("field"))


def test_a_stake_is_never_ignored_for_want_of_a_content_type(customer):
    route = path(customer.place(), "quotes")
    for headers in ({}, {"Content-Type": "application/x-www-form-urlencoded"}):
        response = customer.post(route, headers, content=b'{"cashout_stake": 4}')
        answered(response, cashout_stake="4.00")


@pytest.mark.parametrize(
    "sent", [None, "", '""', "k" * 256], ids=["none", "empty", "quotes", "long"]
)
def test_a_cashout_needs_a_key(customer, sent, payments):
    bet, headers = customer.place(), {} if sent is None else {"Idempotency-Key": sent}
    response = customer.post(path(bet, "cashouts"), headers, json=customer.offer(bet))
    assert "idempotency" in refused(response, 400, "invalid_message")["field"].lower()
    assert payments(bet) == []


def test_a_quote_that_is_not_answered_is_a_503(engine, sign_in):
    customer = sign_in(strict=True)
    bet = customer.place()
    with frozen(engine.replica("quote")):
        response = customer.quote(bet)
    refused(response, 503, "dependency_failed")
    assert int(response.headers["retry-after"]) >= 1
    engine.replica("quote").wait_ready()  # Until then there is no offer for the next test.


def test_after_silence_a_repeat_is_answered_from_the_stored_operation(engine, client, sign_in):
    customer = sign_in(strict=True)
    bet = customer.place()
    offer = client.offer(bet)
    paid = client.ask(messages.cashout(offer, idempotency_key="k1"))["cashout"]
    wait_caught_up(customer, bet)

    with frozen(engine.replica("commit")), ThreadPoolExecutor() as pool:
        same = pool.submit(customer.take, offer)
        refused(customer.take(offer, accept="any"), 422, "idempotency_key_reused")
        answered(same.result(), status="committed", replayed=True, cashout=paid)


def test_without_the_store_a_read_is_a_503_and_a_cashout_a_202(engine, servers, customer, payments):
    bet = customer.place()
    offer = customer.offer(bet)

    with missing_database(servers, engine):
        for response in (customer.get("/v1/bets"), customer.operation(bet)):
            refused(response, 503, "dependency_failed")
            assert int(response.headers["retry-after"]) >= 1
        answered(customer.take(offer), 202, status="pending", reason="dependency_failed")

    eventually(lambda: customer.operation(bet).status_code == 200, "recovery", every=0.2)
    answered(customer.take(offer), status="committed", replayed=True)
    assert payments(bet) == [1900]


def test_a_frozen_commit_gives_202_then_503_with_nothing_published(
    engine, client, sign_in, payments
):
    customer = sign_in(strict=True)
    bet = customer.place()
    offer, responses = client.offer(bet), {}
    wait_caught_up(customer, bet)

    def shed():
        key = f"k{len(responses)}"
        responses[key] = customer.take(offer, key)
        return responses[key].status_code != 202 and key

    with frozen(engine.replica("commit")):
        shed_key = eventually(shed, "the gateway to shed load")
        answered(responses["k0"], 202, status="pending", due_at=None, reason=None)
        refused(responses[shed_key], 503, "overloaded")
        assert int(responses[shed_key].headers["retry-after"]) >= 1
        refused(customer.operation(bet, "k0"), 404, "operation_not_found")
        answered(customer.get(path(bet)), state="open")

    # This follows all that was published for the bet, on the same partition.
    eventually(lambda: customer.take(offer, "last").status_code == 409, "recovery", every=0.6)
    answered(sign_in(customer.account_id).operation(bet, "k0"), status="committed")
    refused(sign_in(customer.account_id).operation(bet, shed_key), 404, "operation_not_found")
    assert payments(bet) == [1900]
