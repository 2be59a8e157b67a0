"""A loopback proxy in front of PostgreSQL that can stop a client at a chosen statement."""

import asyncio
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from cashout_local.stack.ports import HOST

# Parse, Bind, Describe, Execute and Close: a client expects no reply until something else follows.
_PIPELINED = b"PBDEC"


class Link:
    """One client's connection. While a trap holds it, its latest request has not been sent on."""

    def __init__(self, owner, client, server):
        self.owner = owner
        self.statement = ""
        self.argument_bytes = 0
        """The size of the statement's first argument."""
        self.transaction = []
        """The statements since BEGIN."""
        self.port = server.get_extra_info("sockname")[1]
        """As `pg_stat_activity` shows it."""
        self._client, self._server = client, server
        self._prepared = {}
        self._request = b""
        self._deaf = False
        self._released = asyncio.Event()

    def ran(self, words):
        return any(words in statement for statement in self.transaction)

    def release(self):
        """Carry on as if nothing had happened."""
        self._released.set()

    def send_unheard(self):
        """Give the server the request, and keep its reply from the client."""
        self._deaf = True
        self._server.write(self._request)
        self._request = b""

    def cut(self):
        self._request = b""
        self._client.close()
        self._server.close()
        self._released.set()

    async def pass_requests(self, reader, is_trapped):
        length = await reader.readexactly(4)
        self._server.write(length + await reader.readexactly(int.from_bytes(length, "big") - 4))
        while not self._server.is_closing():
            await self._read_request(reader)
            if self.statement and is_trapped(self):
                self._released.clear()
                await self._released.wait()
            if not self._server.is_closing():
                self._server.write(self._request)

    async def pass_replies(self, reader):
        while (data := await reader.read(1 << 18)) and not self._client.is_closing():
            if not self._deaf:
                self._client.write(data)

    async def _read_request(self, reader):
        self.statement, parts = "", []
        while not parts or parts[-2][0] in _PIPELINED:
            head = await reader.readexactly(5)
            parts += [head, await reader.readexactly(int.from_bytes(head[1:], "big") - 4)]
            self._understand(head[:1], parts[-1])
        self._request = b"".join(parts)
        if self.statement.startswith("BEGIN"):
            self.transaction = []
        self.transaction.append(self.statement)

    def _understand(self, kind, body):
        if kind == b"Q":
            self.statement = body[:-1].decode()
        elif kind == b"P":
            name, statement, _ = body.split(b"\0", 2)
            self._prepared[name] = " ".join(statement.decode().split())
        elif kind == b"B":
            _, name, rest = body[:256].split(b"\0", 2)
            self.statement = self._prepared[name]
            at = 2 + 2 * struct.unpack_from("!h", rest)[0]
            has_arguments = struct.unpack_from("!h", rest, at)[0]
            self.argument_bytes = struct.unpack_from("!i", rest, at + 2)[0] if has_arguments else 0


class Proxy:
    """Each owner gets a port of its own, so that a trap knows whom it has caught."""

    def __init__(self):
        self._listeners = []
        self._links = set()
        self._trap = None

    async def listen(self, owner, server_port):
        serve = partial(self._serve, owner, server_port)
        listener = await asyncio.start_server(serve, HOST, 0, limit=1 << 20)
        self._listeners.append(listener)
        return listener.sockets[0].getsockname()[1]

    async def catch(self, when: Callable[[Link], bool]) -> Link:
        """Hold the next request that matches. The caller must release or cut its link."""
        caught = asyncio.get_running_loop().create_future()
        self._trap = (when, caught)
        return await caught

    def close(self):
        for listener in self._listeners:
            listener.close()
        for link in self._links:
            link.cut()

    def _is_trapped(self, link):
        if self._trap is None:
            return False
        when, caught = self._trap
        if caught.done() or not when(link):
            return False
        caught.set_result(link)
        return True

    async def _serve(self, owner, server_port, requests, client):
        try:
            replies, server = await asyncio.open_connection(HOST, server_port, limit=1 << 20)
        except OSError:
            client.close()
            return
        link = Link(owner, client, server)
        self._links.add(link)

        async def until_closed(direction):
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                await direction
            link.cut()

        with suppress(asyncio.CancelledError):
            await asyncio.gather(
                until_closed(link.pass_requests(requests, self._is_trapped)),
                until_closed(link.pass_replies(replies)),
            )
        self._links.discard(link)
