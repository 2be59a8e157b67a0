"""An HTTP server on loopback that is cheap enough for a million calls, and has moods."""

import asyncio
import re
import socket
from collections import Counter
from contextlib import asynccontextmanager, suppress

from cashout_local.stack.ports import HOST

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_ANSWER = b"HTTP/1.1 %d \r\ncontent-length: %d\r\n\r\n%s"


class Endpoint:
    def __init__(self):
        self.mood = "well"
        self.calls = Counter()
        """By the mood that met them."""
        self._listener = None
        self._port = 0
        self._writers = set()

    async def answer(self, method, path, body, reader):
        """The status and the body, or None to hang up."""
        raise NotImplementedError

    async def listen(self):
        await self._listen_on(self._bind())
        return f"http://{HOST}:{self._port}"

    def close(self):
        if self._listener:
            self._listener.close()
        for writer in self._writers:
            writer.transport.abort()

    @asynccontextmanager
    async def down(self):
        """Cut every connection and refuse new ones. The port stays ours."""
        self.close()
        with self._bind() as reserved:
            yield
            await self._listen_on(reserved.dup())

    def _bind(self):
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((HOST, self._port))
        self._port = bound.getsockname()[1]
        return bound

    async def _listen_on(self, bound):
        self._listener = await asyncio.start_server(self._serve, sock=bound, backlog=1024)

    async def _serve(self, reader, writer):
        self._writers.add(writer)
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while (reply := await self._take_call(reader, writer)) and not writer.is_closing():
                status, body = reply
                writer.write(_ANSWER % (status, len(body), body))
        self._writers.discard(writer)
        writer.close()

    async def _take_call(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        length = _LENGTH.search(head)
        body = await reader.readexactly(int(length[1])) if length else b""
        method, path, _ = head.split(b" ", 2)
        if writer.is_closing():
            return None
        return await self.answer(method.decode(), path.decode(), body, reader)
