"""Read-only routes for traders."""

from dataclasses import asdict
from itertools import islice
from typing import Annotated

from fastapi import Depends, Query, Request, Response

from cashout_contracts.back_office import ControlPage, PolicyPage
from cashout_contracts.console import Coverage, Events, ExposurePage, MarketExposure, Sources
from cashout_contracts.controls import EVERYTHING, Scope
from cashout_contracts.fields import AnyCase
from cashout_gateway.common.dependencies import PathId, gateway_of
from cashout_gateway.common.problems import json_response
from cashout_gateway.common.routing import api_router
from cashout_gateway.staff.dependencies import Page, QueryId, needs_scope, staff_read
from cashout_gateway.staff.exposure import Exposure, count_live_bets
from cashout_gateway.staff.reads import controls, markets
from cashout_store.database import SEARCH_SETTINGS

router = api_router("trading", dependencies=[Depends(needs_scope("operator"))])


@router.get("/controls", response_model=ControlPage)
async def list_controls(request: Request, page: Page, history: bool = False) -> Response:
    """List the holds that keep cashout off now. With `history`, list every stop and lift."""
    async with staff_read(request) as connection:
        return json_response(await controls.read_controls(connection, page, history=history))


@router.get("/policies", response_model=PolicyPage)
async def list_policies(request: Request, page: Page, history: bool = False) -> Response:
    """List the policies in force. With `history`, list every version of every policy."""
    async with staff_read(request) as connection:
        return json_response(await controls.read_policies(connection, page, history=history))


@router.get("/controls/{scope}/{id}/coverage", response_model=Coverage)
async def get_coverage(request: Request, scope: Annotated[Scope, AnyCase], id: PathId) -> Response:
    """Count the markets and live bets that this control covers, whether or not it is set."""
    id_ = EVERYTHING if scope is Scope.ALL else id
    async with staff_read(request, SEARCH_SETTINGS) as connection:
        off = await controls.read_longest_hold(connection, scope, id_)
        if scope in (Scope.ACCOUNT, Scope.BET):
            bets = await count_live_bets(connection, scope, id_)
            return json_response(Coverage(bets=bets, switched_off=off))
        market_count = await markets.count_markets(connection, scope, id_)
    count = await _exposure(request).read()
    counted = {"bets": count.covered[scope, id_], "as_of": count.started_at} if count else {}
    return json_response(Coverage(markets=market_count, switched_off=off, **counted))


@router.get("/events", response_model=Events)
async def find_events(request: Request, name: QueryId) -> Response:
    """Find events by name. Each word given must be the start of a word in the name."""
    async with staff_read(request, SEARCH_SETTINGS) as connection:
        return json_response(await markets.find_events(connection, name))


@router.get("/exposure", response_model=ExposurePage)
async def get_exposure(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    cursor: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    """Show the open stake and the cashout value, by market and currency."""
    if (count := await _exposure(request).read()) is None:
        return json_response(ExposurePage())
    end = cursor + limit
    totals = tuple(MarketExposure(**asdict(t)) for t in islice(count.markets.values(), cursor, end))
    next_cursor = str(end) if end < len(count.markets) else None
    page = ExposurePage(exposure=totals, as_of=count.started_at, next_cursor=next_cursor)
    return json_response(page)


@router.get("/sources", response_model=Sources)
async def list_sources(request: Request) -> Response:
    gateway = gateway_of(request)
    async with staff_read(request) as connection:
        return json_response(await markets.read_sources(connection, gateway.terms))


def _exposure(request: Request) -> Exposure:
    exposure: Exposure = request.app.state.exposure
    return exposure
