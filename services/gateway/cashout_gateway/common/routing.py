"""The steps that every route of the API takes before it runs."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response, params
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.keys import path_of
from cashout_contracts.parsing import decode
from cashout_gateway.common.dependencies import bearer_token, gateway_of
from cashout_gateway.common.problems import ProblemError, problem_responses


def api_router(tag: str, dependencies: Sequence[params.Depends] = ()) -> APIRouter:
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        dependencies=dependencies,
        responses=problem_responses(400, 401, 403, 413, 429, 503),
        route_class=_Route,
    )


class _DecimalRequest(Request):
    async def json(self) -> Any:
        """Parse the body as a Kafka message is parsed, so that no amount becomes a float."""
        return decode(await self.body())


class _Route(APIRoute):
    """The steps are not FastAPI dependencies, because solving one costs more than the step."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, known = super().get_route_handler(), _query_names(self.dependant)

        async def check_and_handle(request: Request) -> Response:
            if not (token := bearer_token(request)):
                raise ProblemError(401, "unauthorized", detail="Send a bearer token")
            gateway = gateway_of(request)
            request.scope["user"] = caller = gateway.authenticate(token)
            if request.scope["query_string"]:
                _refuse_unknown_parameters(request, known)
            pool = gateway.staff_requests if caller.is_staff else gateway.requests
            with pool.hold(caller.id):
                return await handle(_DecimalRequest(request.scope, request.receive))

        return check_and_handle


def _refuse_unknown_parameters(request: Request, known: list[str]) -> None:
    """An ignored filter would give a misleading answer."""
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
