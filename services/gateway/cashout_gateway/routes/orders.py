"""Placing and cancelling standing orders. Both can be sent again, and then show the order now."""

from typing import Any

from fastapi import APIRouter, Request, Response

from cashout_contracts.bets import BetStatus
from cashout_contracts.http import OrderBody
from cashout_contracts.orders import CancelOrder, OrderResult, PlaceOrder
from cashout_contracts.topics import Topic
from cashout_gateway.context import ExactRoute, PathId, SignedIn, ask
from cashout_gateway.exchange import new_correlation_id
from cashout_gateway.problems import documented, refusal, reply

router = APIRouter(tags=["orders"], route_class=ExactRoute)

_PATH = "/bets/{bet_id}/orders/{order_id}"
_RESPONSES: dict[int | str, dict[str, Any]] = {
    202: {"model": OrderResult, "description": "Not known yet: send it again"},
    **documented(404, 409),
}


@router.put(_PATH, response_model=OrderResult, responses=_RESPONSES)
async def place_order(
    request: Request, caller: SignedIn, bet_id: PathId, order_id: PathId, body: OrderBody
) -> Response:
    address = _address(caller.account_id, bet_id, order_id)
    return await _decide(request, PlaceOrder(**address, **dict(body)))


@router.delete(_PATH, response_model=OrderResult, responses=_RESPONSES)
async def cancel_order(
    request: Request, caller: SignedIn, bet_id: PathId, order_id: PathId
) -> Response:
    """A step that is in its in-play delay may still fill."""
    return await _decide(request, CancelOrder(**_address(caller.account_id, bet_id, order_id)))


def _address(account_id: str, bet_id: str, order_id: str) -> dict[str, Any]:
    ids = {"account_id": account_id, "bet_id": bet_id, "order_id": order_id}
    return ids | {"correlation_id": new_correlation_id()}


async def _decide(request: Request, command: PlaceOrder | CancelOrder) -> Response:
    # A cancel has no quote to outlive, and turning it away would leave the order working.
    answer = await ask(request, Topic.COMMANDS, command, shed=isinstance(command, PlaceOrder))
    if not isinstance(answer, OrderResult):
        address = command.model_dump(include={"bet_id", "order_id", "correlation_id"})
        return reply(OrderResult(command=command.type, status=BetStatus.PENDING, **address), 202)
    if answer.status is not BetStatus.APPLIED:
        raise refusal(answer)
    return reply(answer)
