"""Every service's HTTP server: uvicorn, with a limit and a deadline on all that a client does."""

import asyncio
import resource
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, cast

import uvicorn
from prometheus_client import Counter
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

from cashout_contracts.errors import CashoutError

MAX_CONNECTIONS = 2500
"""A WebSocket stops counting once it is sent a frame. From then on the application limits it."""

_MAX_HEADER_BYTES = 32 * 1024
_MAX_HEADERS = 100
_MAX_PIPELINED = 8
_REQUEST_SECONDS = 10
_RESPONSE_SECONDS = 60
_MAX_UNREAD_RESPONSES = 250
_WRITE_BUFFER_BYTES = 16 * 1024
"""With more than this left to send, a response counts as unread."""

_MAX_MESSAGE_BYTES = 64 * 1024
_MAX_MESSAGE_PARTS = 1000
_SOCKET_BYTES_PER_SECOND = 32 * 1024
_SOCKET_BURST_SECONDS = 8

_MAX_OPEN_FILES = 65_536

_DROPPED = Counter("cashout_connections_dropped", "Connections that broke a limit", ["limit"])


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        self._connections = _Connections()
        self._stopped = asyncio.Event()
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            proxy_headers=False,  # Nothing uses the address of a client.
            http=cast(Any, partial(_HttpProtocol, self._connections)),
            ws=cast(Any, partial(_SocketProtocol, self._connections)),
            ws_max_size=_MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # Its buffers would be most of a socket's memory.
        )
        super().__init__(config)

    def stop(self) -> None:
        self.should_exit = True
        self._stopped.set()

    async def main_loop(self) -> None:
        """Tick once a second. Uvicorn wakes ten times as often, to see if it must stop."""
        while not await self.on_tick(0):
            self._connections.drop_overdue()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._stopped.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # FastStream handles them.


def listen(host: str, port: int) -> socket.socket:
    # With the usual limit of 1,024 files, clients could leave none for PostgreSQL and Kafka.
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _MAX_OPEN_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise CashoutError(f"cannot listen on {host}:{port}: {error.strerror}") from None


class _Connections:
    """Keeps each connection's deadline, and their number within `MAX_CONNECTIONS`."""

    def __init__(self) -> None:
        self._awaiting_client: dict[asyncio.Transport, float] = {}
        """In the order in which they began to wait."""
        self._answering: dict[asyncio.Transport, float] = {}
        self._unread: dict[asyncio.Transport, float] = {}
        self._states = (self._awaiting_client, self._answering, self._unread)

    def await_client(self, transport: asyncio.Transport) -> None:
        """If there are too many, drop the longest waiting. Idle clients then lock nobody out."""
        self.forget(transport)
        self._awaiting_client[transport] = time.monotonic() + _REQUEST_SECONDS
        if sum(map(len, self._states)) > MAX_CONNECTIONS:
            self.drop(next(iter(self._awaiting_client)), "connections")

    def await_response(self, transport: asyncio.Transport) -> None:
        self.forget(transport)
        self._answering[transport] = time.monotonic() + _RESPONSE_SECONDS

    def await_reader(self, transport: asyncio.Transport) -> None:
        """These have a lower limit, because each keeps a response in memory."""
        if transport not in self._unread:
            self.forget(transport)
            self._unread[transport] = time.monotonic() + _RESPONSE_SECONDS
        if len(self._unread) > _MAX_UNREAD_RESPONSES:
            self.drop(next(iter(self._unread)), "unread responses")

    def forget(self, transport: asyncio.Transport) -> None:
        for deadlines in self._states:
            deadlines.pop(transport, None)

    def drop(self, transport: asyncio.Transport, limit: str) -> None:
        _DROPPED.labels(limit).inc()
        self.forget(transport)
        transport.abort()  # `close` would wait for the client to read what has been written.

    def drop_overdue(self) -> None:
        now = time.monotonic()
        for deadlines in self._states:
            for transport in [each for each, deadline in deadlines.items() if deadline < now]:
                self.drop(transport, "deadline")


