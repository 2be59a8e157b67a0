"""The sportsbook's wallet, over HTTP. Whatever is not a clear answer is `unknown`."""

import asyncio
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import quote

import aiohttp
from yarl import URL

from cashout_notifier.settings import WalletSettings
from cashout_notifier.transfers import Transfer


class Said(StrEnum):
    APPLIED = "applied"
    PENDING = "pending"
    REFUSED = "refused"
    NEVER_SEEN = "never seen"
    UNKNOWN = "unknown"


class Word(NamedTuple):
    said: Said
    error: str | None = None


_ANSWERS = (Said.APPLIED, Said.PENDING, Said.REFUSED)
_AGREES = {"confirmed": Said.APPLIED, "refused": Said.REFUSED}


def difference(state: str, said: Said) -> str | None:
    """How the wallet's word differs from a transfer that we hold as ended."""
    return None if said is _AGREES[state] else f"we hold it as {state}; the wallet says {said}"


class Wallet:
    def __init__(self, settings: WalletSettings) -> None:
        self._base = URL(str(settings.wallet_url))
        self._timeout_seconds = settings.wallet_timeout_seconds
        token = settings.wallet_token
        self._headers = {"authorization": f"Bearer {token.get_secret_value()}"} if token else {}
        self._session: aiohttp.ClientSession | None = None

    async def send(self, transfer: Transfer, traceparent: str) -> Word:
        body = {
            "account_id": transfer.account_id,
            "bet_id": transfer.bet_id,
            "amount": format(transfer.amount, "f"),
            "currency": transfer.currency,
        }
        return await self._call("PUT", transfer.event_id, body, traceparent)

    async def ask(self, event_id: str, traceparent: str | None = None) -> Word:
        return await self._call("GET", event_id, None, traceparent)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _call(
        self, method: str, event_id: str, body: dict[str, str] | None, traceparent: str | None
    ) -> Word:
        self._session = self._session or aiohttp.ClientSession(headers=self._headers)
        url = self._base.joinpath("transfers", quote(event_id, safe=""), encoded=True)
        try:
            async with (
                asyncio.timeout(self._timeout_seconds),
                self._session.request(
                    method,
                    url.with_query(self._base.query),
                    json=body,
                    headers={"traceparent": traceparent} if traceparent else None,
                    allow_redirects=False,
                ) as response,
            ):
                return await _read(method, response)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return Word(Said.UNKNOWN, type(error).__name__)


async def _read(method: str, response: aiohttp.ClientResponse) -> Word:
    if response.status == 404 and method == "GET":
        return Word(Said.NEVER_SEEN)
    try:
        said = Said(str((await response.json(content_type=None))["status"]).lower())
    except (ValueError, KeyError, TypeError):
        said = Said.UNKNOWN
    # A refusal may come under a 4xx. Money is taken as moved only on a 2xx.
    plausible = response.status // 100 in ((2, 4) if said is Said.REFUSED else (2,))
    if said in _ANSWERS and plausible:
        return Word(said)
    return Word(Said.UNKNOWN, f"HTTP {response.status} with no clear status")
