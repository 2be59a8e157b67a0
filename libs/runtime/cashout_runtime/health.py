"""The routes that every service has: `/healthz`, `/readyz` and `/metrics`."""

from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, Info, generate_latest

from cashout_runtime.loops import Progress

Check = Callable[[], str | None]
"""Returns a problem, or None."""

_CHECK_OK = Gauge("cashout_check_ok", "Whether a check of /readyz passes", ["check"])
Info("cashout_build", "The version that is running").info({"version": version("cashout")})


def health_routes(
    progress: Sequence[Progress],
    other_checks: Mapping[str, Check],
    warnings: Mapping[str, Check],
    is_stopping: Callable[[], bool],
) -> APIRouter:
    checks = {each.name: each.problem for each in progress} | dict(other_checks)
    router = APIRouter(include_in_schema=False)

    @router.get("/healthz")
    async def healthz() -> Response:
        hung = [each.name for each in progress if each.is_hung]
        return JSONResponse({"alive": not hung, "stuck": hung}, 503 if hung else 200)

    @router.get("/readyz")
    async def readyz() -> Response:
        problems = {name: check() for name, check in checks.items()}
        ready = not any(problems.values()) and not is_stopping()
        shown = {name: problem or "ok" for name, problem in problems.items()}
        warned = {name: problem for name, check in warnings.items() if (problem := check())}
        body = {"ready": ready, "checks": shown, "warnings": warned}
        return JSONResponse(body, 200 if ready else 503)

    @router.get("/metrics")
    async def metrics() -> Response:
        for name, check in checks.items():
            _CHECK_OK.labels(name).set(not check())
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return router
