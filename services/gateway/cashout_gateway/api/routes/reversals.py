"""Reversing a cashout, for operators."""

from fastapi import APIRouter, Request, Response

from cashout_contracts.bets import BetResult, BetStatus
from cashout_contracts.cashouts import ReverseCashout
from cashout_contracts.console import PaidCashouts
from cashout_contracts.http import ReversalBody
from cashout_contracts.reasons import Reason
from cashout_contracts.topics import Topic
from cashout_gateway.api.dependencies import (
    DecimalRoute,
    Operator,
    PathId,
    gateway_of,
    send_request,
)
from cashout_gateway.problems import ProblemError, json_response, problem_for, problem_responses
from cashout_gateway.reads.trading import read_cashout_id, read_paid_cashouts
from cashout_gateway.request_reply import new_correlation_id
from cashout_store import views
from cashout_store.database import require_standby

router = APIRouter(tags=["reversals"], route_class=DecimalRoute)


@router.get(
    "/bets/{bet_id}/cashouts", response_model=PaidCashouts, responses=problem_responses(404)
)
async def list_paid_cashouts(request: Request, _: Operator, bet_id: PathId) -> Response:
    """The cashouts that any account's bet has paid, and which of them have been reversed."""
    async with gateway_of(request).staff_database.transaction(snapshot=True) as connection:
        if not (bet := (await views.read_bets(connection, [bet_id])).get(bet_id)):
            raise ProblemError(404, Reason.BET_NOT_FOUND)
        paid = await read_paid_cashouts(connection, bet)
        await require_standby(connection)
    return json_response(paid)


@router.post(
    "/bets/{bet_id}/cashouts/{key}/reversal",
    response_model=BetResult,
    responses={
        202: {"model": BetResult, "description": "Not known yet: send it again"},
        **problem_responses(404, 409),
    },
)
async def reverse_cashout(
    request: Request,
    caller: Operator,
    bet_id: PathId,
    key: PathId,
    body: ReversalBody | None = None,
) -> Response:
    """Undo the cashout that was paid under this key. A repeat changes nothing."""
    async with gateway_of(request).database.transaction() as connection:
        cashout_id = await read_cashout_id(connection, bet_id, key)
        await require_standby(connection)  # After a failover, the id could be another event's.
    if cashout_id is None:
        raise ProblemError(404, Reason.CASHOUT_NOT_FOUND)
    command = ReverseCashout(
        bet_id=bet_id,
        correlation_id=new_correlation_id(),
        cashout_id=cashout_id,
        actor=caller.subject,
        note=body.note if body else None,
    )
    answer = await send_request(request, Topic.COMMANDS, command, shed_load=False)
    if not isinstance(answer, BetResult):
        ids = command.model_dump(include={"bet_id", "cashout_id", "correlation_id"})
        return json_response(BetResult(command=command.type, status=BetStatus.PENDING, **ids), 202)
    if answer.status is not BetStatus.APPLIED:
        raise problem_for(answer)
    return json_response(answer)
