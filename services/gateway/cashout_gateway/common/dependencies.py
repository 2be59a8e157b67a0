"""What the routes depend on: the gateway's components, the caller, and parsed ids."""

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Path, Request
from fastapi.security import HTTPBearer
from opentelemetry.trace import SpanKind
from pydantic import AfterValidator
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from cashout_contracts import base
from cashout_contracts.fields import read_id
from cashout_gateway.common.auth import Caller, TokenVerifier
from cashout_gateway.common.backlog import Backlog
from cashout_gateway.common.limits import PricingLimit, RateLimit
from cashout_gateway.common.pools import Pool, SharedDatabase
from cashout_gateway.common.request_reply import RequestReply
from cashout_pricing.terms import Terms
from cashout_runtime.trace_context import read_trace
from cashout_runtime.tracing import Spans


@dataclass(frozen=True)
class Gateway:
    requests: Pool
    staff_requests: Pool
    """Staff have their own, so that a rush of customers never keeps a trader from a stop."""
    database: SharedDatabase
    staff_database: SharedDatabase
    """Staff have a few connections of their own, so that a slow report never delays a customer."""
    command_database: SharedDatabase
    """Operators' commands wait neither for customers nor for reports."""
    terms: Terms
    verifier: TokenVerifier
    rate_limit: RateLimit
    pricing_limit: PricingLimit
    backlog: Backlog
    request_reply: RequestReply

    def authenticate(self, token: str) -> Caller:
        """Verify the token, and count the request against its subject's rate limit."""
        caller = self.verifier.verify(token)
        self.rate_limit.check(caller.id)
        return caller


def gateway_of(connection: HTTPConnection) -> Gateway:
    gateway: Gateway = connection.app.state.gateway
    return gateway


async def send_request(
    request: Request, message: base.Request, *, shed_load: bool = True
) -> base.Model | None:
    """Publish the message and return its reply, or None if no reply comes in time.

    With `shed_load`, raise `overloaded` instead if commit is too far behind on the bet's partition.
    """
    gateway = gateway_of(request)
    if shed_load:
        gateway.backlog.check(message.bet_id)
    with Spans("ask", SpanKind.SERVER) as spans:
        traceparent = spans.start(trace_of(request), correlation_id=message.correlation_id)
        return await gateway.request_reply.request(message, traceparent)


def trace_of(request: Request) -> str | None:
    return read_trace((name.decode("latin-1"), value) for name, value in request.headers.raw)


def bearer_token(connection: HTTPConnection) -> str | None:
    # `connection.headers` would keep a copy of them for as long as a socket is open.
    headers = Headers(raw=connection.scope["headers"])
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class _Bearer(HTTPBearer):
    """Gives the caller that the route has signed in, and makes OpenAPI show the scheme."""

    async def __call__(self, request: HTTPConnection) -> Any:
        return request.user


def _path_id(encoded: str) -> str:
    return read_id(unquote(encoded.encode("latin-1"), errors="strict"))


Authenticated = Annotated[Caller, Depends(_Bearer(bearerFormat="JWT", scheme_name="bearer"))]
PathId = Annotated[str, Path(), AfterValidator(_path_id)]
