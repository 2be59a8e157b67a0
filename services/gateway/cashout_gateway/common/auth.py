"""Verifies a bearer JWT with the keys of the identity provider that issued it."""

import hashlib
import time
from contextlib import suppress
from typing import Any, NamedTuple

import jwt

from cashout_contracts.fields import read_id
from cashout_gateway.common.jwks import KeySet
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.common.settings import Provider, SignInSettings

STAFF_SCOPES = ("finance", "operator", "support")

_MAX_REMEMBERED = 5000


class Caller(NamedTuple):
    provider: Provider
    subject: str
    scopes: frozenset[str]
    expires_at: float

    @property
    def id(self) -> tuple[str, str]:
        return self.provider.name, self.subject

    @property
    def is_staff(self) -> bool:
        return not self.scopes.isdisjoint(STAFF_SCOPES)

    @property
    def account_id(self) -> str:
        """Return the account. A staff token has none, since its subject may equal a customer's."""
        if not self.provider.signs_in_customers:
            raise ProblemError(403, "forbidden", detail="A staff token opens no account")
        return self.subject


class TokenVerifier:
    def __init__(self, settings: SignInSettings) -> None:
        providers = settings.providers()
        self._customers, *self._others = providers
        self._leeway_seconds = settings.jwt_leeway_seconds
        self.key_sets = {each.name: KeySet(each) for each in providers if each.jwks_url}
        self._verified: dict[bytes, tuple[Caller, object]] = {}
        """By a token's hash, its caller and the provider's keys at the time."""

    def verify(self, token: str) -> Caller:
        """A token that has passed is not checked again until it expires or the keys are fetched."""
        digest = hashlib.sha256(token.encode()).digest()
        caller, keys = self._verified.get(digest, (None, None))
        if caller and time.time() < caller.expires_at and keys is self._keys_of(caller.provider):
            return caller
        caller = self._check(token)
        if len(self._verified) >= _MAX_REMEMBERED:
            self._verified.clear()
        self._verified[digest] = caller, self._keys_of(caller.provider)
        return caller

    def _keys_of(self, provider: Provider) -> object:
        return provider.key or self.key_sets[provider.name].keys

    def _check(self, token: str) -> Caller:
        try:
            provider = self._provider_of(token)
            claims = self._verified_claims(provider, token)
            scopes = _scopes(claims) if provider.grants_scopes else frozenset()
            return Caller(provider, read_id(claims["sub"]), scopes, self._expires_at(claims))
        except jwt.ExpiredSignatureError:
            detail = "The token has expired"
        except jwt.ImmatureSignatureError:
            detail = "The token is not valid yet"
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError):
            detail = "The token is not valid"
        raise ProblemError(401, "unauthorized", detail=detail)

    def _provider_of(self, token: str) -> Provider:
        """Choose a provider by the token's unverified `iss` and `aud`. Its keys then verify it."""
        if not self._others:
            return self._customers
        [staff], customers = self._others, self._customers
        claims = jwt.decode(token, options={"verify_signature": False})
        audiences = aud if isinstance(aud := claims.get("aud"), list) else [aud]
        for_customers = staff.shares_issuer_with(customers) and customers.audience in audiences
        return staff if claims.get("iss") == staff.issuer and not for_customers else customers

    def _verified_claims(self, provider: Provider, token: str) -> dict[str, Any]:
        if provider.key:
            return self._decode(provider, token, provider.key.get_secret_value(), ["HS256"])
        key_set = self.key_sets[provider.name]
        if not key_set.keys:
            raise ProblemError(503, "dependency_failed", detail="Tokens cannot be checked yet")
        key_id = jwt.get_unverified_header(token).get("kid")
        for key in key_set.keys:
            # `kid` is optional in a token and in a key. If either lacks it, try the key anyway.
            if key_id == key.key_id or None in (key_id, key.key_id):
                with suppress(jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                    return self._decode(provider, token, key.key, key.algorithms)
        key_set.refresh_soon()  # The provider may have rotated its keys.
        raise jwt.InvalidSignatureError

    def _decode(
        self, provider: Provider, token: str, key: Any, algorithms: list[str]
    ) -> dict[str, Any]:
        """Verify the token with one of the key's own algorithms, whatever the token names."""
        return jwt.decode(
            token,
            key,
            algorithms,
            issuer=provider.issuer,
            audience=provider.audience,
            leeway=self._leeway_seconds,
            options={
                "require": ["exp", "sub"],
                "verify_aud": provider.audience is not None,
                "verify_sub": False,  # PyJWT would refuse a subject that is an integer.
                "verify_iat": False,  # It says when the token was made, not when it is valid.
            },
        )

    def _expires_at(self, claims: dict[str, Any]) -> float:
        """Return when a socket must close: at `exp`, or after the leeway if `exp` has passed."""
        expires_at = float(claims["exp"])
        return expires_at if time.time() < expires_at else expires_at + self._leeway_seconds


def _scopes(claims: dict[str, Any]) -> frozenset[str]:
    """Read the scopes. Providers put them in `scope` or `scp`, as a list or as text."""
    scopes: list[str] = []
    for claim in (claims.get("scope"), claims.get("scp")):
        if isinstance(claim, str):
            scopes += claim.split()
        elif isinstance(claim, list):
            scopes += claim
    return frozenset(scopes)
