"""The steps that every request goes through before it reaches its route."""

from fastapi import Request
from fastapi.dependencies.models import Dependant
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.keys import path_of
from cashout_gateway.common.problems import ProblemError

MAX_BODY_BYTES = 16 * 1024

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'",
    "x-content-type-options": "nosniff",
    # A cached "not seen yet" or an old snapshot would be shown as if it were current.
    "cache-control": "no-store",
}


class RequestMiddleware:
    """Prepares an API request for routing, and sets the headers of every response.

    It also replaces the plain-text 413 of Starlette's body limit with a problem response.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if scope["path"].startswith("/v1/"):
            # An id may contain a slash, so routes match the encoded path and decode each id.
            scope["path"] = scope["raw_path"].decode("latin-1")
            # Treat every body as JSON, since curl labels it a form by default. This does not
            # allow cross-site forgery, because the token is never a cookie.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        is_too_large = False

        async def send_with_headers(message: Message) -> None:
            nonlocal is_too_large
            if message["type"] == "http.response.start":
                is_too_large = message["status"] == 413
                MutableHeaders(scope=message).update(_HEADERS)
            if not is_too_large:
                await send(message)

        await self._app(scope, receive, send_with_headers)
        if is_too_large:
            detail = f"The body is larger than {MAX_BODY_BYTES} bytes"
            response = ProblemError(413, "body_too_large", detail=detail).response()
            response.headers.update(_HEADERS)
            await response(scope, receive, send)


async def read_body(request: HTTPConnection) -> None:
    """Apply the body limit before the route acts, even if the route takes no body.

    Starlette checks the size only as a body is read. It would let a DELETE run, then answer 413.
    """
    if isinstance(request, Request):
        await request.body()


async def refuse_unknown_parameters(request: HTTPConnection) -> None:
    """Refuse an unknown query parameter. An ignored filter would give a misleading answer."""
    if request.scope["type"] != "http" or not request.scope["query_string"]:
        return
    known = _query_names(request.scope["route"].dependant)
    for name in request.query_params:
        if name not in known:
            names = ", ".join(known) or "it has none"
            detail = f"is not one of this route's parameters: {names}"
            raise InvalidMessageError(path_of([name]), detail)
        if len(set(request.query_params.getlist(name))) > 1:
            raise InvalidMessageError(name, "is given twice, with different values")


def _query_names(dependant: Dependant) -> list[str]:
    own = [parameter.alias for parameter in dependant.query_params]
    return own + [name for each in dependant.dependencies for name in _query_names(each)]
