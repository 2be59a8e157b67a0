"""Snapshots of the caller's bets."""

from fastapi import APIRouter, Request, Response

from cashout_contracts.http import BetPage, BetSnapshot
from cashout_gateway.common.bet_pages import BetQuery, bet_page, read_details
from cashout_gateway.common.dependencies import Authenticated, PathId, gateway_of
from cashout_gateway.common.problems import json_response, problem_responses
from cashout_gateway.common.published import UnpublishedChanges
from cashout_gateway.customer.reads import owned_bet

router = APIRouter(tags=["bets"])


@router.get("/bets", response_model=BetPage)
async def list_bets(request: Request, caller: Authenticated, query: BetQuery) -> Response:
    """The account's bets, newest first."""
    gateway = gateway_of(request)
    gateway.pricing_limit.check(caller.account_id)
    return json_response(await bet_page(gateway, caller.account_id, query))


@router.get("/bets/{bet_id}", response_model=BetSnapshot, responses=problem_responses(404))
async def get_bet(request: Request, caller: Authenticated, bet_id: PathId) -> Response:
    gateway = gateway_of(request)
    async with gateway.database.transaction(snapshot=True) as connection:
        bet = await owned_bet(connection, caller.account_id, bet_id)
        snapshot_of = await read_details(connection, [bet], gateway.terms)
        unpublished = await UnpublishedChanges.read(connection, [bet_id])
    await unpublished.wait(gateway.database)
    return json_response(snapshot_of(bet))
