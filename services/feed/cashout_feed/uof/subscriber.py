"""Subscribes to Sportradar's AMQP exchange. Each connection has a new subscriber."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from aio_pika import IncomingMessage
from aio_pika.abc import AbstractConnection
from aiormq.auth import PlainAuth
from aiormq.exceptions import AMQPError, ProbableAuthenticationError
from faststream import AckPolicy
from faststream.rabbit import RabbitBroker, RabbitQueue
from faststream.security import BaseSecurity

from cashout_feed.common.changes import FeedError
from cashout_feed.common.network import RefusedError, network_errors
from cashout_feed.common.settings import Settings, secret_text
from cashout_feed.uof.backlog import Backlog, Delivery

MAX_BACKLOG_BYTES = 128 * 1024 * 1024

_EXCHANGE = "unifiedfeed"
_NAME = "Sportradar's AMQP server"
_TIMEOUT_SECONDS = 10
_NEVER_SECONDS = 10**9
_BURST_MESSAGES, _BURST_SECONDS, _BURST_GAP_SECONDS = 10, 0.03, 0.003


class UofSubscriber:
    """Buffers messages in memory, since Sportradar suspends an account whose queue backs up."""

    def __init__(self, settings: Settings, bookmaker_id: int) -> None:
        url = settings.uof_amqp_url
        _patch_amqp_login(secret_text(settings.uof_token))
        self._broker = RabbitBroker(
            str(url),
            virtualhost=f"/unifiedfeed/{bookmaker_id}",
            security=BaseSecurity(settings.provider_tls()) if url.scheme == "amqps" else None,
            timeout=_TIMEOUT_SECONDS,
            reconnect_interval=_NEVER_SECONDS,  # A reconnection would hide the lost messages.
            on_close=[lambda *_: self._fail(f"{_NAME} closed the connection")],
            graceful_timeout=0,
            logger=None,
            apply_types=False,
            serializer=None,
        )
        # The last word of a key is the node that asked for a recovery, or "-" for all nodes.
        self._keys = [f"*.*.*.*.*.*.*.{node}.#" for node in ("-", settings.uof_node_id)]
        self._silence_seconds = settings.uof_alive_seconds
        self._backlog = Backlog()
        self._received_at = 0.0
        self._arrival = asyncio.Event()
        self._fault: str | None = None

    async def start(self) -> None:
        async with network_errors(_NAME, timeout_seconds=None):
            try:
                connection = await self._broker.connect()
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    subscriber = self._broker.subscriber(
                        RabbitQueue(await self._bind_queue(connection), declare=False),
                        ack_policy=AckPolicy.ACK_FIRST,
                        decoder=_undecoded,
                        no_reply=True,
                    )
                    subscriber(self._receive)
                    await subscriber.start()
            except ProbableAuthenticationError:
                raise RefusedError(f"{_NAME} refused CASHOUT_UOF_TOKEN") from None
            except AMQPError as error:
                if isinstance(error.__cause__, OSError):
                    raise error.__cause__ from None
                raise RefusedError(f"{_NAME} refused us: {type(error).__name__}") from None
        self._received_at = time.monotonic()

    async def wait(self, seconds: float) -> None:
        """Wait for a message, but no longer than this. Raises if the connection is lost."""
        if not self._backlog and not self._fault:
            await self._next_arrival(seconds)
        # In a burst, a live message may be on its way behind thousands of others.
        ends_at = time.monotonic() + _BURST_SECONDS
        while len(self._backlog) > _BURST_MESSAGES and time.monotonic() < ends_at:
            if not await self._next_arrival(_BURST_GAP_SECONDS):
                break
        if time.monotonic() - self._received_at > self._silence_seconds:
            self._fail(f"{_NAME} has sent nothing for {self._silence_seconds:g} seconds")
        if self._fault:
            raise FeedError(self._fault)

    def take(self) -> Delivery | None:
        return self._backlog.take()

    async def stop(self) -> None:
        self._fail("stopped")
        with suppress(Exception):  # The connection may be in any state.
            async with asyncio.timeout(1):
                await self._broker.stop()

    async def _next_arrival(self, seconds: float) -> bool:
        self._arrival.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._arrival.wait()
        return self._arrival.is_set()

    async def _bind_queue(self, connection: AbstractConnection) -> str:
        """Declare and bind a queue. FastStream would name it, and only the server may do that."""
        channel = await (await connection.channel()).get_underlay_channel()
        name = (await channel.queue_declare(exclusive=True)).queue or ""
        for key in ("-.-.-.alive.#", *self._keys):
            await channel.queue_bind(name, _EXCHANGE, key)
        return name

    async def _receive(self, message: IncomingMessage) -> None:
        if self._backlog.size_bytes > MAX_BACKLOG_BYTES:
            self._fail(f"over {MAX_BACKLOG_BYTES} bytes of messages were waiting to be read")
        if not self._fault:
            self._backlog.add(Delivery(message.routing_key or "", message.body))
            self._received_at = time.monotonic()
            self._arrival.set()

    def _fail(self, fault: str) -> None:
        self._fault = self._fault or fault
        self._backlog = Backlog()
        self._arrival.set()


def _patch_amqp_login(token: str) -> None:
    """Make aiormq log in with the token as its user and an empty password, in this whole process.

    aiormq only takes a login from the URL. It would log the token, and send an empty password as
    "guest". pyproject.toml limits its version because of this patch.
    """
    PlainAuth.encode = lambda _: f"\0{token}\0"  # type: ignore[method-assign,assignment]


async def _undecoded(message: Any) -> Any:
    return message.raw_message
