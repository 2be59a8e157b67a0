"""Who gets in, what they see, and how much they may send."""

import json
import time

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.customer import (
    answered,
    bearer,
    close_code,
    path,
    refused,
    socket_to,
)
from tests.support.identity import signed
from tests.support.operator import operate

ANOTHER_KEY = "another key, of thirty-two characters"
ROUTES = [
    ("GET", "/v1/bets"),
    ("GET", "/v1/bets/b1"),
    ("POST", "/v1/bets/b1/quotes"),
    ("POST", "/v1/bets/b1/cashouts"),
    ("GET", "/v1/bets/b1/cashouts/k1"),
]
WRONG_BY_KEY = {
    "not a token": lambda key: "a.b.c",
    "another key": lambda key: signed(ANOTHER_KEY),
    "unsigned": lambda key: signed(None, "none"),
    "expired": lambda key: signed(key, exp=int(time.time()) - 600),
    "not yet valid": lambda key: signed(key, nbf=int(time.time()) + 600),
    "never expires": lambda key: signed(key, exp=None),
    "no account": lambda key: signed(key, sub=None),
    "an empty account": lambda key: signed(key, sub=""),
    "an impossible account": lambda key: signed(key, sub="a\x00"),
}
WRONG_BY_JWKS = {
    "another key": lambda issuer: issuer.token(rsa.generate_private_key(65537, 2048)),
    "an unknown key id": lambda issuer: issuer.token(kid="two"),
    "a shared key": lambda issuer: issuer.token(ANOTHER_KEY, "HS256"),
    "unsigned": lambda issuer: issuer.token("", "none"),
    "expired": lambda issuer: issuer.token(exp=int(time.time()) - 600),
    "another issuer": lambda issuer: issuer.token(iss="another"),
    "no issuer": lambda issuer: issuer.token(iss=None),
    "another audience": lambda issuer: issuer.token(aud="another"),
    "no audience": lambda issuer: issuer.token(aud=None),
}


def assert_shut_out(http, gateway, token):
    for method, route in ROUTES:
        response = http.request(method, gateway.url + route, headers=token and bearer(token))
        refused(response, 401, "unauthorized")
        assert response.headers["www-authenticate"].startswith("Bearer")
    with socket_to(gateway) as socket:
        socket.send(json.dumps({"type": "auth", "token": token}))
        assert close_code(socket) == 4401


def test_nothing_opens_without_a_token(http, gateway):
    assert_shut_out(http, gateway, None)


@pytest.mark.parametrize("fault", WRONG_BY_KEY)
def test_a_wrong_token_opens_nothing_under_a_shared_key(http, gateway, key, fault):
    assert_shut_out(http, gateway, WRONG_BY_KEY[fault](key))


@pytest.mark.parametrize("fault", WRONG_BY_JWKS)
def test_a_wrong_token_opens_nothing_under_a_jwks(http, strict_gateway, provider, fault):
    assert_shut_out(http, strict_gateway, WRONG_BY_JWKS[fault](provider))


def test_a_token_from_the_identity_provider_opens_its_account(sign_in):
    customer = sign_in(strict=True, aud=["casino", "cashout"])
    answered(customer.get(path(customer.place())), state="open")


def test_a_token_from_the_command_opens_its_account(engine, customer):
    customer.token = operate(engine.settings, "token", customer.account_id).stdout.strip()
    answered(customer.get(path(customer.place())), state="open")


def test_another_accounts_bet_looks_like_no_bet_on_every_route(sign_in, payments):
    owner, other = sign_in(), sign_in()
    bet = owner.place()
    answered(owner.take(first := owner.offer(bet, cashout_stake="4.00")))
    second = owner.offer(bet)
    posing = {"account_id": owner.account_id}

    def tries(bet_id):
        target = {"bet_id": bet_id}
        responses = [
            other.get(path(target)),
            other.quote(target, **posing),
            other.take(first | target, "k1", **posing),
            other.take(second | target, "k2", **posing),
            other.operation(target, "k1"),
            other.operation(target, "k9"),
        ]
        problems = [refused(response, 404, "bet_not_found") for response in responses]
        for problem in problems:
            problem.get("result", {}).pop("correlation_id", None)
        return json.dumps(problems).replace(bet_id, "the id asked for")

    assert tries(bet["bet_id"]) == tries("no-such-bet")
    refused(other.get("/v1/bets", **posing), 400, "invalid_message", field="account_id")
    answered(other.get("/v1/bets"), bets=[])
    own = other.place()
    refused(other.take(second | {"bet_id": own["bet_id"]}), 409, "token_invalid")
    assert (payments(bet), payments(own)) == ([760], [])


def test_another_accounts_cursor_shows_none_of_its_bets(sign_in):
    owner, other = sign_in(), sign_in()
    owner.place(), owner.place()
    cursor = answered(owner.get("/v1/bets", limit=1))["next_cursor"]
    refused(other.get("/v1/bets", cursor=cursor), 400, "invalid_message", field="cursor")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_a_413(customer, chunked):
    body = json.dumps({"padding": "x" * 100_000}).encode()
    route = path(customer.place(), "quotes")
    content = iter([body]) if chunked else body
    response = customer.post(route, {"Content-Type": "application/json"}, content=content)
    refused(response, 413, "body_too_large")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_that_is_refused_as_too_large_has_no_effect(customer, http, gateway, chunked):
    bet, body = customer.place(), b" " * 20_000
    route = gateway.url + path(bet, "orders", "o1")
    headers = {"Authorization": f"Bearer {customer.token}"}
    order = {"steps": [{"cashout_stake": "5.00", "at_least": "19.00"}]}
    answered(http.put(route, headers=headers, json=order))

    content = iter([body]) if chunked else body
    refused(http.request("DELETE", route, headers=headers, content=content), 413, "body_too_large")

    assert answered(http.put(route, headers=headers, json=order))["order"]["state"] == "working"


def test_an_account_past_its_rate_is_told_when_to_return_and_slows_no_other(sign_in):
    hasty, other = sign_in(strict=True), sign_in(strict=True)
    responses = [hasty.get("/v1/bets") for _ in range(60)]

    # Two a second over ten seconds, and the burst may straddle two windows.
    assert {response.status_code for response in responses[:20]} == {200}
    limited = [response for response in responses if response.status_code != 200]
    assert len(limited) >= 20
    for response in limited:
        refused(response, 429, "rate_limited")
        assert 1 <= int(response.headers["retry-after"]) <= 10
    answered(other.get("/v1/bets"))


def test_only_a_listed_origin_may_call_from_a_browser(http, strict_gateway):
    def allowed(origin):
        headers = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,content-type,idempotency-key",
        }
        response = http.options(f"{strict_gateway.url}/v1/bets/b1/cashouts", headers=headers)
        return response.is_success and response.headers["access-control-allow-origin"] == origin

    assert allowed("https://book.example")
    assert not allowed("https://another.example")


def test_the_log_holds_no_token_and_no_account(customer, gateway):
    offer = customer.offer(customer.place())
    with customer.stream():
        answered(customer.take(offer))
    log = gateway.output()
    assert log
    assert not any(
        each in log for each in (customer.token, customer.account_id, offer["offer_token"])
    )
