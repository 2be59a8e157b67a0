"""Read-only routes for finance. Support may read them too."""

from datetime import timedelta

from fastapi import APIRouter, Depends, Request, Response

from cashout_contracts.back_office import LedgerPage
from cashout_contracts.console import DayTotals, UnconfirmedPage
from cashout_contracts.errors import InvalidMessageError
from cashout_gateway.common.dependencies import gateway_of
from cashout_gateway.common.problems import json_response
from cashout_gateway.staff.dependencies import Page, needs_scope
from cashout_gateway.staff.reads.finance import read_day_totals, read_ledger, read_unconfirmed
from cashout_store.database import require_standby

router = APIRouter(tags=["finance"], dependencies=[Depends(needs_scope("finance", "support"))])

_MAX_DAYS = 92


@router.get("/ledger", response_model=LedgerPage)
async def list_ledger(request: Request, page: Page) -> Response:
    async with gateway_of(request).staff_database.transaction() as connection:
        ledger = await read_ledger(connection, page)
        await require_standby(connection)
    return json_response(ledger)


@router.get("/ledger/days", response_model=DayTotals)
async def list_day_totals(request: Request, page: Page) -> Response:
    """Totals by day and currency, for a period of up to 92 days."""
    if page.end - page.start > timedelta(days=_MAX_DAYS):
        raise InvalidMessageError("to", f"must be given, and at most {_MAX_DAYS} days after from")
    async with gateway_of(request).staff_database.transaction() as connection:
        days = await read_day_totals(connection, page)
        await require_standby(connection)
    return json_response(days)


@router.get("/ledger/unconfirmed", response_model=UnconfirmedPage)
async def list_unconfirmed(request: Request, page: Page) -> Response:
    """The entries that the wallet has not confirmed. None, unless the notifier pays it."""
    async with gateway_of(request).staff_database.transaction(snapshot=True) as connection:
        unconfirmed = await read_unconfirmed(connection, page)
        await require_standby(connection)
    return json_response(unconfirmed)
