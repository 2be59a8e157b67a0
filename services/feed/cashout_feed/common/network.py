"""Reports why a provider cannot be reached, without showing a secret."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from cashout_connection.proxy import connection_fault
from cashout_feed.common.changes import FeedError


class RefusedError(FeedError):
    """A provider has refused us, so asking again at once would not help."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@asynccontextmanager
async def network_errors(what: str, timeout_seconds: float | None = 10) -> AsyncIterator[None]:
    """Turn a network error or a timeout in the block into a `FeedError`."""
    try:
        async with asyncio.timeout(timeout_seconds):
            yield
    except TimeoutError:
        raise FeedError(f"{what} did not answer in time") from None
    except (OSError, aiohttp.ClientError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 1 else type(error).__name__
        fault = connection_fault(error, "CASHOUT_FEED_CA_FILE")
        raise FeedError(f"cannot reach {what}: {fault or cause}") from None


async def read_body(response: aiohttp.ClientResponse, what: str, max_bytes: int) -> bytes:
    if not 200 <= response.status < 300:
        fault = f"{what} answered with status {response.status}"
        is_refusal = 400 <= response.status < 500
        raise RefusedError(fault, response.status) if is_refusal else FeedError(fault)
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > max_bytes:
            raise FeedError(f"{what} answered with over {max_bytes} bytes")
    return bytes(body)
