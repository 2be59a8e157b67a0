"""The providers' settings, and the cause that a failed fetch of their keys names."""

import json
import socket
import time

import pytest

from cashout_connection.settings import SettingsError
from cashout_gateway.common import jwks
from cashout_gateway.common.auth import TokenVerifier
from cashout_gateway.common.jwks import JwksError, fetch_keys
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.common.settings import SignInSettings
from tests.support.engine import as_environment
from tests.support.identity import IdentityProvider, signed

KEY, STAFF_KEY = "hunter2 " * 4 + "customers", "hunter2 " * 4 + "staff"
STAFF = {"staff_jwt_key": STAFF_KEY, "staff_jwt_issuer": "staff"}
ONE_ISSUER = STAFF | {
    "jwt_issuer": "staff",
    "jwt_audience": "bets",
    "staff_jwt_audience": "console",
}


@pytest.fixture
def load(monkeypatch):
    def loaded(**settings):
        for name, value in as_environment({"jwt_key": KEY, **settings}).items():
            monkeypatch.setenv(name, value)
        return SignInSettings.load()

    return loaded


@pytest.fixture(scope="module")
def server():
    with IdentityProvider() as started:
        yield started


def provider_at(url):
    return SignInSettings(jwks_url=f"{url}?key=hunter2", jwt_audience="cashout").providers()[0]


async def cause_at(url):
    with pytest.raises(JwksError) as failed:
        await fetch_keys(provider_at(url))
    assert "hunter2" not in str(failed.value)
    setting, cause = str(failed.value).split(": ", 1)
    assert setting == "no keys at CASHOUT_JWKS_URL"
    return cause


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"staff_jwt_issuer": "staff"}, "one of CASHOUT_STAFF_JWT_KEY and CASHOUT_STAFF_JWKS_URL"),
        ({"staff_jwks_url": "http://127.0.0.1/"}, "needs CASHOUT_STAFF_JWT_AUDIENCE"),
        ({"staff_jwt_key": STAFF_KEY}, "CASHOUT_STAFF_JWT_ISSUER: must be set"),
        (STAFF | {"jwt_issuer": "staff"}, "CASHOUT_JWT_AUDIENCE must both be set, and differ"),
        (ONE_ISSUER | {"staff_jwt_audience": "bets"}, "must both be set, and differ"),
        (STAFF | {"staff_jwt_key": KEY}, "differ from CASHOUT_JWT_KEY"),
        (STAFF | {"staff_jwt_key": "hunter2"}, "CASHOUT_STAFF_JWT_KEY: needs at least 32"),
        (STAFF | {"jwt_key": ""}, "one of CASHOUT_JWT_KEY and CASHOUT_JWKS_URL"),
        ({"jwt_leeway_seconds": -1}, "CASHOUT_JWT_LEEWAY_SECONDS"),
    ],
)
def test_a_wrong_setting_is_named(load, settings, message):
    with pytest.raises(SettingsError, match=message) as wrong:
        load(**settings)
    assert "hunter2" not in str(wrong.value)


def test_staff_may_share_the_customers_issuer_with_another_audience(load):
    verify = TokenVerifier(load(**ONE_ISSUER)).verify

    def scopes(key, audience):
        return verify(signed(key, iss="staff", aud=audience, scope="operator")).scopes

    assert scopes(STAFF_KEY, "console") == {"operator"}
    assert scopes(KEY, "bets") == scopes(KEY, ["console", "bets"]) == set()


def test_customers_need_no_issuer_beside_a_staff_provider(load):
    verify = TokenVerifier(load(**STAFF)).verify
    customer = verify(signed(KEY, sub="a1", scope="operator"))
    assert (customer.account_id, customer.scopes) == ("a1", set())
    assert verify(signed(STAFF_KEY, iss="staff", scope="operator")).scopes == {"operator"}
    for token in (signed(KEY, iss="staff"), signed(STAFF_KEY)):
        with pytest.raises(ProblemError) as refusal:
            verify(token)
        assert refusal.value.problem.status == 401


@pytest.mark.parametrize(("seconds_left", "extra_seconds"), [(600, 0), (-5, 30)])
def test_a_socket_gets_the_leeway_only_if_it_was_opened_in_it(load, seconds_left, extra_seconds):
    expires = int(time.time()) + seconds_left
    caller = TokenVerifier(load()).verify(signed(KEY, exp=expires))
    assert caller.expires_at == expires + extra_seconds


async def test_only_public_keys_for_signatures_are_taken(server):
    [key] = server.published
    others = [key | {"kid": "enc", "use": "enc"}, {"kty": "oct", "k": "c2VjcmV0"}, {"kty": "new"}]
    with server.answering(200, json.dumps({"keys": [*others, key]})):
        assert [each.key_id for each in await fetch_keys(provider_at(server.url))] == ["one"]


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (404, "", "HTTP 404"),
        (200, "<html>", "the answer is not JSON"),
        (200, "", 'the answer has no list of "keys"'),
        (200, "[]", 'the answer has no list of "keys"'),
        (200, '{"jwks_uri": "/keys"}', "it is a discovery document; use the jwks_uri in it"),
        (200, '{"keys": []}', "the JWKS has no public key for signatures"),
        (200, '{"keys": [{"kty": "oct", "k": "YQ"}]}', "the JWKS has no public key for signatures"),
    ],
)
async def test_a_wrong_answer_is_named(server, status, body, cause):
    with server.answering(status, body):
        assert await cause_at(server.url) == cause


async def test_a_closed_port_and_a_silent_one_are_named(monkeypatch):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/"
        assert await cause_at(url) == "cannot connect: ConnectionRefusedError"
        ours.listen()
        monkeypatch.setattr(jwks, "_TIMEOUT_SECONDS", 0.05)
        assert await cause_at(url) == "no answer in 0.05 seconds"
