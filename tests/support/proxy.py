"""A forward proxy on loopback. Whatever host it is asked for, it calls that port on loopback."""

import select
import socket
from base64 import b64encode
from contextlib import suppress
from socketserver import StreamRequestHandler
from urllib.parse import quote, urlsplit

from tests.support.loopback import LoopbackServer

PASSWORD = "hunter2/@€"
LOGIN = f"Basic {b64encode(f'book:{PASSWORD}'.encode()).decode()}"


class ForwardProxy(LoopbackServer):
    """`calls` has the method and host of each connection. Set `refusal` to answer that status."""

    def __init__(self, tls=None):
        super().__init__(_Handler)
        self.calls, self.refusal = [], None
        self._server.proxy = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        address = f"book:{quote(PASSWORD, safe='')}@127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{address}"


class _Handler(StreamRequestHandler):
    rbufsize = 0  # What follows the headers stays in the socket, for `_relay`.

    def handle(self):
        proxy = self.server.proxy
        method, target, version = self.rfile.readline().decode().split()
        lines = iter(lambda: self.rfile.readline().decode().strip(), "")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        proxy.calls.append((method, url.hostname))
        is_signed_in = headers.pop("proxy-authorization", None) == LOGIN
        if status := proxy.refusal if is_signed_in else 407:
            self._refuse(status, int(headers.get("content-length", 0)))
            return
        with socket.create_connection(("127.0.0.1", url.port)) as server, suppress(OSError):
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                head = [f"{method} {url.path or '/'}?{url.query} {version}"]
                head += [f"{name}: {value}" for name, value in headers.items()]
                server.sendall("\r\n".join([*head, "", ""]).encode())
            _relay(self.connection, server)

    def _refuse(self, status, unread):
        """The body is the worst that a proxy could send: it reads as a wallet's refusal."""
        while unread:
            unread -= len(self.rfile.read(unread)) or unread
        head = f"HTTP/1.1 {status} No\r\nConnection: close\r\n\r\n"
        self.wfile.write(head.encode() + b'{"status": "refused"}')


def _relay(client, server):
    other = {client: server, server: client}
    while ready := select.select(other, [], [], 30)[0]:
        if not (data := ready[0].recv(65536)):
            return
        other[ready[0]].sendall(data)
