"""A stand-in for Betfair on loopback: its login and its Exchange Stream, both over TLS."""

import asyncio
import json
import ssl
from contextlib import closing, suppress

from aiohttp import web

from cashout_local.stack.ports import HOST
from tests.support.providers.stand_in import StandIn, now_ms

APP_KEY, PASSWORD = "the-app-key", "the pass&word"


def change(market_id="1.1", lay=2.0, *, img=None, con=None, **definition):
    """A market with its definition, in which runner 1 can be laid at `lay`."""
    runners = [{"id": n, "status": "ACTIVE"} for n in (1, 2)]
    definition = {"status": "OPEN", "betDelay": 0, "inPlay": True, "runners": runners} | definition
    fields = {"img": img, "con": con, "marketDefinition": definition}
    return delta(market_id, lay) | {name: value for name, value in fields.items() if value}


def delta(market_id="1.1", lay=2.0):
    return {"id": market_id, "rc": [{"id": 1, "batl": [[0, lay, 50]]}]}


class Betfair(StandIn):
    """A subscription gets `image` in segments, or else what was missed since its `clk`."""

    async def serve(self):
        self.image, self.history, self.subscriptions, self.logins = [], [], [], 0
        self.status, self.silent, self.errors = None, False, []
        self._writer = None
        login_tls = self.server_tls()
        login_tls.verify_mode = ssl.CERT_REQUIRED
        login_tls.load_verify_locations(self.authority.ca_file)
        self._login_url = await self.serve_http(self._log_in, login_tls)
        self._port = await self.serve_tcp(self._stream, self.server_tls())

    @property
    def settings(self):
        return {
            "feed": "betfair",
            "feed_ca_file": self.authority.ca_file,
            "tls_strict": False,
            "betfair_app_key": APP_KEY,
            "betfair_username": "book",
            "betfair_password": PASSWORD,
            "betfair_cert_file": self.authority.server_file,
            "betfair_market_filter": '{"eventTypeIds": ["1"]}',
            "betfair_login_url": self._login_url,
            "betfair_stream_host": HOST,
            "betfair_stream_port": self._port,
        }

    def send(self, *changes):
        self.call(self._send_changes(changes))

    def cut_connection(self):
        self.call(self._cut())

    def listen_as(self, authority):
        """One more stream, with a certificate from this authority. Returns its port."""
        return self.call(self.serve_tcp(self._stream, self.server_tls(authority)))

    async def _cut(self):
        self._writer.transport.abort()

    async def _send_changes(self, changes):
        self.history += changes
        self._write_change(mc=changes)

    def _write(self, **fields):
        if self._writer and not self._writer.is_closing():
            self._writer.write(json.dumps(fields).encode() + b"\r\n")

    def _write_change(self, **fields):
        if not self.silent:
            clock = str(len(self.history))
            self._write(op="mcm", id=2, pt=now_ms(), clk=clock, status=self.status, **fields)

    async def _log_in(self, request):
        self.logins += 1
        form = await request.post()
        if (request.headers["X-Application"], form["password"]) != (APP_KEY, PASSWORD):
            return web.json_response({"loginStatus": "INVALID_USERNAME_OR_PASSWORD"})
        return web.json_response({"loginStatus": "SUCCESS", "sessionToken": f"s-{self.logins}"})

    async def _stream(self, reader, writer):
        self._writer = writer
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            self._write(op="connection", connectionId="1")
            sign_in = json.loads(await reader.readuntil(b"\r\n"))
            assert (sign_in["appKey"], sign_in["session"]) == (APP_KEY, f"s-{self.logins}")
            self._write(op="status", id=sign_in["id"], statusCode="SUCCESS")
            asked = json.loads(await reader.readuntil(b"\r\n"))
            self.subscriptions.append(asked)
            if self.errors:
                self._write(op="status", statusCode="FAILURE", errorCode=self.errors.pop(0))
                return
            self._write(op="status", id=asked["id"], statusCode="SUCCESS")
            while self.silent:  # noqa: ASYNC110 (a test sets it from its own thread)
                await asyncio.sleep(0.05)
            self._answer(asked)
            while not writer.is_closing() and not reader.at_eof():
                await asyncio.sleep(0.2)
                self._write_change(ct="HEARTBEAT")

    def _answer(self, subscription):
        if "clk" in subscription:
            self._write_change(ct="RESUB_DELTA", mc=self.history[int(subscription["clk"]) :])
            return
        image = [market | {"img": True} for market in self.image]
        self._write_change(ct="SUB_IMAGE", segmentType="SEG_START", mc=image[:1], initialClk="i")
        self._write_change(ct="SUB_IMAGE", segmentType="SEG_END", mc=image[1:])
