"""The steps that every request goes through before it is routed."""

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cashout_gateway.common.problems import ProblemError

_MAX_BODY_BYTES = 16 * 1024

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; frame-ancestors 'self'",
    ),
    (b"x-content-type-options", b"nosniff"),
    # A cached "not seen yet" or an old snapshot would be shown as if it were current.
    (b"cache-control", b"no-store"),
]


class RequestMiddleware:
    """Reads a request's body, prepares it for routing, and sets the headers of every response.

    The body comes first, so that no route acts on a request that is too large or unfinished.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = MutableHeaders(scope=scope)
        if scope["path"].startswith("/v1/"):
            # An id may contain a slash, so routes match the encoded path and decode each id.
            scope["path"] = scope["raw_path"].decode("latin-1")
            # Treat every body as JSON, since curl labels it a form by default. This does not
            # allow cross-site forgery, because the token is never a cookie.
            headers["content-type"] = "application/json"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        try:
            body = await _read_body(receive, int(headers.get("content-length", 0)))
        except ClientDisconnect:
            return
        except ProblemError as error:
            await error.response()(scope, receive, send_with_headers)
            return
        unread = [{"type": "http.request", "body": body}]
        await self._app(scope, receive_again, send_with_headers)


async def _read_body(receive: Receive, declared_bytes: int) -> bytes:
    body, has_more = b"", True
    while max(declared_bytes, len(body)) <= _MAX_BODY_BYTES:
        if not has_more:
            return body
        if (message := await receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        body, has_more = body + message["body"], message["more_body"]
    detail = f"The body is larger than {_MAX_BODY_BYTES} bytes"
    raise ProblemError(413, "body_too_large", detail=detail)
