"""Serves the My bets page and the console, and tells them who has signed in."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from cashout_contracts.console import SignedIn
from cashout_gateway.common.auth import STAFF_SCOPES
from cashout_gateway.common.dependencies import Authenticated
from cashout_gateway.common.problems import json_response
from cashout_gateway.common.routing import api_router

_STATIC = Path(__file__).parent / "static"

router = api_router("sign-in")


@router.get("/me", response_model=SignedIn)
async def get_caller(caller: Authenticated) -> Response:
    """Return the token's subject, and the staff scopes that it grants."""
    scopes = tuple(scope for scope in STAFF_SCOPES if scope in caller.scopes)
    return json_response(SignedIn(subject=caller.subject, scopes=scopes))


def add_pages(app: FastAPI) -> None:
    app.mount("/static", StaticFiles(directory=_STATIC, check_dir=False))

    @app.get("/", include_in_schema=False)
    async def my_bets() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/console", include_in_schema=False)
    async def console() -> FileResponse:
        return FileResponse(_STATIC / "console.html")

    @app.get("/links.json", include_in_schema=False)
    async def links(request: Request) -> dict[str, str]:
        return dict(request.app.state.links)
