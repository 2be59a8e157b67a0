"""What the routes depend on: the gateway's components, the caller, and parsed ids and bodies."""

import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from opentelemetry.trace import SpanKind
from pydantic import AfterValidator, BeforeValidator
from starlette.requests import HTTPConnection

from cashout_contracts import base
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Time, read_id
from cashout_contracts.keys import path_of
from cashout_contracts.parsing import decode
from cashout_contracts.topics import Topic
from cashout_gateway.api.auth import Caller, TokenVerifier
from cashout_gateway.api.fair_share import FairShare
from cashout_gateway.api.limits import RateLimit
from cashout_gateway.backlog import Backlog
from cashout_gateway.exposure import Exposure
from cashout_gateway.problems import ProblemError
from cashout_gateway.reads.pages import PageQuery
from cashout_gateway.request_reply import RequestReply
from cashout_gateway.stream.sockets import SocketHub
from cashout_pricing.terms import Terms
from cashout_runtime.trace_context import read_trace
from cashout_runtime.tracing import Spans
from cashout_store.database import Database


@dataclass(frozen=True)
class Gateway:
    database: Database
    staff_database: Database
    """With a few connections of its own, so that no report can keep a tap waiting for one."""
    terms: Terms
    verifier: TokenVerifier
    rate_limit: RateLimit
    fair_share: FairShare
    backlog: Backlog
    request_reply: RequestReply
    hub: SocketHub
    exposure: Exposure
    links: dict[str, str]

    def authenticate(self, token: str) -> Caller:
        """Verify the token, and count the request against its subject's rate limit."""
        caller = self.verifier.verify(token)
        self.rate_limit.check((caller.provider.name, caller.subject))
        return caller


def gateway_of(connection: HTTPConnection) -> Gateway:
    gateway: Gateway = connection.app.state.gateway
    return gateway


async def send_request(
    request: Request, topic: Topic, message: base.Request, *, shed_load: bool = True
) -> base.Model | None:
    """Publish the message and return its reply, or None if no reply comes in time.

    With `shed_load`, it is refused as `overloaded` while its bet's commands wait too long.
    """
    gateway = gateway_of(request)
    if shed_load:
        gateway.backlog.admit(message.bet_id)
    with Spans("ask", SpanKind.SERVER) as spans:
        traceparent = spans.start(trace_of(request), correlation_id=message.correlation_id)
        return await gateway.request_reply.request(
            topic, message.bet_id.encode(), message, traceparent
        )


def trace_of(request: Request) -> str | None:
    return read_trace((name.decode("latin-1"), value) for name, value in request.headers.raw)


def bearer_token(connection: HTTPConnection) -> str | None:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class _Bearer(HTTPBearer):
    """Subclassed so that the OpenAPI document shows the scheme."""

    async def __call__(self, request: HTTPConnection) -> Any:
        if not (token := bearer_token(request)):
            raise ProblemError(401, "unauthorized", detail="Send a bearer token")
        return gateway_of(request).authenticate(token)


def _path_id(encoded: str) -> str:
    return read_id(unquote(encoded.encode("latin-1"), errors="strict"))


Authenticated = Annotated[Caller, Depends(_Bearer(bearerFormat="JWT", scheme_name="bearer"))]
PathId = Annotated[str, Path(), AfterValidator(_path_id)]
QueryId = Annotated[str, Query(), AfterValidator(read_id)]


def needs_scope(*scopes: str) -> Callable[[Caller], Coroutine[Any, Any, Caller]]:
    """Any one of the scopes is enough."""

    async def check(caller: Authenticated) -> Caller:
        if not caller.provider.grants_scopes:
            raise ProblemError(
                403, "forbidden", detail="The token is not from the staff's provider"
            )
        if caller.scopes.isdisjoint(scopes):
            detail = f"The token lacks the scope {' or '.join(scopes)}"
            raise ProblemError(403, "forbidden", detail=detail)
        return caller

    return check


Operator = Annotated[Caller, Depends(needs_scope("operator"))]

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9998, 1, 1, tzinfo=UTC)

# The plus of an offset that was not percent-encoded arrives as a space.
_QueryTime = Annotated[Time, BeforeValidator(lambda t: re.sub(r"(:[\d.]+) (?=\d)", r"\1+", t))]


async def _page_query(
    start: Annotated[_QueryTime | None, Query(alias="from")] = None,
    end: Annotated[_QueryTime | None, Query(alias="to")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    cursor: str = "",
) -> PageQuery:
    page = PageQuery(start or _EARLIEST, end or _LATEST, limit)
    if page.start > page.end:
        raise InvalidMessageError("from", "is later than to")
    return page.at_cursor(cursor) if cursor else page


Page = Annotated[PageQuery, Depends(_page_query)]


async def refuse_unknown_parameters(request: HTTPConnection) -> None:
    """A filter that was dropped in silence would give a wrong answer that looks right."""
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


class _DecimalRequest(Request):
    async def json(self) -> Any:
        return decode(await self.body())


class DecimalRoute(APIRoute):
    """Parses a JSON body as a Kafka message is parsed, so that no amount becomes a float."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_with_decimals(request: Request) -> Response:
            return await handle(_DecimalRequest(request.scope, request.receive))

        return handle_with_decimals
