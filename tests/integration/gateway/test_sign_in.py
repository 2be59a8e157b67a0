"""Tokens as identity providers make them: skewed clocks, two issuers, rotation and outages."""

import json
import re
import time

import pytest

from tests.support.customer import (
    Customer,
    answered,
    bearer,
    close_code,
    frames_until,
    path,
    refused,
    socket_to,
)
from tests.support.identity import IdentityProvider
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def customers():
    with IdentityProvider("https://customers.example") as provider:
        yield provider


@pytest.fixture(scope="module")
def staff():
    with IdentityProvider("https://staff.example") as provider:
        yield provider


@pytest.fixture(scope="module")
def two_providers(customers, staff):
    return customers.settings() | staff.settings("staff_")


@pytest.fixture(scope="module")
def split_gateway(engine, two_providers):
    """It takes the customers' tokens from one provider, and the staff's from another."""
    [gateway] = engine.start("gateway", jwt_leeway_seconds=0, **two_providers)
    yield gateway
    gateway.stop()


@pytest.fixture
def holder(http, client, split_gateway):
    return lambda token, account_id=None, gateway=split_gateway: Customer(
        http, gateway, client, account_id, token
    )


def wait_accepted(caller, route="/v1/bets"):
    eventually(lambda: caller.get(route).status_code == 200, "the token's key", every=0.1)


def fetch_failures(gateway):
    sample = r'^cashout_jwks_fetch_failures_total\{provider="(\w+)"\} (.+)$'
    return {name: float(n) for name, n in re.findall(sample, gateway.get("/metrics")[1], re.M)}


def readiness(gateway):
    status, body = gateway.get("/readyz")
    return status, json.loads(body)["warnings"]


@pytest.mark.parametrize("strict", [False, True], ids=["shared key", "JWKS"])
@pytest.mark.parametrize(("claim", "seconds"), [("nbf", 5), ("iat", 600), ("exp", -5)])
def test_a_token_from_a_skewed_clock_is_accepted(sign_in, strict, claim, seconds):
    customer = sign_in(strict=strict, **{claim: int(time.time()) + seconds})
    answered(customer.get("/v1/bets"), bets=[])
    with customer.stream() as socket:
        frames_until(socket, type="bet.registered", bet_id=customer.place()["bet_id"])


@pytest.mark.parametrize(
    ("claim", "seconds", "detail"),
    [("nbf", 90, "The token is not valid yet"), ("exp", -31, "The token has expired")],
)
def test_past_the_leeway_the_refusal_says_why(sign_in, claim, seconds, detail):
    customer = sign_in(**{claim: int(time.time()) + seconds})
    refused(customer.get("/v1/bets"), 401, "unauthorized", detail=detail)


@pytest.mark.parametrize(("claim", "seconds"), [("nbf", 25), ("exp", -1)])
def test_the_leeway_can_be_set(holder, customers, claim, seconds):
    token = customers.token(**{claim: int(time.time()) + seconds})
    refused(holder(token).get("/v1/bets"), 401, "unauthorized")


@pytest.mark.parametrize(
    "claims",
    [
        {"scope": ["openid", "support"]},
        {"scp": "openid support"},
        {"scp": ["openid", "support"]},
        {"scope": "openid", "scp": ["support"]},
    ],
    ids=str,
)
def test_a_scope_is_read_from_either_claim_as_text_or_a_list(sign_in, claims):
    caller = sign_in(**claims)
    answered(caller.get("/v1/ledger"))
    refused(caller.call("PUT", "/v1/controls/bet/x", json={"enabled": True}), 403, "forbidden")
    answered(caller.get("/v1/bets"))  # With a shared key, a member of staff is a customer too.


def test_only_the_staffs_provider_grants_scopes(holder, customers, staff):
    claims = {"sub": "night-desk", "scope": "operator", "scp": ["support"]}
    member, customer = holder(staff.token(**claims)), holder(customers.token(**claims))
    control = ("PUT", "/v1/controls/bet/x")

    answered(member.get("/v1/ledger"))
    assert member.call(*control, json={"enabled": True}).json()["actor"] == "night-desk"
    refused(holder(staff.token()).get("/v1/ledger"), 403, "forbidden")
    refused(customer.get("/v1/ledger"), 403, "forbidden")
    refused(customer.call(*control, json={"enabled": True}), 403, "forbidden")
    answered(customer.get("/v1/bets"))


