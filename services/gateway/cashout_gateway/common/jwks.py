"""Fetches an identity provider's public keys, and keeps them current."""

import time
from typing import Any, NamedTuple

import aiohttp
import jwt
from prometheus_client import Counter

from cashout_connection.proxy import connection_fault, http_session
from cashout_connection.tls import client_context
from cashout_contracts.errors import CashoutError
from cashout_gateway.common.settings import Provider
from cashout_runtime.logs import log

_REFRESH_SECONDS = 300
_TIMEOUT_SECONDS = 5
_ASYMMETRIC = ("RS", "PS", "ES", "Ed")
# What a key with no `alg` may verify. An EC key is left to PyJWT, as its curve allows only one.
_ALGORITHMS = {"RSA": ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"], "OKP": ["EdDSA"]}

_FAILURES = Counter("cashout_jwks_fetch_failures", "Fetches of a JWKS that failed", ["provider"])


class JwksError(CashoutError):
    """No keys could be fetched. The message leaves out the URL, which may contain a secret."""

    def __init__(self, provider: Provider, cause: str) -> None:
        super().__init__(f"no keys at {provider.setting('JWKS_URL')}: {cause}")


class SigningKey(NamedTuple):
    key_id: str | None
    key: Any
    algorithms: list[str]


async def fetch_keys(provider: Provider) -> list[SigningKey]:
    """Fetch the provider's public signing keys. Raise `JwksError` if there are none."""
    tls = client_context(provider.tls_strict)
    try:
        async with (
            http_session(timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS)) as session,
            session.get(str(provider.jwks_url), ssl=tls, raise_for_status=True) as response,
        ):
            document = await response.json(content_type=None)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise JwksError(provider, connection_fault(error) or _cause_of(error)) from None
    match document:
        case {"keys": list(listed)}:
            if keys := [key for each in listed if (key := _signing_key(each))]:
                return keys
            raise JwksError(provider, "the JWKS has no public key for signatures")
        case {"jwks_uri": _}:
            raise JwksError(provider, "it is a discovery document; use the jwks_uri in it")
    raise JwksError(provider, 'the answer has no list of "keys"')


def _cause_of(error: Exception) -> str:
    match error:
        case TimeoutError():
            return f"no answer in {_TIMEOUT_SECONDS} seconds"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientConnectorDNSError():
            return "its host name does not resolve"
        case aiohttp.ClientConnectorError():
            return f"cannot connect: {type(error.os_error).__name__}"
        case aiohttp.ClientResponseError(status=status) if status >= 400:
            return f"HTTP {status}"
        case aiohttp.ClientError():
            return type(error).__name__
    return "the answer is not JSON"


def _signing_key(listed: Any) -> SigningKey | None:
    """Read one key of a JWKS. Return None unless it is a public key for signatures."""
    try:
        implied = None if listed.get("alg") else _ALGORITHMS.get(listed["kty"])
        jwk = jwt.PyJWK(listed, implied[0] if implied else None)
    except (jwt.PyJWTError, NotImplementedError, AttributeError, KeyError, TypeError, ValueError):
        return None
    if not jwk.algorithm_name.startswith(_ASYMMETRIC) or jwk.public_key_use == "enc":
        return None
    return SigningKey(jwk.key_id, jwk.key, implied or [jwk.algorithm_name])


class KeySet:
    """The keys last fetched from a provider. They stay in use for as long as fetches fail."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.keys: list[SigningKey] = []
        self._problem: str | None = None
        self._refresh_at = 0.0
        self._failures = _FAILURES.labels(provider.name)

    def problem(self) -> str | None:
        """Return why the last fetch failed, or None if it worked."""
        return self._problem

    def refresh_soon(self) -> None:
        self._refresh_at = 0

    async def refresh(self) -> None:
        """Fetch the keys if they are due. A loop calls this, so no request waits.

        A failed fetch fails readiness only if there are no keys for customers at all. An outage of
        the provider affects every replica at once, and they can go on with the keys they have.
        """
        if not self._problem and time.monotonic() < self._refresh_at:
            return
        self._refresh_at = time.monotonic() + _REFRESH_SECONDS
        try:
            self.keys, self._problem = await fetch_keys(self.provider), None
        except JwksError as error:
            self._problem = str(error)
            self._failures.inc()
            log.warning("JWKS fetch failed", error=self._problem, keys_held=len(self.keys))
            if self.provider.signs_in_customers and not self.keys:
                raise
