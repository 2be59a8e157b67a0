"""Sportradar's HTTP API."""

from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree.ElementTree import Element

import aiohttp
from yarl import URL

from cashout_connection.proxy import http_session
from cashout_feed.common.changes import FeedError
from cashout_feed.common.network import network_errors, read_body
from cashout_feed.common.settings import Settings, secret_text
from cashout_feed.uof.documents import MAX_DOCUMENT_BYTES, parse, required, required_number
from cashout_feed.uof.names import in_path
from cashout_feed.uof.producers import Recovery

_TIMEOUT_SECONDS = 30


class ProducerDescription(NamedTuple):
    path: str
    window_minutes: int


class Api:
    def __init__(self, settings: Settings) -> None:
        self._url = str(settings.uof_api_url).rstrip("/")
        self._node_id = settings.uof_node_id
        self._session = http_session(
            connector=aiohttp.TCPConnector(ssl=settings.provider_tls()),
            headers={"x-access-token": secret_text(settings.uof_token)},
        )

    async def close(self) -> None:
        await self._session.close()

    async def get(self, path: str) -> Element:
        body = await self._call("GET", path)
        try:
            return parse(body)
        except FeedError as error:
            raise FeedError(f"Sportradar's {path} {error}") from None

    async def bookmaker_id(self) -> int:
        return required_number(await self.get("users/whoami.xml"), "bookmaker_id")

    async def producers(self) -> dict[int, ProducerDescription]:
        """List the producers. Only a URL's last part is kept, so no other host gets the token."""
        return {
            required_number(producer, "id"): ProducerDescription(
                PurePosixPath(required(producer, "api_url")).name,
                required_number(producer, "stateful_recovery_window_in_minutes"),
            )
            for producer in (await self.get("descriptions/producers.xml")).iterfind("{*}producer")
        }

    async def probabilities(self, event_id: str) -> Element:
        return await self.get(f"probabilities/{in_path(event_id)}")

    async def request_recovery(self, path: str, recovery: Recovery) -> None:
        query = {"request_id": recovery.request_id, "node_id": self._node_id}
        if recovery.after_ms is not None:
            query["after"] = recovery.after_ms
        await self._call("POST", f"{path}/recovery/initiate_request", query)

    async def _call(self, method: str, path: str, query: dict[str, int] | None = None) -> bytes:
        url, what = URL(f"{self._url}/{path}", encoded=True), f"Sportradar's {path}"
        async with (
            network_errors(what, _TIMEOUT_SECONDS),
            self._session.request(method, url, params=query, allow_redirects=False) as response,
        ):
            return await read_body(response, what, MAX_DOCUMENT_BYTES)
