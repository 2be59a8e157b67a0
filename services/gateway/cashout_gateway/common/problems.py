"""Turns every error into an RFC 9457 problem response with a `reason`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from cashout_contracts.base import Model
from cashout_contracts.bets import BetResult
from cashout_contracts.cashouts import CashoutResult
from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_contracts.http import Problem
from cashout_contracts.orders import OrderResult
from cashout_contracts.quotes import QuoteUnavailable
from cashout_contracts.reasons import Reason
from cashout_runtime.logs import log

MEDIA_TYPE = "application/problem+json"

# Every other reason is a business refusal, and has the status 409.
_STATUS_OF_REASON: Mapping[str, int] = {
    Reason.INVALID_MESSAGE: 400,
    Reason.OWN_ACCOUNT: 403,
    Reason.BET_NOT_FOUND: 404,
    Reason.CASHOUT_NOT_FOUND: 404,
    Reason.IDEMPOTENCY_KEY_REUSED: 422,
    Reason.DEPENDENCY_FAILED: 503,
}
# Python 3.13 renames two statuses. Answers and the OpenAPI document must not depend on that.
_TITLES = {status.value: status.phrase for status in HTTPStatus} | {
    413: "Request Entity Too Large",
    422: "Unprocessable Entity",
}


class ProblemError(Exception):
    def __init__(self, status: int, reason: str, retry_seconds: int = 1, **fields: Any) -> None:
        self.problem = Problem(title=_TITLES[status], status=status, reason=reason, **fields)
        self._retry_seconds = retry_seconds

    def response(self) -> Response:
        status = self.problem.status
        headers = {"Retry-After": str(self._retry_seconds)} if status in (429, 503) else {}
        if status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return Response(self.problem.to_json(), status, headers, MEDIA_TYPE)


def problem_for(answer: CashoutResult | QuoteUnavailable | OrderResult | BetResult) -> ProblemError:
    reason = str(answer.reason)
    return ProblemError(
        _STATUS_OF_REASON.get(reason, 409),
        reason,
        cause=getattr(answer, "cause", None),
        field=answer.field,
        detail=answer.detail,
        result=answer,
    )


def invalid_cursor() -> InvalidMessageError:
    return InvalidMessageError("cursor", "is not a next_cursor of this route")


def json_response(model: Model, status: int = 200) -> Response:
    return Response(model.to_json(), status, media_type="application/json")


def problem_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe, for OpenAPI, the problem responses with these statuses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {s: {"description": _TITLES[s], "content": content} for s in statuses}


def add_error_handlers(app: FastAPI) -> None:
    for kind in (ProblemError, CashoutError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _respond)


async def _respond(_: Request, error: Exception) -> Response:
    match error:
        case ProblemError():
            return error.response()
        case InvalidMessageError():
            return _invalid(error.field, error.detail)
        case RequestValidationError():
            fault = error.errors()[0]
            if isinstance(cause := fault.get("ctx", {}).get("error"), InvalidMessageError):
                return _invalid(cause.field, cause.detail)
            field = ".".join(map(str, fault["loc"][1:])) or "message"
            return _invalid(field, fault["msg"].removeprefix("Value error, "))
        case HTTPException(__cause__=InvalidMessageError() as cause):  # From parsing the body.
            return _invalid(cause.field, cause.detail)
        case HTTPException():
            reason = HTTPStatus(error.status_code).name.lower()
            response = ProblemError(error.status_code, reason).response()
            response.headers.update(error.headers or {})
            return response
    log.warning("request failed", error=str(error))
    return ProblemError(503, Reason.DEPENDENCY_FAILED).response()


def _invalid(field: str, detail: str) -> Response:
    return ProblemError(400, Reason.INVALID_MESSAGE, field=field, detail=detail).response()
