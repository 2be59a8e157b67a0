"""Builds the HTTP application from its routes and pages, and writes its OpenAPI document."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from fastapi.openapi.utils import get_openapi
from starlette.types import Receive, Scope, Send

from cashout_contracts.http import Problem
from cashout_gateway import pages
from cashout_gateway.common import problems
from cashout_gateway.customer.routes import bets, cashouts, orders, stream
from cashout_gateway.middleware import RequestMiddleware
from cashout_gateway.staff.routes import controls, finance, report, reversals, support, trading

_ROUTERS = (
    bets.router,
    cashouts.router,
    orders.router,
    controls.router,
    reversals.router,
    trading.router,
    support.router,
    finance.router,
    report.router,
    pages.router,
)


class _App(FastAPI):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and scope["path"] == "/v1/stream":
            # FastAPI's layers would stay in memory for as long as each socket is open.
            scope["app"] = self
            await stream.serve(WebSocket(scope, receive, send))
        else:
            await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        return openapi()


def create_api(cors_origins: Sequence[str] = ()) -> FastAPI:
    # The Swagger and ReDoc pages are off, because they load their scripts from another site.
    app = _App(docs_url=None, redoc_url=None, redirect_slashes=False)
    problems.add_error_handlers(app)
    # The middleware that is added last sees a request first.
    app.add_middleware(RequestMiddleware)
    if cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "ETag"],
        )
    # `include_router` would make FastAPI match each request twice.
    app.router.routes += [route for router in _ROUTERS for route in router.routes]
    pages.add_pages(app)
    return app


@cache
def openapi() -> dict[str, Any]:
    document = get_openapi(title="Cashout", version=version("cashout"), routes=create_api().routes)
    schemas = document["components"]["schemas"]
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] = problem.pop("$defs") | schemas | {"Problem": problem}
    # FastAPI documents its own 422 for an invalid request, but the gateway answers with a 400.
    for name in ("HTTPValidationError", "ValidationError"):
        document["components"]["schemas"].pop(name, None)
    for path in document["paths"].values():
        for responses in (operation["responses"] for operation in path.values()):
            if "application/json" in responses.get("422", {}).get("content", ()):
                del responses["422"]
    return document
