"""A wallet on loopback that keeps its side of the contract, and misbehaves as it is told."""

import json
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import LoopbackServer

TIMEOUT_SECONDS = 1


class FakeWallet(LoopbackServer):
    """`script(bet, ...)` sets what happens to each of that bet's next PUTs:

    `lose reply`, `hang` (both after applying it), `crash` (before), `pending` or `refuse`.
    """

    def __init__(self):
        self.statuses = {}
        self.balances = defaultdict(Decimal)
        self.calls = defaultdict(list)
        """By event id, the method of each call."""
        self.headers = {}
        """By event id, the headers of the last call."""
        self.requests = defaultdict(list)
        """By event id, the bytes of each PUT."""
        self.is_down = False
        self._bodies, self._scripts, self._lock = {}, {}, threading.Lock()
        super().__init__(_Handler)
        self._server.wallet = self
        url = f"http://127.0.0.1:{self._server.server_port}/wallet/"
        self.settings = {"wallet_url": url, "wallet_timeout_seconds": TIMEOUT_SECONDS}

    def script(self, bet, *fates):
        self._scripts[bet["bet_id"]] = iter(fates)

    @contextmanager
    def holding(self, bet):
        """The bet's next PUT is neither applied nor answered until the block ends."""
        released = threading.Event()
        self._scripts[bet["bet_id"]] = iter(released.wait, True)
        try:
            yield
        finally:
            released.set()

    @contextmanager
    def down(self):
        """Every call gets a 503 until the block ends."""
        self.is_down = True
        try:
            yield
        finally:
            self.is_down = False

    def apply(self, event_id):
        with self._lock:
            if self.statuses.get(event_id) != "applied":
                self.statuses[event_id], body = "applied", self._bodies[event_id]
                self.balances[body["account_id"]] += Decimal(body["amount"])

    def put(self, event_id, body):
        assert self._bodies.setdefault(event_id, body) == body, "one key, two transfers"
        if self.is_down:
            return None
        fate = next(self._scripts.get(body["bet_id"], iter(())), None)
        if fate in ("pending", "refuse"):
            self.statuses[event_id] = {"refuse": "refused"}.get(fate, fate)
        elif fate != "crash":
            self.apply(event_id)
        if fate == "hang":
            time.sleep(2 * TIMEOUT_SECONDS)  # noqa: TID251 (the length of the fault)
        return fate


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(self._event_id())

    def do_PUT(self):
        event_id = self._event_id()
        request = self.rfile.read(int(self.headers["content-length"]))
        self.server.wallet.requests[event_id].append(request)
        fate = self.server.wallet.put(event_id, json.loads(request))
        if fate in ("crash", "lose reply"):
            self.send_error(502)
        elif fate != "hang":
            self._answer(event_id)

    def _event_id(self):
        event_id = self.path.removeprefix("/wallet/transfers/")
        self.server.wallet.calls[event_id].append(self.command)
        self.server.wallet.headers[event_id] = self.headers
        return event_id

    def _answer(self, event_id):
        if self.server.wallet.is_down:
            self.send_error(503)
            return
        status = self.server.wallet.statuses.get(event_id)
        self.send_response(200 if status else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"status": status}).encode())

    def log_message(self, *_):
        pass
