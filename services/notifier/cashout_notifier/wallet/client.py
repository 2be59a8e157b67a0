"""The HTTP client for the sportsbook's wallet. Any unclear response has the status `UNKNOWN`."""

import asyncio
from enum import StrEnum
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

import aiohttp
from yarl import URL

from cashout_connection.proxy import connection_fault, http_session, proxy_for
from cashout_connection.tls import client_context
from cashout_contracts.transfers import TransferRequest
from cashout_notifier.common.settings import WalletSettings
from cashout_notifier.wallet.transfers import Transfer, message_fields
from cashout_runtime.trace_context import http_headers


class TransferStatus(StrEnum):
    APPLIED = "applied"
    PENDING = "pending"
    REFUSED = "refused"
    NOT_FOUND = "never seen"
    UNKNOWN = "unknown"


class WalletResponse(NamedTuple):
    status: TransferStatus
    error: str | None = None


_BODY_STATUSES = (TransferStatus.APPLIED, TransferStatus.PENDING, TransferStatus.REFUSED)
_EXPECTED_STATUS = {"confirmed": TransferStatus.APPLIED, "refused": TransferStatus.REFUSED}


def describe_difference(state: str, status: TransferStatus) -> str | None:
    """Describe how the wallet's status differs from a finished transfer's state, if it does."""
    if status is _EXPECTED_STATUS[state]:
        return None
    return f"we have it as {state}; the wallet says {status}"


class WalletClient:
    def __init__(self, settings: WalletSettings) -> None:
        self._base = URL(str(settings.wallet_url))
        self._timeout_seconds = settings.wallet_timeout_seconds
        token = settings.wallet_token
        self._headers = {"authorization": f"Bearer {token.get_secret_value()}"} if token else {}
        self._tls = client_context(settings.tls_strict)
        self._session: aiohttp.ClientSession | None = None

    async def send(self, transfer: Transfer, traceparent: str) -> WalletResponse:
        request = TransferRequest.model_validate(message_fields(transfer._asdict()))
        body = aiohttp.BytesPayload(request.to_json(), content_type="application/json")
        return await self._call("PUT", transfer.event_id, body, traceparent)

    async def look_up(self, event_id: str, traceparent: str | None = None) -> WalletResponse:
        return await self._call("GET", event_id, None, traceparent)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _call(
        self, method: str, event_id: str, body: aiohttp.Payload | None, traceparent: str | None
    ) -> WalletResponse:
        self._session = self._session or http_session(headers=self._headers)
        url = self._base.joinpath("transfers", quote(event_id, safe=""), encoded=True)
        try:
            async with (
                asyncio.timeout(self._timeout_seconds),
                self._session.request(
                    method,
                    url.with_query(self._base.query),
                    data=body,
                    headers=http_headers(traceparent) if traceparent else None,
                    ssl=self._tls,
                    allow_redirects=False,
                ) as response,
            ):
                if self._may_be_from_proxy(response):
                    return WalletResponse(TransferStatus.UNKNOWN, "HTTP 403, maybe from the proxy")
                return await _parse_response(method, response)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return WalletResponse(
                TransferStatus.UNKNOWN, connection_fault(error) or type(error).__name__
            )

    def _may_be_from_proxy(self, response: aiohttp.ClientResponse) -> bool:
        """Without TLS, a proxy that forbids a call looks the same as a wallet that refuses it."""
        is_plain_403 = response.status == HTTPStatus.FORBIDDEN and self._base.scheme == "http"
        return is_plain_403 and proxy_for(self._base) is not None


async def _parse_response(method: str, response: aiohttp.ClientResponse) -> WalletResponse:
    if response.status == 404 and method == "GET":
        return WalletResponse(TransferStatus.NOT_FOUND)
    try:
        status = TransferStatus(str((await response.json(content_type=None))["status"]).lower())
    except (ValueError, KeyError, TypeError):
        status = TransferStatus.UNKNOWN
    # A refusal may come with a 4xx code. Any other status is trusted only with a 2xx code.
    trusted = response.status // 100 in ((2, 4) if status is TransferStatus.REFUSED else (2,))
    if status in _BODY_STATUSES and trusted:
        return WalletResponse(status)
    return WalletResponse(TransferStatus.UNKNOWN, f"HTTP {response.status} with no clear status")
