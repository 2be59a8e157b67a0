"""Read-only routes for support and finance."""

import re
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BeforeValidator

from cashout_contracts.back_office import AttemptPage, LedgerPage
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Time
from cashout_gateway import reports
from cashout_gateway.context import PathId, gateway_of, needs_scope
from cashout_gateway.problems import documented, reply
from cashout_gateway.reports import Window

router = APIRouter(
    tags=["support"], dependencies=[Depends(needs_scope("support"))], responses=documented(403)
)

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9998, 1, 1, tzinfo=UTC)

# The plus of an offset that was not percent-encoded arrives as a space.
_QueryTime = Annotated[Time, BeforeValidator(lambda t: re.sub(r" (?=\d\d:?\d\d$)", "+", str(t)))]


async def _window(
    start: Annotated[_QueryTime | None, Query(alias="from")] = None,
    end: Annotated[_QueryTime | None, Query(alias="to")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    cursor: str = "",
) -> Window:
    window = Window(start or _EARLIEST, end or _LATEST, limit)
    if window.start > window.end:
        raise InvalidMessageError("from", "is later than to")
    return window.following(cursor) if cursor else window


_Period = Annotated[Window, Depends(_window)]


@router.get("/accounts/{account_id}/attempts", response_model=AttemptPage)
async def list_attempts(request: Request, account_id: PathId, window: _Period) -> Response:
    """Every cashout and order that the account tried, with refusals and repeats."""
    async with gateway_of(request).database.transaction() as connection:
        return reply(await reports.attempts(connection, account_id, window))


@router.get("/ledger", response_model=LedgerPage)
async def list_ledger(request: Request, window: _Period) -> Response:
    async with gateway_of(request).database.transaction() as connection:
        return reply(await reports.ledger(connection, window))
