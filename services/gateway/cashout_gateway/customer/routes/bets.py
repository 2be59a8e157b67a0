"""The routes that return snapshots of the caller's bets."""

from fastapi import Request, Response

from cashout_contracts.http import BetPage, BetSnapshot
from cashout_gateway.common.bets import BetQuery, read_bet_page, read_bet_snapshot
from cashout_gateway.common.dependencies import Authenticated, PathId, gateway_of
from cashout_gateway.common.problems import json_response, problem_responses
from cashout_gateway.common.routing import api_router

router = api_router("bets")


@router.get("/bets", response_model=BetPage)
async def list_bets(request: Request, caller: Authenticated, query: BetQuery) -> Response:
    """List the account's bets, newest first."""
    gateway = gateway_of(request)
    gateway.pricing_limit.check(caller.account_id)
    return json_response(await read_bet_page(gateway, caller.account_id, query))


@router.get("/bets/{bet_id}", response_model=BetSnapshot, responses=problem_responses(404))
async def get_bet(request: Request, caller: Authenticated, bet_id: PathId) -> Response:
    return json_response(await read_bet_snapshot(gateway_of(request), caller.account_id, bet_id))
