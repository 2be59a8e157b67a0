"""HTTP requests and the WebSocket. A network error is returned as status 0, and never raised."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Protocol
from urllib.parse import quote

import aiohttp
from yarl import URL

from cashout_client.decisions import Answer, Json
from cashout_client.state import log
from cashout_connection.proxy import http_session

SILENCE_SECONDS = 15
"""Drop a socket after three missed heartbeats. A lost peer sends no close frame."""


class Transport(Protocol):
    async def request(
        self,
        path: str,
        body: Json | None = None,
        key: str | None = None,
        *,
        method: str | None = None,
    ) -> Answer:
        """Send a request. The method defaults to POST if there is a body, and otherwise GET."""

    async def listen(self, on_frame: Callable[[Json], None]) -> int:
        """Listen on one socket until it ends. Return the close code, or 0 if there was none."""

    async def close(self) -> None: ...


def bet_path(bet_id: str, *rest: str) -> str:
    return "/v1/bets/" + "/".join(quote(part, safe="") for part in (bet_id, *rest))


class HttpTransport:
    """Calls the gateway with aiohttp. `token` may be an async function, called per request."""

    def __init__(
        self,
        base_url: str,
        token: str | Callable[[], Awaitable[str]],
        *,
        timeout_seconds: float = 10,
    ) -> None:
        if URL(base_url).scheme not in ("http", "https"):
            raise ValueError("base_url must begin with http:// or https://")
        self._base_url = str(URL(base_url)).rstrip("/")
        self._token = token
        self._timeout_seconds = timeout_seconds
        self._session: aiohttp.ClientSession | None = None

    async def request(
        self,
        path: str,
        body: Json | None = None,
        key: str | None = None,
        *,
        method: str | None = None,
    ) -> Answer:
        try:
            async with asyncio.timeout(self._timeout_seconds):
                headers = await self._authorization() | ({"Idempotency-Key": key} if key else {})
                async with self._http().request(
                    method or ("GET" if body is None else "POST"),
                    URL(self._base_url + path, encoded=True),
                    json=body,
                    headers=headers,
                ) as response:
                    content = _read_object(await response.read())
                    return Answer(response.status, content, _retry_after(response.headers))
        except (aiohttp.ClientError, OSError):
            return Answer()

    async def listen(self, on_frame: Callable[[Json], None]) -> int:
        try:
            async with asyncio.timeout(SILENCE_SECONDS) as idle_timeout:
                url, headers = f"{self._base_url}/v1/stream", await self._authorization()
                async with self._http().ws_connect(url, headers=headers) as socket:
                    async for message in socket:
                        idle_timeout.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
                        if message.type is aiohttp.WSMsgType.TEXT:
                            on_frame(_read_object(message.data))
                    return socket.close_code or 0
        except (aiohttp.ClientError, OSError):
            return 0

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _http(self) -> aiohttp.ClientSession:
        self._session = self._session or http_session()
        return self._session

    async def _authorization(self) -> dict[str, str]:
        try:
            token = self._token if isinstance(self._token, str) else await self._token()
        except Exception as error:
            log.warning("token_failed: %s", type(error).__name__)
            raise ConnectionError("no token") from error
        return {"Authorization": f"Bearer {token.strip()}"}


def _read_object(text: str | bytes) -> Json:
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("Retry-After", "")
    try:
        if value.isdigit():
            return float(value)
        # Compare with the server's Date header, because the device's clock may be wrong.
        wait = parsedate_to_datetime(value) - parsedate_to_datetime(headers.get("Date", ""))
    except (TypeError, ValueError):
        return 0
    return max(0, wait.total_seconds())