def test_a_token_is_checked_with_its_own_issuers_keys_alone(holder, customers, staff):
    for token in (
        customers.token(iss=staff.issuer, scope="support"),
        staff.token(iss=customers.issuer),
        staff.token(iss=None),
        staff.token(aud="another", scope="support"),
        staff.token("", "none", scope="support"),
    ):
        for route in ("/v1/ledger", "/v1/bets"):
            refused(holder(token).get(route), 401, "unauthorized")


def test_a_staff_subject_is_not_the_customer_of_the_same_name(
    holder, customers, staff, split_gateway, payments
):
    owner = holder(customers.token(sub="1001"), "1001")
    namesake = holder(staff.token(sub="1001", scope="operator support"))
    bet = owner.place()
    offer = owner.offer(bet)
    order = path(bet, "orders", "o1")
    for response in (
        namesake.get("/v1/bets"),
        namesake.get(path(bet)),
        namesake.quote(bet),
        namesake.take(offer),
        namesake.operation(bet),
        namesake.call("PUT", order, json={"steps": [{"cashout_stake": 4, "at_least": 7}]}),
        namesake.call("DELETE", order),
    ):
        refused(response, 403, "forbidden", detail="A staff token opens no account")
    with socket_to(split_gateway, additional_headers=bearer(namesake.token)) as socket:
        assert close_code(socket) == 4401
    assert payments(bet) == []


def test_keys_rotate_with_and_without_a_key_id(holder, customers):
    first = customers.token()
    answered(holder(customers.token(kid=None)).get("/v1/bets"))

    customers.rotate(None, keep_old=True)
    wait_accepted(holder(customers.token()))
    answered(holder(first).get("/v1/bets"))

    second = customers.token()
    customers.rotate(None)
    wait_accepted(holder(customers.token(kid="not in the JWKS")))
    answered(holder(customers.token()).get("/v1/bets"))
    for withdrawn in (first, second):
        refused(holder(withdrawn).get("/v1/bets"), 401, "unauthorized")


def test_the_keys_held_outlast_an_outage_that_is_logged_counted_and_shown(
    holder, customers, split_gateway
):
    assert fetch_failures(split_gateway) == {"customers": 0, "staff": 0}
    cause, earlier = "no keys at CASHOUT_JWKS_URL: HTTP 503", holder(customers.token())
    with customers.answering(503):
        customers.rotate("next", keep_old=True)
        refused(holder(customers.token()).get("/v1/bets"), 401, "unauthorized")
        eventually(lambda: fetch_failures(split_gateway)["customers"], "a failed fetch")

        assert fetch_failures(split_gateway)["staff"] == 0
        assert readiness(split_gateway) == (200, {"signing keys": cause})
        assert cause in split_gateway.output()
        answered(earlier.get("/v1/bets"))

    eventually(lambda: readiness(split_gateway) == (200, {}), "the next fetch")
    answered(holder(customers.token()).get("/v1/bets"))


def test_a_new_replica_is_ready_once_customers_can_sign_in(
    engine, holder, customers, staff, two_providers
):
    gateway = engine.add("gateway", **two_providers)
    customer = holder(customers.token(), gateway=gateway)
    member = holder(staff.token(scope="support"), gateway=gateway)
    with staff.answering(404):
        with customers.answering(500):
            gateway.launch()
            eventually(lambda: "HTTP 500" in gateway.output(), "a failed fetch", timeout=90)
            assert gateway.problems()["signing keys"] == "no keys at CASHOUT_JWKS_URL: HTTP 500"
            assert readiness(gateway)[0] == 503
            refused(customer.get("/v1/bets"), 503, "dependency_failed")

        gateway.wait_ready()
        cause = "no keys at CASHOUT_STAFF_JWKS_URL: HTTP 404"
        assert readiness(gateway) == (200, {"staff signing keys": cause})
        assert fetch_failures(gateway)["staff"] >= 1
        answered(customer.get("/v1/bets"))
        refused(member.get("/v1/ledger"), 503, "dependency_failed")

    wait_accepted(member, "/v1/ledger")
    gateway.stop()
