"""Read-only routes for finance. Support may read them too."""

from datetime import timedelta

from fastapi import Depends, Request, Response

from cashout_contracts.back_office import LedgerPage
from cashout_contracts.console import DayTotals, UnconfirmedPage
from cashout_contracts.errors import InvalidMessageError
from cashout_gateway.common.problems import json_response
from cashout_gateway.common.routing import api_router
from cashout_gateway.staff.dependencies import Page, durable_read, needs_scope
from cashout_gateway.staff.reads.finance import read_day_totals, read_ledger, read_unconfirmed

router = api_router("finance", dependencies=[Depends(needs_scope("finance", "support"))])

_MAX_DAYS = 92


@router.get("/ledger", response_model=LedgerPage)
async def list_ledger(request: Request, page: Page) -> Response:
    async with durable_read(request) as connection:
        return json_response(await read_ledger(connection, page))


@router.get("/ledger/days", response_model=DayTotals)
async def list_day_totals(request: Request, page: Page) -> Response:
    """Add up the ledger by day and currency, for a period of up to 92 days."""
    if page.end - page.start > timedelta(days=_MAX_DAYS):
        raise InvalidMessageError("to", f"must be given, and at most {_MAX_DAYS} days after from")
    async with durable_read(request) as connection:
        return json_response(await read_day_totals(connection, page))


@router.get("/ledger/unconfirmed", response_model=UnconfirmedPage)
async def list_unconfirmed(request: Request, page: Page) -> Response:
    """List the entries that the wallet has not confirmed. With no wallet, there are none."""
    async with durable_read(request, snapshot=True) as connection:
        return json_response(await read_unconfirmed(connection, page))
