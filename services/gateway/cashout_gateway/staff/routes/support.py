"""Read-only routes for support."""

from fastapi import APIRouter, Depends, Request, Response

from cashout_contracts.back_office import AttemptPage, OfferPage
from cashout_contracts.console import Matches
from cashout_contracts.http import BetPage
from cashout_gateway.common.bets import BetQuery, read_bet_page
from cashout_gateway.common.dependencies import PathId, gateway_of
from cashout_gateway.common.problems import json_response
from cashout_gateway.staff.dependencies import Page, QueryId, needs_scope
from cashout_gateway.staff.reads.search import search
from cashout_gateway.staff.reads.support import read_attempts, read_offers
from cashout_store.database import require_standby

router = APIRouter(tags=["support"], dependencies=[Depends(needs_scope("support"))])


@router.get("/search", response_model=Matches)
async def search_ids(request: Request, id: QueryId) -> Response:
    """Whose this account id, bet id, key or correlation id is. It must match exactly."""
    async with gateway_of(request).staff_database.transaction() as connection:
        return json_response(await search(connection, id))


@router.get("/accounts/{account_id}/attempts", response_model=AttemptPage)
async def list_attempts(
    request: Request,
    account_id: PathId,
    page: Page,
    bet_id: QueryId | None = None,
    steps: bool = False,
) -> Response:
    """Every cashout and order that the account tried, with refusals, repeats and evidence.

    With `steps`, each step of an order is also listed by itself, at the time of its decision.
    """
    async with gateway_of(request).staff_database.transaction(snapshot=True) as connection:
        attempts = await read_attempts(connection, account_id, bet_id, page, steps=steps)
        await require_standby(connection)
    return json_response(attempts)


@router.get("/accounts/{account_id}/offers", response_model=OfferPage)
async def list_offers(
    request: Request, account_id: PathId, page: Page, bet_id: QueryId | None = None
) -> Response:
    """The offers that the account was made, and those that it was refused."""
    async with gateway_of(request).staff_database.transaction() as connection:
        return json_response(await read_offers(connection, account_id, bet_id, page))


@router.get("/accounts/{account_id}/bets", response_model=BetPage)
async def list_account_bets(request: Request, account_id: PathId, query: BetQuery) -> Response:
    """The account's bets as its customer sees them, newest first."""
    return json_response(
        await read_bet_page(gateway_of(request), account_id, query, for_staff=True)
    )
