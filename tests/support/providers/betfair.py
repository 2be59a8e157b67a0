"""A stand-in for Betfair on loopback: its login and its Exchange Stream, both over TLS."""

import asyncio
import json
import ssl
import time
from contextlib import closing, suppress

from aiohttp import web

from cashout_local.stack.ports import HOST
from tests.support.providers.stand_in import StandIn, now_ms

APP_KEY, PASSWORD = "the-app-key", "the pass&word"
SESSION_SECONDS = 20 * 60
"""The shortest of Betfair's sessions. Only a keep-alive extends it."""

_LADDERS = {"EX_BEST_OFFERS": "batl", "EX_BEST_OFFERS_DISP": "bdatl"}


def change(market_id="1.1", lay=2.0, *, img=None, con=None, **definition):
    """A market with its definition, in which runner 1 can be laid at `lay`."""
    runners = [{"id": n, "status": "ACTIVE"} for n in (1, 2)]
    definition = {"status": "OPEN", "betDelay": 0, "inPlay": True, "runners": runners} | definition
    fields = {"img": img, "con": con, "marketDefinition": definition}
    return delta(market_id, lay) | {name: value for name, value in fields.items() if value}


def delta(market_id="1.1", lay=2.0):
    return {"id": market_id, "rc": [{"id": 1, "bdatl": [[0, lay, 50]]}]}


class Betfair(StandIn):
    """A subscription gets `image` in segments, or else what was missed since its `clk`.

    Each of `errors` refuses one subscription. A test may replace `clock`, which ages the sessions.
    """

    async def serve(self):
        self.image, self.history, self.subscriptions, self.errors = [], [], [], []
        self.connections = self.logins = self.keep_alives = 0
        self.status, self.silent, self.clock = None, False, time.monotonic
        self.sessions = {}
        self._writer = self._subscription = None
        login_tls = self.server_tls()
        login_tls.verify_mode = ssl.CERT_OPTIONAL
        login_tls.load_verify_locations(self.authority.ca_file)
        self._identity_url = await self.serve_http(self._identity, login_tls)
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
            "betfair_login_url": f"{self._identity_url}/api/certlogin",
            "betfair_stream_host": HOST,
            "betfair_stream_port": self._port,
        }

    def send(self, *changes):
        self.call(self._send_changes(changes))

    def send_line(self, line):
        self._loop.call_soon_threadsafe(self._writer.write, line + b"\r\n")

    def cut_connection(self):
        self.call(self._cut())

    def listen_as(self, authority):
        """One more stream, with a certificate from this authority. Returns its port."""
        return self.call(self.serve_tcp(self._stream, self.server_tls(authority)))

    async def _cut(self):
        self._writer.transport.abort()

    async def _send_changes(self, changes):
        self.history += changes
        self._write_change(changes)

    def _write(self, **fields):
        if self._writer and not self._writer.is_closing():
            self._writer.write(json.dumps(fields).encode() + b"\r\n")

    def _write_change(self, changes=(), **fields):
        if (asked := self._subscription) and not self.silent:
            fields |= {"pt": now_ms(), "clk": str(len(self.history)), "status": self.status}
            markets = [_filtered(each, asked["marketDataFilter"]) for each in changes]
            self._write(op="mcm", id=asked["id"], mc=markets or None, **fields)

    def _has_session(self, token):
        return token in self.sessions and self.clock() < self.sessions[token]

    async def _identity(self, request):
        assert (request.method, request.headers["X-Application"]) == ("POST", APP_KEY)
        answer = {"/api/certlogin": self._log_in, "/api/keepAlive": self._keep_alive}[request.path]
        return web.json_response(await answer(request))

    async def _log_in(self, request):
        self.logins += 1
        if not request.transport.get_extra_info("peercert"):
            return {"loginStatus": "CERT_AUTH_REQUIRED"}
        if (await request.post())["password"] != PASSWORD:
            return {"loginStatus": "INVALID_USERNAME_OR_PASSWORD"}
        self.sessions[token := f"s-{self.logins}"] = self.clock() + SESSION_SECONDS
        return {"loginStatus": "SUCCESS", "sessionToken": token}

    async def _keep_alive(self, request):
        assert request.headers["Accept"] == "application/json"
        if is_live := self._has_session(token := request.headers["X-Authentication"]):
            self.sessions[token] = self.clock() + SESSION_SECONDS
        self.keep_alives += 1
        status, error = ("SUCCESS", "") if is_live else ("FAIL", "NO_SESSION")
        return {"token": token, "product": APP_KEY, "status": status, "error": error}

    async def _stream(self, reader, writer):
        self._writer, self._subscription = writer, None
        self.connections += 1
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            self._write(op="connection", connectionId=str(self.connections))
            while writer is self._writer and not writer.is_closing():
                try:
                    async with asyncio.timeout(0.2):
                        request = json.loads(await reader.readuntil(b"\r\n"))
                except TimeoutError:
                    self._write_change(ct="HEARTBEAT")
                else:
                    await self._answer(request, writer)

    async def _answer(self, request, writer):
        if request["op"] == "authentication":
            assert request["appKey"] == APP_KEY
            error = None if self._has_session(request["session"]) else "INVALID_SESSION_INFORMATION"
        else:
            self.subscriptions.append(request)
            error = self.errors.pop(0) if self.errors else None
        closes = error not in (None, "SUBSCRIPTION_LIMIT_EXCEEDED")
        status = {"statusCode": "FAILURE" if error else "SUCCESS", "errorCode": error}
        self._write(op="status", id=request["id"], connectionClosed=closes, **status)
        if closes:
            writer.close()
        elif request["op"] == "marketSubscription" and not error:
            while self.silent:  # noqa: ASYNC110 (a test sets it from its own thread)
                await asyncio.sleep(0.05)
            if not writer.is_closing():
                self._subscribe(request)

    def _subscribe(self, request):
        self._subscription = request
        if "clk" in request:
            self._write_change(self.history[int(request["clk"]) :], ct="RESUB_DELTA")
            return
        image = [market | {"img": True} for market in self.image]
        self._write_change(image[:1], ct="SUB_IMAGE", segmentType="SEG_START", initialClk="i")
        self._write_change(image[1:], ct="SUB_IMAGE", segmentType="SEG_END")


def _filtered(market, data_filter):
    """Leave out the ladders and the levels that were not asked for."""
    ladders = [_LADDERS[field] for field in data_filter["fields"] if field in _LADDERS]
    runners = [
        {"id": runner["id"]}
        | {
            name: [level for level in runner[name] if level[0] < data_filter["ladderLevels"]]
            for name in ladders
            if name in runner
        }
        for runner in market["rc"]
    ]
    return market | {"rc": runners}
