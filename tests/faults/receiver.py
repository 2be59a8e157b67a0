"""A webhook endpoint that is cheap enough for a million calls, and can be made to misbehave."""

import asyncio
import re
from collections import Counter
from contextlib import suppress

from cashout_tools.stack.ports import HOST

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_ANSWER = b"HTTP/1.1 %d \r\ncontent-length: 0\r\n\r\n"


class Receiver:
    def __init__(self, on_delivery):
        self.mood = "well"
        """Or "fails", "hangs" or "hangs up"."""
        self.calls = Counter()
        """By the mood that met them."""
        self._on_delivery = on_delivery
        self._listener = None

    async def listen(self):
        self._listener = await asyncio.start_server(self._serve, HOST, 0, backlog=1024)
        return f"http://{HOST}:{self._listener.sockets[0].getsockname()[1]}/hook"

    def close(self):
        if self._listener:
            self._listener.close()

    async def _serve(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while await self._take_call(reader, writer):
                pass
        writer.close()

    async def _take_call(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(_LENGTH.search(head)[1]))
        mood = self.mood
        self.calls[mood] += 1
        if mood == "hangs":
            await reader.read()
        if mood.startswith("hangs") or writer.is_closing():
            return False
        if mood == "well":
            self._on_delivery(body)
        writer.write(_ANSWER % (200 if mood == "well" else 500))
        return True
