"""Where the tokens for SASL/OAUTHBEARER come from: a token endpoint, or a file."""

import asyncio
import base64
import logging
import math
import ssl
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote_plus

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaError
from pydantic import BaseModel, Field, ValidationError

from cashout_connection.backoff import backoff_seconds

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_MIN_WAIT_SECONDS = 1
_MAX_BACKOFF_SECONDS = 10


class NoTokenError(KafkaError):  # type: ignore[misc]
    """Its one argument says why. aiokafka treats it as it does any failure to connect."""


class _Grant(BaseModel):
    access_token: str = Field(min_length=1)
    expires_in: float = Field(default=60, gt=0)


class _Refusal(BaseModel):
    error: str = Field(pattern=r"^[a-z_]{1,40}$")
    """A code such as `invalid_client`. Free text could quote the secret."""


class TokenSource(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, extensions: Mapping[str, str]) -> None:
        self._extensions = extensions

    def extensions(self) -> Mapping[str, str]:
        return self._extensions


class TokenFile(TokenSource):
    """Reads the file at each sign-in, because its owner replaces the token before it expires."""

    def __init__(self, path: Path, extensions: Mapping[str, str]) -> None:
        super().__init__(extensions)
        self._path = path

    async def token(self) -> str:
        try:
            text = await asyncio.to_thread(self._path.read_text, "utf-8-sig", "replace")
        except OSError as error:
            raise NoTokenError(f"CASHOUT_KAFKA_SASL_TOKEN_FILE: {error.strerror}") from None
        if len(words := text.split()) != 1:
            raise NoTokenError("CASHOUT_KAFKA_SASL_TOKEN_FILE must hold a token and nothing else")
        return words[0]


class TokenEndpoint(TokenSource):
    """Gets tokens with OAuth's client credentials grant (RFC 6749, section 4.4).

    From its first use on, it fetches the next token in the background when half of the last one's
    life is over. So a short outage of the endpoint holds nothing up.
    """

    def __init__(
        self,
        url: str,
        client_id: str,
        client_secret: str,
        scope: str | None,
        tls: ssl.SSLContext,
        extensions: Mapping[str, str],
    ) -> None:
        super().__init__(extensions)
        self._url = url
        credentials = f"{quote_plus(client_id)}:{quote_plus(client_secret)}".encode()
        self._headers = {"authorization": f"Basic {base64.b64encode(credentials).decode()}"}
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._tls = tls
        self._token = ""
        self._expires_at = -math.inf
        self._failure: str | None = None
        self._refresher: asyncio.Task[None] | None = None
        self._has_tried = asyncio.Event()

    async def token(self) -> str:
        if self._refresher is None or self._refresher.done():  # It ends with its event loop.
            self._has_tried = asyncio.Event()
            self._refresher = asyncio.create_task(self._keep_fresh())
        # Wait only for the first fetch. A caller that timed out on a retry would not see the cause.
        await self._has_tried.wait()
        if time.monotonic() >= self._expires_at:
            raise NoTokenError(self._failure or "the token has expired")
        return self._token

    async def _keep_fresh(self) -> None:
        failures = 0
        while True:
            asked_at = time.monotonic()
            try:
                grant = await self._fetch()
            except NoTokenError as error:
                failures += 1
                self._failure = f"no token from CASHOUT_KAFKA_SASL_TOKEN_URL: {error.args[0]}"
                if asked_at < self._expires_at:
                    log.warning("Kafka token not refreshed: %s", self._failure)
                wait_seconds = backoff_seconds(failures, _MIN_WAIT_SECONDS, _MAX_BACKOFF_SECONDS)
            else:
                failures, self._failure = 0, None
                self._token, self._expires_at = grant.access_token, asked_at + grant.expires_in
                wait_seconds = max(grant.expires_in / 2, _MIN_WAIT_SECONDS)
            self._has_tried.set()
            await asyncio.sleep(wait_seconds)

    async def _fetch(self) -> _Grant:
        import aiohttp  # It is slow to load, and most programs never get here.

        from cashout_connection.proxy import connection_fault, http_session

        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                http_session(headers=self._headers) as session,
                session.post(
                    self._url, data=self._form, ssl=self._tls, allow_redirects=False
                ) as response,
            ):
                return _read_grant(response.status, await response.read())
        except TimeoutError:
            raise NoTokenError(f"no answer in {_TIMEOUT_SECONDS} s") from None
        except (aiohttp.ClientError, ValueError) as error:
            why = connection_fault(error) or f"it cannot be reached ({type(error).__name__})"
            raise NoTokenError(why) from None


def _read_grant(status: int, body: bytes) -> _Grant:
    try:
        if status == 200:
            return _Grant.model_validate_json(body)
        detail = _Refusal.model_validate_json(body).error
    except ValidationError:
        detail = "no usable token"
    raise NoTokenError(f"it answered HTTP {status} with {detail}")
