"""The limits and deadlines on connections. Every service has the same HTTP server."""

import os
import resource
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from cashout_gateway import pages
from cashout_local.stack.ports import HOST
from tests.support.customer import answered, bearer, frames_until, socket_to
from tests.support.waiting import TIMEOUT_SECONDS, eventually

HEAD = b"GET /healthz HTTP/1.1\r\nHost: h\r\n"
POST = b"POST /v1/bets/b1/quotes HTTP/1.1\r\nHost: h\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def connect():
    with ExitStack() as opened:

        def connection(replica, first_bytes=b""):
            made = socket.create_connection((HOST, replica.port), TIMEOUT_SECONDS)
            opened.enter_context(made).sendall(first_bytes)
            return made

        yield connection


def until_closed(connection):
    received = b""
    with suppress(ConnectionError):
        while more := connection.recv(65536):
            received += more
    return received


def is_closed_after(connection, more_bytes):
    try:
        connection.sendall(more_bytes)
    except ConnectionError:
        return True
    return False


@pytest.mark.parametrize("service", ["gateway", "quote", "commit"])
def test_headers_may_have_32_kib_and_no_more(engine, connect, service):
    def status(size):
        head = (HEAD + b"Connection: close\r\nCookie: ").ljust(size - 4, b"x") + b"\r\n\r\n"
        return until_closed(connect(engine.replica(service), head))[9:12]

    assert (status(32 * 1024), status(32 * 1024 + 1)) == (b"200", b"431")


def test_a_request_may_have_100_headers_and_no_more(gateway, connect):
    def status(count):
        head = HEAD + b"Connection: close\r\n" + b"A: b\r\n" * (count - 2) + b"\r\n"
        return until_closed(connect(gateway, head))[9:12]

    assert (status(100), status(101)) == (b"200", b"431")


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        (b"GET /", b"x"),
        (HEAD, b"A: b\r\n"),
        (HEAD + b"A: ", b"x"),
        (HEAD + b"\r\n" + HEAD + b"A: ", b"x"),
        (CHUNKED + b"0\r\nA: ", b"x"),
        (b"", HEAD + b"\r\n"),
    ],
    ids=["path", "headers", "one header", "second request", "trailer", "pipelined requests"],
)
def test_a_request_that_never_ends_is_cut_off(gateway, connect, start, repeated):
    connection, block = connect(gateway, start), repeated * (2**16 // len(repeated))
    assert any(is_closed_after(connection, block) for _ in range(256)), "it took 16 MB"
    assert gateway.get("/healthz")[0] == 200


def test_the_header_limit_is_for_each_request_of_a_connection(gateway, connect):
    request = HEAD + b"Cookie: " + b"x" * 20_000 + b"\r\n"
    connection = connect(gateway, (request + b"\r\n") * 2 + request + b"Connection: close\r\n\r\n")
    assert until_closed(connection).count(b"HTTP/1.1 200") == 3


def test_an_unfinished_request_has_a_deadline_and_a_socket_has_none(gateway, connect, customer):
    with customer.stream() as stream:
        silent = [connect(gateway, sent) for sent in (b"", HEAD, HEAD + b"\r\n" + HEAD)]
        slow_body = connect(gateway, POST + b"Content-Length: 9000\r\n\r\n")
        slow_second = connect(gateway, HEAD + b"\r\n")
        slow_second.recv(65536)
        slow_second.sendall(HEAD + b"A: ")
        slow = (slow_body, slow_second, connect(gateway, HEAD + b"A: "))
        eventually(
            lambda: sum(is_closed_after(each, b" ") for each in slow) == len(slow),
            "the deadline",
            timeout=30,
            every=0.2,
        )
        for connection in silent:
            until_closed(connection)
        frames_until(stream, type="bet.registered", bet_id=customer.place()["bet_id"])


def test_the_longest_idle_connections_make_room_for_new_ones(gateway, connect, customer):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    with customer.stream() as stream, socket_to(gateway) as nameless:
        before = psutil.Process(gateway.pid).num_fds()
        for _ in range(3000):
            connect(gateway, HEAD)
        answered(customer.get("/v1/bets"))
        assert gateway.get("/readyz")[0] == 200
        assert psutil.Process(gateway.pid).num_fds() < before + 2600
        with pytest.raises(ConnectionClosed):
            nameless.recv(TIMEOUT_SECONDS)
        frames_until(stream, type="bet.registered", bet_id=customer.place()["bet_id"])


def test_only_so_many_clients_may_leave_a_response_unread(gateway):
    largest = max((Path(pages.__file__).parent / "static").iterdir(), key=os.path.getsize)
    request = f"GET /static/{largest.name} HTTP/1.1\r\nHost: h\r\n\r\n".encode()
    with ExitStack() as opened:
        for _ in range(300):
            deaf = opened.enter_context(socket.socket())
            # Small segments keep the kernel's buffers small at both ends, as on a real network.
            deaf.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            deaf.connect((HOST, gateway.port))
            deaf.sendall(request * 8)
        dropped = 'cashout_connections_dropped_total{limit="unread responses"}'
        eventually(lambda: dropped in gateway.get("/metrics")[1], "a dropped connection")


@pytest.mark.parametrize("frames", [["x" * 60_000] * 100, [[""] * 5000]], ids=["bytes", "parts"])
def test_a_socket_that_sends_too_much_is_dropped(gateway, customer, frames):
    def send_all(stream):
        for frame in frames:
            stream.send(frame)
        frames_until(stream, type="stream.heartbeat")

    with (
        socket_to(gateway, additional_headers=bearer(customer.token)) as stream,
        pytest.raises(ConnectionClosed),
    ):
        send_all(stream)
