"""What applies to every request: the rate limit, the body limit and the response headers."""

import math
import time
from collections import Counter
from collections.abc import Hashable

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cashout_gateway.common.problems import ProblemError

MAX_BODY_BYTES = 16 * 1024

_WINDOW_SECONDS = 10
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'",
    "x-content-type-options": "nosniff",
    # A cached "not seen yet" or an old snapshot would be shown as if it were current.
    "cache-control": "no-store",
}


class RateLimit:
    """Limits each caller's requests to this replica. Fixed windows keep its memory bounded."""

    def __init__(self, per_second: float) -> None:
        self._allowed = max(1, per_second * _WINDOW_SECONDS)
        self._window_ends = 0.0
        self._counts: Counter[Hashable] = Counter()

    def check(self, caller: Hashable) -> None:
        now = time.monotonic()
        if now >= self._window_ends:
            self._window_ends, self._counts = now + _WINDOW_SECONDS, Counter()
        self._counts[caller] += 1
        if self._counts[caller] > self._allowed:
            raise ProblemError(429, "rate_limited", math.ceil(self._window_ends - now))


class RequestMiddleware:
    """Limits the body's size, prepares API requests for routing, and sets the response headers."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        body, more = b"", True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body, more = body + message.get("body", b""), message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                detail = f"The body is larger than {MAX_BODY_BYTES} bytes"
                response = ProblemError(413, "body_too_large", detail=detail).response()
                return await response(scope, receive, send_with_headers)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        if scope["path"].startswith("/v1/"):
            # An id may hold a slash, so routes match the encoded path and decode each id.
            scope["path"] = scope["raw_path"].decode("latin-1")
            # Treat every body as JSON, since curl labels it a form by default. This does not
            # allow cross-site forgery, because the token is never a cookie.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        return await self._app(scope, replay, send_with_headers)
