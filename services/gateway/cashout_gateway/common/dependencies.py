"""What the routes depend on: the gateway's components, the caller, and parsed ids and bodies."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Path, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from opentelemetry.trace import SpanKind
from pydantic import AfterValidator
from starlette.requests import HTTPConnection

from cashout_contracts import base
from cashout_contracts.fields import read_id
from cashout_contracts.parsing import decode
from cashout_gateway.common.auth import Caller, TokenVerifier
from cashout_gateway.common.backlog import Backlog
from cashout_gateway.common.limits import PricingLimit, RateLimit
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.common.request_reply import RequestReply
from cashout_pricing.terms import Terms
from cashout_runtime.trace_context import read_trace
from cashout_runtime.tracing import Spans
from cashout_store.database import Database


@dataclass(frozen=True)
class Gateway:
    database: Database
    staff_database: Database
    """Staff have a few connections of their own, so that a slow report never delays a customer."""
    terms: Terms
    verifier: TokenVerifier
    rate_limit: RateLimit
    pricing_limit: PricingLimit
    backlog: Backlog
    request_reply: RequestReply

    def authenticate(self, token: str) -> Caller:
        """Verify the token, and count the request against its subject's rate limit."""
        caller = self.verifier.verify(token)
        self.rate_limit.check((caller.provider.name, caller.subject))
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
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class _Bearer(HTTPBearer):
    """Authenticates the caller. It extends `HTTPBearer` so that OpenAPI shows the scheme."""

    async def __call__(self, request: HTTPConnection) -> Any:
        if not (token := bearer_token(request)):
            raise ProblemError(401, "unauthorized", detail="Send a bearer token")
        return gateway_of(request).authenticate(token)


def _path_id(encoded: str) -> str:
    return read_id(unquote(encoded.encode("latin-1"), errors="strict"))


Authenticated = Annotated[Caller, Depends(_Bearer(bearerFormat="JWT", scheme_name="bearer"))]
PathId = Annotated[str, Path(), AfterValidator(_path_id)]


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
