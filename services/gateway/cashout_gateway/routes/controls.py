"""The kill switch, for operators."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from cashout_contracts.back_office import ControlState
from cashout_contracts.controls import Scope, SetControl
from cashout_contracts.errors import CashoutError
from cashout_contracts.fields import AnyCase
from cashout_contracts.http import ControlBody
from cashout_contracts.topics import Topic
from cashout_gateway import reports
from cashout_gateway.auth import Caller
from cashout_gateway.context import ExactRoute, Gateway, PathId, gateway_of, needs_scope
from cashout_gateway.problems import ProblemError, documented, reply
from cashout_runtime.tracing import new_traceparent

router = APIRouter(tags=["controls"], route_class=ExactRoute)

_MAX_SEQUENCE = 2**63 - 1


@router.put(
    "/controls/{scope}/{id}",
    response_model=ControlState,
    responses={
        202: {"model": ControlState, "description": "Not known to be in force: send it again"},
        **documented(403, 409),
    },
)
async def set_control(
    request: Request,
    caller: Annotated[Caller, Depends(needs_scope("operator"))],
    scope: Annotated[Scope, AnyCase],
    id: PathId,
    body: ControlBody,
) -> Response:
    """Switch cashout off or on. The token's subject is recorded as the actor."""
    gateway = gateway_of(request)
    control = SetControl(
        scope=scope, id=id, enabled=body.enabled, sequence=0, actor=caller.account_id
    )
    sequence = body.sequence
    if sequence is None:
        stored = await _stored(gateway, control)
        sequence = max(
            time.time_ns() // 10**6, min(stored.sequence + 1, _MAX_SEQUENCE) if stored else 0
        )
    control = control.model_copy(update={"sequence": sequence})
    # It is never shed: a backlog is just when someone reaches for the switch.
    key = f"{control.scope}:{control.id}".encode()
    gateway.exchange.send(Topic.CONTROLS, key, control.type, control, new_traceparent())

    with suppress(TimeoutError):
        async with asyncio.timeout(gateway.exchange.wait_seconds):
            return reply(await _in_force(gateway, control))
    return reply(ControlState.model_validate(dict(control)), 202)


async def _in_force(gateway: Gateway, control: SetControl) -> ControlState:
    rank = (control.sequence, not control.enabled)
    while True:
        stored = await _stored(gateway, control)
        if stored and (stored.sequence, not stored.enabled) >= rank:
            if stored.enabled != control.enabled:
                detail = f"Sequence {stored.sequence} is in force"
                raise ProblemError(409, "control_superseded", detail=detail)
            return stored
        await asyncio.sleep(0.05)


async def _stored(gateway: Gateway, control: SetControl) -> ControlState | None:
    """None also if the store is down. The control can still be published, and waits in Kafka."""
    with suppress(CashoutError):
        async with gateway.database.transaction() as connection:
            return await reports.control(connection, control.scope, str(control.id))
    return None
