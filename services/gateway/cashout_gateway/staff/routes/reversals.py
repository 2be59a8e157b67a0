"""The routes with which operators find cashouts and reverse one."""

from typing import Any

from fastapi import Request, Response

from cashout_contracts.bets import BetResult, BetStatus
from cashout_contracts.cashouts import ReverseCashout
from cashout_contracts.console import CashoutPage, PaidCashouts
from cashout_contracts.controls import Scope
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.http import ReversalBody
from cashout_contracts.reasons import Reason
from cashout_gateway.common.auth import Caller
from cashout_gateway.common.dependencies import PathId, gateway_of, send_request
from cashout_gateway.common.problems import (
    ProblemError,
    json_response,
    problem_for,
    problem_responses,
)
from cashout_gateway.common.request_reply import new_correlation_id
from cashout_gateway.common.routing import api_router
from cashout_gateway.staff.dependencies import (
    Operator,
    Page,
    QueryId,
    command_read,
    durable_read,
    staff_read,
)
from cashout_gateway.staff.reads.cashouts import (
    read_bet_of_cashout,
    read_cashout_ids,
    read_paid_cashouts,
)
from cashout_gateway.staff.reads.paging import cursor_after
from cashout_reversals.pages import read_page
from cashout_reversals.preview import totals_of
from cashout_reversals.search import Position, Search
from cashout_store.database import SEARCH_SETTINGS, require_standby

router = api_router("reversals")

_RESPONSES: dict[int | str, dict[str, Any]] = {
    202: {"model": BetResult, "description": "It waits for a second operator, or is not known yet"},
    **problem_responses(404, 409),
}


@router.get(
    "/bets/{bet_id}/cashouts", response_model=PaidCashouts, responses=problem_responses(404)
)
async def list_paid_cashouts(request: Request, caller: Operator, bet_id: PathId) -> Response:
    """List the cashouts that a bet of any account has paid, with their reversals."""
    async with durable_read(request, snapshot=True) as connection:
        if not (paid := await read_paid_cashouts(connection, bet_id, caller.subject)):
            raise ProblemError(404, Reason.BET_NOT_FOUND)
        return json_response(paid)


@router.get("/cashouts", response_model=CashoutPage)
async def find_cashouts(
    request: Request,
    caller: Operator,
    page: Page,
    market_id: QueryId | None = None,
    group: QueryId | None = None,
) -> Response:
    """List the cashouts paid on a market or a group, and what reversing them all would move."""
    if market_id and not group:
        search = Search(Scope.MARKET, market_id, page.start, page.end)
    elif group and not market_id:
        search = Search(Scope.GROUP, group, page.start, page.end)
    else:
        raise InvalidMessageError("market_id", "or group must be given, but not both")
    found = await read_page(
        staff_read(request, SEARCH_SETTINGS, snapshot=True),
        search,
        caller.subject,
        gateway_of(request).terms,
        after=Position(*page.after) if page.after else None,
        limit=page.limit,
    )
    return json_response(
        CashoutPage(
            cashouts=tuple(found.cashouts),
            totals=totals_of(found.cashouts),
            is_known=found.is_known,
            is_offering=None if page.after else found.is_offering,
            next_cursor=cursor_after(found.next_after) if found.next_after else None,
        )
    )


@router.post("/cashouts/{cashout_id}/reversal", response_model=BetResult, responses=_RESPONSES)
async def reverse_cashout_by_id(
    request: Request, caller: Operator, cashout_id: PathId, body: ReversalBody | None = None
) -> Response:
    """Undo a cashout, and hold its bet. A repeat changes nothing."""
    async with command_read(request) as connection:
        bet_id = await read_bet_of_cashout(connection, cashout_id)
    if bet_id is None:
        raise ProblemError(404, Reason.CASHOUT_NOT_FOUND)
    return await _reverse(request, caller, bet_id, cashout_id, body or ReversalBody())


@router.post(
    "/bets/{bet_id}/cashouts/{key}/reversal", response_model=BetResult, responses=_RESPONSES
)
async def reverse_cashout(
    request: Request,
    caller: Operator,
    bet_id: PathId,
    key: PathId,
    body: ReversalBody | None = None,
) -> Response:
    """Undo the cashout that was paid under this key, and hold its bet."""
    async with command_read(request) as connection:
        cashout_ids = await read_cashout_ids(connection, bet_id, key)
        # If a failover lost this cashout, its id would go to the bet's next event.
        await require_standby(connection)
    if not cashout_ids:
        raise ProblemError(404, Reason.CASHOUT_NOT_FOUND)
    if len(cashout_ids) > 1:
        detail = "A tap and a step of an order both have this key. Reverse one by its cashout_id"
        raise ProblemError(409, "ambiguous_key", detail=detail)
    return await _reverse(request, caller, bet_id, cashout_ids[0], body or ReversalBody())


async def _reverse(
    request: Request, caller: Caller, bet_id: str, cashout_id: str, body: ReversalBody
) -> Response:
    ids = {"bet_id": bet_id, "cashout_id": cashout_id, "correlation_id": new_correlation_id()}
    given: dict[str, Any] = ids | dict(body)
    command = ReverseCashout(**given, actor=caller.subject, needs_approval=True)
    answer = await send_request(request, command, shed_load=False)
    if not isinstance(answer, BetResult) or answer.reason == Reason.APPROVAL_NEEDED:
        reason = Reason.APPROVAL_NEEDED if answer else None
        pending = {"command": command.type, "status": BetStatus.PENDING, "reason": reason}
        return json_response(BetResult.model_validate(pending | ids), 202)
    if answer.status is not BetStatus.APPLIED:
        raise problem_for(answer)
    return json_response(answer)
