"""Two parts of SASL that aiokafka lacks.

First, a client must authenticate again before its session expires (KIP-368). Second, a broker
rejects a token by sending a challenge (RFC 7628), which aiokafka mistakes for success.
"""

import asyncio
import math
import time
from typing import Any

from aiokafka import conn
from aiokafka.errors import KafkaConnectionError, KafkaError, SaslAuthenticationFailed
from aiokafka.protocol.admin import SaslAuthenticateRequest, SaslHandShakeRequest

_RENEW_AT_SHARE = 0.8
_MIN_SESSION_SECONDS = 1  # The broker refuses to renew a session sooner.


class RenewingConnection(conn.AIOKafkaConnection):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._renew_at = math.inf
        self._renewing = asyncio.Lock()

    def send(self, request: Any, expect_response: bool = True) -> Any:
        if isinstance(request, SaslAuthenticateRequest):
            return self._authenticate(request)
        due = self._renewing.locked() or time.monotonic() > self._renew_at
        if due and not isinstance(request, SaslHandShakeRequest):
            return self._send_in_new_session(request, expect_response)
        return super().send(request, expect_response)

    def authenticator_oauth(self) -> Any:
        return _OAuthAuthenticator(sasl_oauth_token_provider=self._sasl_oauth_token_provider)

    async def _authenticate(self, request: SaslAuthenticateRequest) -> Any:
        sent_at = time.monotonic()
        response = await super().send(request)
        lifetime_seconds = getattr(response, "session_lifetime_ms", 0) / 1000 or math.inf
        self._renew_at = max(
            sent_at + _RENEW_AT_SHARE * lifetime_seconds, time.monotonic() + _MIN_SESSION_SECONDS
        )
        return response

    async def _send_in_new_session(self, request: Any, expect_response: bool) -> Any:
        async with self._renewing:
            if time.monotonic() > self._renew_at:
                await self._renew()
            response = super().send(request, expect_response)
        return await response

    async def _renew(self) -> None:
        try:
            await self._do_sasl_handshake()
        except BaseException as error:
            # The broker takes no other request on a connection that is half signed in.
            self.close(reason=conn.CloseReason.AUTH_FAILURE)
            if isinstance(error, KafkaError):
                raise KafkaConnectionError("could not sign in again") from error
            raise


class _OAuthAuthenticator(conn.OAuthAuthenticator):  # type: ignore[misc]
    async def step(self, payload: bytes | None) -> Any:
        if payload:
            raise SaslAuthenticationFailed("the broker refused the token")
        return await super().step(payload)
