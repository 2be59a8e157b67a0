"""An HTTP proxy in front of a gateway, which loses requests and answers as a test tells it to."""

import json
import select
import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.loopback import LoopbackServer
from tests.support.waiting import TIMEOUT_SECONDS

LOSE_REQUEST, LOSE_ANSWER = "lose the request", "lose the answer"
HOLD_REQUEST, HOLD_ANSWER = "hold the request for ever", "hold the answer for ever"


class Refusal(NamedTuple):
    """An answer that the proxy gives itself, without passing the request on."""

    status: int
    reason: str
    retry_after: str = "0"


class Seen(NamedTuple):
    method: str
    path: str
    key: str | None
    body: bytes


class LossyProxy(LoopbackServer):
    def __init__(self, gateway_url):
        super().__init__(_Handler)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.gateway = urlsplit(gateway_url).hostname, urlsplit(gateway_url).port
        self.seen = []
        self.faults = {}
        """By method, what happens to its next requests. A quote is always passed on."""
        self.is_offline = False
        self.passes_sockets = False
        self.closed = threading.Event()

    def __exit__(self, *error):
        self.closed.set()
        super().__exit__(*error)

    def sends(self, method="POST"):
        return [each for each in self.seen if each.method == method]

    def fault_for(self, request):
        if request.path.endswith("/quotes"):
            return None
        self.seen.append(request)
        if faults := self.faults.get(request.method):
            return faults.pop(0)
        return LOSE_REQUEST if self.is_offline else None


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        with suppress(ConnectionError):  # A test may kill the client at any moment.
            if "Upgrade" not in self.headers:
                self._exchange(self.server.proxy)
            elif self.server.proxy.passes_sockets:
                self._tunnel(self.server.proxy)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _exchange(self, proxy):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = proxy.fault_for(
            Seen(self.command, self.path, self.headers["Idempotency-Key"], body)
        )
        if isinstance(fault, Refusal):
            self._answer(fault.status, json.dumps({"reason": fault.reason}).encode(), fault[2])
        elif fault not in (LOSE_REQUEST, HOLD_REQUEST):
            with closing(HTTPConnection(*proxy.gateway, timeout=TIMEOUT_SECONDS)) as gateway:
                gateway.request(self.command, self.path, body, dict(self.headers))
                response = gateway.getresponse()
                answer = response.status, response.read(), response.getheader("Retry-After", "0")
            if fault is None:
                self._answer(*answer)
        if fault in (HOLD_REQUEST, HOLD_ANSWER):
            proxy.closed.wait()

    def _answer(self, status, body, retry_after):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", retry_after)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def _tunnel(self, proxy):
        with socket.create_connection(proxy.gateway) as gateway:
            lines = [self.requestline, *(f"{name}: {text}" for name, text in self.headers.items())]
            gateway.sendall("\r\n".join([*lines, "", ""]).encode())
            other_end = {gateway: self.connection, self.connection: gateway}
            while proxy.passes_sockets and not proxy.closed.is_set():
                for end in select.select(list(other_end), [], [], 0.05)[0]:
                    if not (data := end.recv(65536)):
                        return
                    other_end[end].sendall(data)

    def log_message(self, *_):
        pass
