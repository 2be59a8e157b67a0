"""The providers' settings, and the cause that a failed fetch of their keys names."""

import json
import socket
import time
from contextlib import suppress

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa

from cashout_connection.settings import SettingsError
from cashout_gateway.common import jwks
from cashout_gateway.common.auth import TokenVerifier
from cashout_gateway.common.jwks import JwksError, fetch_keys
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.common.settings import SignInSettings
from tests.support.engine import as_environment
from tests.support.identity import IdentityProvider, signed
from tests.support.waiting import eventually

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


def test_a_token_that_has_passed_is_refused_once_it_expires(load):
    verify, expires = TokenVerifier(load(jwt_leeway_seconds=0)).verify, int(time.time()) + 2
    token = signed(KEY, exp=expires)
    assert verify(token) is verify(token)
    eventually(lambda: time.time() >= expires, "the token to expire")
    with pytest.raises(ProblemError) as refusal:
        verify(token)
    assert refusal.value.problem.detail == "The token has expired"


async def test_a_token_that_has_passed_is_refused_once_its_key_is_withdrawn(server):
    verifier = TokenVerifier(SignInSettings(jwks_url=server.url, jwt_audience="cashout"))
    [key_set], token = verifier.key_sets.values(), server.token()
    await key_set.refresh()
    assert verifier.verify(token) is verifier.verify(token)
    with server.answering(200, json.dumps({"keys": [public_jwk("RS256", RSA_KEY)]})):
        key_set.refresh_soon()
        await key_set.refresh()
    with pytest.raises(ProblemError) as refusal:
        verifier.verify(token)
    assert refusal.value.problem.status == 401


async def test_only_public_keys_for_signatures_are_taken(server):
    [key] = server.published
    others = [key | {"kid": "enc", "use": "enc"}, {"kty": "oct", "k": "c2VjcmV0"}, {"kty": "new"}]
    others += [key | {"alg": alg} for alg in ("none", "HS256", "RSA-OAEP", "ES256", 1, ["RS256"])]
    others += [key | {"n": 1}, {"kty": ["RSA"]}, "text", None]
    with server.answering(200, json.dumps({"keys": [*others, key]})):
        assert [each.key_id for each in await fetch_keys(provider_at(server.url))] == ["one"]


RSA_KEY = rsa.generate_private_key(65537, 2048)
RSA_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
SIGNERS = [
    *((algorithm, RSA_KEY) for algorithm in RSA_ALGORITHMS),
    ("ES256", ec.generate_private_key(ec.SECP256R1())),
    ("ES256K", ec.generate_private_key(ec.SECP256K1())),
    ("ES384", ec.generate_private_key(ec.SECP384R1())),
    ("ES512", ec.generate_private_key(ec.SECP521R1())),
    ("EdDSA", ed25519.Ed25519PrivateKey.generate()),
    ("EdDSA", ed448.Ed448PrivateKey.generate()),
]


def public_jwk(algorithm, key):
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)


async def accepted(server, published, signers):
    """The algorithms of the signers whose tokens pass, when the JWKS has these keys."""
    verifier = TokenVerifier(SignInSettings(jwks_url=server.url, jwt_audience="cashout"))
    with server.answering(200, json.dumps({"keys": published})):
        for key_set in verifier.key_sets.values():
            await key_set.refresh()
    passed = []
    for algorithm, key in signers:
        with suppress(ProblemError):
            verifier.verify(signed(key, algorithm, aud="cashout"))
            passed.append(algorithm)
    return passed


@pytest.mark.parametrize(("algorithm", "key"), SIGNERS)
async def test_a_key_without_alg_verifies_every_algorithm_of_its_type(server, algorithm, key):
    expected = RSA_ALGORITHMS if key is RSA_KEY else [algorithm]
    assert await accepted(server, [public_jwk(algorithm, key)], SIGNERS) == expected


@pytest.mark.parametrize(("algorithm", "key"), SIGNERS)
async def test_a_key_that_states_its_alg_is_held_to_it(server, algorithm, key):
    published = [public_jwk(algorithm, key) | {"alg": algorithm}]
    assert await accepted(server, published, SIGNERS) == [algorithm]


async def test_keys_of_every_type_share_a_jwks_with_neither_alg_nor_kid(server):
    published = [public_jwk(*signer) for signer in SIGNERS]
    assert await accepted(server, published, SIGNERS) == [algorithm for algorithm, _ in SIGNERS]


async def test_a_key_without_alg_is_no_shared_secret_and_passes_no_unsigned_token(server):
    published = public_jwk("RS256", RSA_KEY)
    signers = [("HS256", published["n"]), ("none", None), ("RS512", RSA_KEY)]
    assert await accepted(server, [published], signers) == ["RS512"]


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
