"""The routes that place and cancel standing orders. A repeat returns the order's current state."""

from typing import Any

from fastapi import Request, Response

from cashout_contracts.bets import BetStatus
from cashout_contracts.http import OrderBody
from cashout_contracts.orders import CancelOrder, OrderResult, PlaceOrder
from cashout_gateway.common.dependencies import Authenticated, PathId, send_request
from cashout_gateway.common.problems import json_response, problem_for, problem_responses
from cashout_gateway.common.request_reply import new_correlation_id
from cashout_gateway.common.routing import api_router

router = api_router("orders")

_PATH = "/bets/{bet_id}/orders/{order_id}"
_RESPONSES: dict[int | str, dict[str, Any]] = {
    202: {"model": OrderResult, "description": "Not known yet: send it again"},
    **problem_responses(404, 409),
}


@router.put(_PATH, response_model=OrderResult, responses=_RESPONSES)
async def place_order(
    request: Request, caller: Authenticated, bet_id: PathId, order_id: PathId, body: OrderBody
) -> Response:
    ids = _command_ids(caller.account_id, bet_id, order_id)
    return await _send_command(request, PlaceOrder(**ids, **dict(body)))


@router.delete(_PATH, response_model=OrderResult, responses=_RESPONSES)
async def cancel_order(
    request: Request, caller: Authenticated, bet_id: PathId, order_id: PathId
) -> Response:
    """Cancel an order. A step that is in its in-play delay may still fill."""
    return await _send_command(
        request, CancelOrder(**_command_ids(caller.account_id, bet_id, order_id))
    )


def _command_ids(account_id: str, bet_id: str, order_id: str) -> dict[str, Any]:
    ids = {"account_id": account_id, "bet_id": bet_id, "order_id": order_id}
    return ids | {"correlation_id": new_correlation_id()}


async def _send_command(request: Request, command: PlaceOrder | CancelOrder) -> Response:
    # A cancel is sent even during a backlog. It cannot expire, and without it the order may fill.
    answer = await send_request(request, command, shed_load=isinstance(command, PlaceOrder))
    if not isinstance(answer, OrderResult):
        ids = command.model_dump(include={"bet_id", "order_id", "correlation_id"})
        return json_response(
            OrderResult(command=command.type, status=BetStatus.PENDING, **ids), 202
        )
    if answer.status is not BetStatus.APPLIED:
        raise problem_for(answer)
    return json_response(answer)