class _HttpProtocol(HttpToolsProtocol):
    def __init__(self, connections: _Connections, **options: Any) -> None:
        super().__init__(**options)
        self._limits = connections
        self._header_bytes_left = _MAX_HEADER_BYTES
        """All but the body counts: also the path, and the framing and trailers of chunks."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(_WRITE_BUFFER_BYTES)
        self._limits.await_client(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._limits.forget(self.transport)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # The parser buffers an unfinished header, so give it no more than is allowed.
        while data and self in self.connections and not self.transport.is_closing():
            if not (allowed := self._header_bytes_left):
                self._refuse_headers()
                return
            part, data = data[:allowed], data[allowed:]
            self._header_bytes_left -= len(part)
            super().data_received(part)
            if len(self.pipeline) > _MAX_PIPELINED:
                self._limits.drop(self.transport, "pipelining")

    def handle_websocket_upgrade(self) -> None:
        super().handle_websocket_upgrade()
        del self.parser  # It refers back to this object, which only the collector would then free.

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= _MAX_HEADERS:
            self._refuse_headers()
            raise ValueError("too many headers")  # This stops the parser.
        super().on_header(name, value)

    def on_body(self, body: bytes) -> None:
        self._header_bytes_left = min(self._header_bytes_left + len(body), _MAX_HEADER_BYTES)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes_left = _MAX_HEADER_BYTES
        super().on_message_complete()
        if self.cycle and not self.cycle.response_complete:
            self._set_deadline()

    def on_response_complete(self) -> None:
        self._set_deadline()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._set_deadline()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._set_deadline()

    def _set_deadline(self) -> None:
        if self not in self.connections:
            return  # It has been lost, or has become a WebSocket.
        if self.flow.write_paused:
            self._limits.await_reader(self.transport)
        elif self.cycle.response_complete or self.cycle.more_body:
            self._limits.await_client(self.transport)
        else:
            self._limits.await_response(self.transport)

    def send_400_response(self, msg: str) -> None:
        if not self.transport.is_closing():
            super().send_400_response(msg)

    def _refuse_headers(self) -> None:
        _DROPPED.labels("headers").inc()
        self.transport.write(STATUS_LINE[431] + b"content-length: 0\r\nconnection: close\r\n\r\n")
        self.transport.close()


class _Inbox:
    """A queue for one reader. An `asyncio.Queue` would be an eighth of a socket's memory."""

    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._arrival: asyncio.Future[None] | None = None

    def empty(self) -> bool:
        return not self._messages

    def put_nowait(self, message: Any) -> None:
        self._messages.append(message)
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    async def get(self) -> Any:
        if not self._messages:
            self._arrival = asyncio.Future()
            await self._arrival
        return self._messages.pop(0)


class _SocketProtocol(WebSocketsSansIOProtocol):
    def __init__(self, connections: _Connections, **options: Any) -> None:
        super().__init__(**options)
        self.queue = cast(Any, _Inbox())
        self._limits = connections
        self._allowance_used_until = 0.0

    def connection_lost(self, exc: Exception | None) -> None:
        self._limits.forget(self.transport)
        super().connection_lost(exc)
        self.conn.parser.close()  # It is in a reference cycle, and the collector runs rarely.

    def data_received(self, data: bytes) -> None:
        now = time.monotonic()
        start = max(self._allowance_used_until, now)
        self._allowance_used_until = start + len(data) / _SOCKET_BYTES_PER_SECOND
        if self._allowance_used_until > now + _SOCKET_BURST_SECONDS:
            self._limits.drop(self.transport, "socket input")
        else:
            super().data_received(data)

    def handle_cont(self, event: Frame) -> None:
        """Empty parts add nothing to a message's size, so limit their number too."""
        if len(self.frames) < _MAX_MESSAGE_PARTS:
            super().handle_cont(event)
        elif not self.transport.is_closing():
            self._limits.drop(self.transport, "socket input")

    async def send(self, message: Any) -> None:
        if self.transport.is_closing():
            raise ClientDisconnected  # During the handshake, uvicorn would log an error instead.
        if message["type"] == "websocket.send" and self.request.headers:
            self._limits.forget(self.transport)
            # The handshake's headers would be a fifth of an open socket's memory, or far more.
            for headers in (self.request.headers, self.response.headers, self.scope["headers"]):
                cast(Any, headers).clear()
        await super().send(message)

    def on_task_complete(self, task: asyncio.Task[None]) -> None:
        super().on_task_complete(task)
        if not self.disconnected:  # The client has yet to read the rest, and to confirm the close.
            self._limits.await_client(self.transport)
