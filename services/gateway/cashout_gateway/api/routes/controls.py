"""The kill switch and the policies, for operators. Both go on the controls topic."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Request, Response

from cashout_contracts.back_office import ControlState, PolicyState
from cashout_contracts.controls import Scope, SetControl
from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_contracts.fields import AnyCase
from cashout_contracts.http import ControlBody, PolicyBody
from cashout_contracts.policies import PolicyScope, PolicyTerms, SetPolicy
from cashout_contracts.topics import Topic
from cashout_gateway.api.dependencies import (
    DecimalRoute,
    Gateway,
    Operator,
    PathId,
    gateway_of,
    trace_of,
)
from cashout_gateway.problems import ProblemError, json_response, problem_responses
from cashout_gateway.reads import trading
from cashout_runtime.tracing import new_traceparent
from cashout_store.database import Connection

router = APIRouter(tags=["controls"], route_class=DecimalRoute)

_MAX_SEQUENCE = 2**63 - 1

_Sent = TypeVar("_Sent", SetControl, SetPolicy)
_State = TypeVar("_State", ControlState, PolicyState)


def _responses(model: type[_State]) -> dict[int | str, dict[str, Any]]:
    unknown = {"model": model, "description": "Not known to be in force: send it again"}
    return {202: unknown, **problem_responses(409)}


@router.put(
    "/controls/{scope}/{id}", response_model=ControlState, responses=_responses(ControlState)
)
async def set_control(
    request: Request,
    caller: Operator,
    scope: Annotated[Scope, AnyCase],
    id: PathId,
    body: ControlBody,
) -> Response:
    """Switch cashout off or on. The token's subject is recorded as the actor."""
    if body.expires_at and body.expires_at.timestamp() <= time.time():
        raise InvalidMessageError("expires_at", "has passed")
    given = body.model_dump(exclude={"sequence"})
    control = SetControl(scope=scope, id=id, sequence=0, actor=caller.subject, **given)
    read = partial(_read_stored, gateway_of(request), trading.read_control, control)
    control = _publish(request, "", control, await _sequence(body.sequence, read))

    # The higher sequence wins. At the same sequence, off wins over on.
    rank = (control.sequence, not control.enabled)
    stored = await _wait_until(request, read, lambda s: (s.sequence, not s.enabled) >= rank)
    if stored is None:
        return json_response(ControlState.model_validate(dict(control)), 202)
    if stored.enabled != control.enabled or _ends_sooner(stored, control):
        raise _superseded("control_superseded", stored)
    return json_response(stored)


@router.put("/policies/{scope}/{id}", response_model=PolicyState, responses=_responses(PolicyState))
async def set_policy(
    request: Request,
    caller: Operator,
    scope: Annotated[PolicyScope, AnyCase],
    id: PathId,
    body: PolicyBody,
) -> Response:
    """Replace a policy. A body with no terms removes it."""
    policy = SetPolicy(scope=scope, id=id, sequence=0, actor=caller.subject, **_terms_in(body))
    read = partial(_read_stored, gateway_of(request), trading.read_policy, policy)
    policy = _publish(request, "policy:", policy, await _sequence(body.sequence, read))

    stored = await _wait_until(request, read, lambda s: s.sequence >= policy.sequence)
    if stored is None:
        return json_response(PolicyState.model_validate(dict(policy)), 202)
    if _terms_in(stored) != _terms_in(policy):
        raise _superseded("policy_superseded", stored)
    return json_response(stored)


def _ends_sooner(stored: ControlState, sent: SetControl) -> bool:
    if stored.expires_at is None:
        return False
    return sent.expires_at is None or stored.expires_at < sent.expires_at


def _terms_in(policy: PolicyTerms | PolicyState) -> dict[str, Any]:
    terms = {name: getattr(policy, name) for name in PolicyTerms.model_fields}
    return {name: value for name, value in terms.items() if value not in (None, {})}


async def _sequence(given: int | None, read: Callable[[], Awaitable[_State | None]]) -> int:
    """The caller's, or else one that wins."""
    if given is not None:
        return given
    stored = await read()
    return max(time.time_ns() // 10**6, min(stored.sequence + 1, _MAX_SEQUENCE) if stored else 0)


def _publish(request: Request, key_prefix: str, message: _Sent, sequence: int) -> _Sent:
    """It is never shed: an operator needs the kill switch most during a backlog."""
    message = message.model_copy(update={"sequence": sequence})
    key = f"{key_prefix}{message.scope}:{message.id}".encode()
    traceparent = trace_of(request) or new_traceparent()
    gateway_of(request).request_reply.send(Topic.CONTROLS, key, message.type, message, traceparent)
    return message


async def _wait_until(
    request: Request,
    read: Callable[[], Awaitable[_State | None]],
    is_decided: Callable[[_State], bool],
) -> _State | None:
    """The stored state, once it shows whether the message won. None if that takes too long."""
    with suppress(TimeoutError):
        async with asyncio.timeout(gateway_of(request).request_reply.wait_seconds):
            while True:
                if (stored := await read()) and is_decided(stored):
                    return stored
                await asyncio.sleep(0.05)
    return None


async def _read_stored(
    gateway: Gateway,
    read: Callable[[Connection, str, str], Awaitable[_State | None]],
    sent: SetControl | SetPolicy,
) -> _State | None:
    """None if there is none or the database is down. A new one can be published either way."""
    with suppress(CashoutError):
        async with gateway.database.transaction() as connection:
            return await read(connection, sent.scope, str(sent.id))
    return None


def _superseded(reason: str, stored: ControlState | PolicyState) -> ProblemError:
    return ProblemError(409, reason, detail=f"Sequence {stored.sequence} is in force")
