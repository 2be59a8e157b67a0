"""A customer's device: plain HTTP and a WebSocket, with none of our client code."""

import json
import time
from contextlib import contextmanager
from urllib.parse import quote

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.checks import expect
from tests.support.waiting import TIMEOUT_SECONDS


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def path(bet, *rest):
    return "/v1/bets/" + "/".join(quote(part, safe="") for part in (bet["bet_id"], *rest))


def answered(response, code=200, /, **fields):
    """Assert a status and some fields, and return the body."""
    __tracebackhide__ = True
    assert response.status_code == code, response.text
    return expect(response.json(), **fields)


def refused(response, status, reason, **fields):
    __tracebackhide__ = True
    problem = answered(response, status, status=status, reason=reason, **fields)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["title"]
    return problem


def socket_to(gateway, **options):
    return connect(f"{gateway.url.replace('http', 'ws')}/v1/stream", proxy=None, **options)


def frames_until(socket, **fields):
    """Every frame up to and including the next that has these fields."""
    deadline, frames = time.monotonic() + TIMEOUT_SECONDS, []
    while not frames or not fields.items() <= frames[-1].items():
        frames.append(json.loads(socket.recv(deadline - time.monotonic())))
    return frames


def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        frames_until(socket, type="never sent")
    return closed.value.rcvd.code


class Customer:
    def __init__(self, http, gateway, sportsbook, account_id, token):
        self.account_id = account_id
        self.token = token
        self._http = http
        self._gateway = gateway
        self._sportsbook = sportsbook

    def place(self, *market_ids, **fields):
        return self._sportsbook.place(*market_ids, account_id=self.account_id, **fields)

    def get(self, route, **params):
        url = self._gateway.url + route
        return self._http.get(url, params=params or None, headers=bearer(self.token))

    def post(self, route, headers=None, **options):
        headers = bearer(self.token) | (headers or {})
        return self._http.post(self._gateway.url + route, headers=headers, **options)

    def call(self, method, route, headers=None, **options):
        url, headers = self._gateway.url + route, bearer(self.token) | (headers or {})
        return self._http.request(method, url, headers=headers, **options)

    def quote(self, bet, **body):
        return self.post(path(bet, "quotes"), json=body or None)

    def offer(self, bet, **body):
        return answered(self.quote(bet, **body), type="quote.offered")

    def take(self, offer, key="k1", **terms):
        body = {"offer_token": offer["offer_token"], **terms}
        return self.post(path(offer, "cashouts"), {"Idempotency-Key": key}, json=body)

    def operation(self, bet, key="k1"):
        return self.get(path(bet, "cashouts", key))

    @contextmanager
    def stream(self, **options):
        with socket_to(self._gateway, additional_headers=bearer(self.token), **options) as socket:
            frames_until(socket, type="stream.ready")
            yield socket
