"""Read-only routes for support."""

from fastapi import Depends, Request, Response

from cashout_contracts.back_office import AttemptPage, OfferPage
from cashout_contracts.console import Matches
from cashout_contracts.http import BetPage
from cashout_gateway.common.bets import BetQuery, read_bet_page
from cashout_gateway.common.dependencies import PathId, gateway_of
from cashout_gateway.common.problems import json_response
from cashout_gateway.common.routing import api_router
from cashout_gateway.staff.dependencies import Page, QueryId, durable_read, needs_scope, staff_read
from cashout_gateway.staff.reads.support import read_attempts, read_offers, search

router = api_router("support", dependencies=[Depends(needs_scope("support"))])


@router.get("/search", response_model=Matches)
async def search_ids(request: Request, id: QueryId) -> Response:
    """Find the account that has exactly this account id, bet id, key or correlation id."""
    async with staff_read(request) as connection:
        return json_response(await search(connection, id))


@router.get("/accounts/{account_id}/attempts", response_model=AttemptPage)
async def list_attempts(
    request: Request,
    account_id: PathId,
    page: Page,
    bet_id: QueryId | None = None,
    steps: bool = False,
) -> Response:
    """List each cashout and order that the account tried, with refusals, repeats and evidence.

    With `steps`, each step of an order is also listed by itself, at the time of its decision.
    """
    async with durable_read(request, snapshot=True) as connection:
        return json_response(await read_attempts(connection, account_id, bet_id, page, steps=steps))


@router.get("/accounts/{account_id}/offers", response_model=OfferPage)
async def list_offers(
    request: Request, account_id: PathId, page: Page, bet_id: QueryId | None = None
) -> Response:
    """List the answers to the account's requests for quotes, both offers and refusals."""
    async with staff_read(request) as connection:
        return json_response(await read_offers(connection, account_id, bet_id, page))


@router.get("/accounts/{account_id}/bets", response_model=BetPage)
async def list_account_bets(request: Request, account_id: PathId, query: BetQuery) -> Response:
    """List the account's bets as its customer sees them, newest first."""
    return json_response(
        await read_bet_page(gateway_of(request), account_id, query, staff=request.user)
    )
