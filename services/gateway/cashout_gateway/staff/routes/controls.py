"""The routes with which operators send stops, lifts and policies to the controls topic."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, cast

from fastapi import Header, Request, Response

from cashout_contracts.back_office import ControlState, PolicyState
from cashout_contracts.controls import ControlResult, Scope, SetControl, SetResult, SetStatus
from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_contracts.fields import MAX_COUNTER, AnyCase
from cashout_contracts.http import ControlBody, PolicyBody
from cashout_contracts.keys import unknown_fields
from cashout_contracts.policies import PolicyScope, PolicyTerms, SetPolicy
from cashout_contracts.reasons import Reason
from cashout_gateway.common.dependencies import PathId, gateway_of, trace_of
from cashout_gateway.common.problems import ProblemError, json_response, problem_responses
from cashout_gateway.common.request_reply import new_correlation_id
from cashout_gateway.common.routing import api_router
from cashout_gateway.staff.dependencies import Operator, command_read
from cashout_gateway.staff.reads.controls import read_control_sequence, read_policy_sequence
from cashout_runtime.tracing import new_traceparent
from cashout_store.database import Connection

router = api_router("controls")

_STILL_STOPPED = "Another stop still holds: its sequence is not lower, or it came later"
_NO_LONGER_STOPPED = "The same stop has ended. Send it with another sequence, or with none"
_POLICY_PATH = "/policies/{scope}/{id}"

_AnyPolicyScope = Annotated[PolicyScope, AnyCase]
_IfMatch = Annotated[
    str | None,
    Header(alias="If-Match", description="The `sequence` that the policy had when it was read"),
]


def _responses(model: type, *problems: int) -> dict[int | str, dict[str, Any]]:
    unknown = {"model": model, "description": "Not known to be in force: send it again"}
    return {202: unknown, **problem_responses(409, *problems)}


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
    """Stop cashout, or lift stops. The token's subject is recorded as the actor."""
    if body.expires_at and body.expires_at.timestamp() <= time.time():
        raise InvalidMessageError("expires_at", "has passed")
    given = dict(body) | {"sequence": 0, "correlation_id": new_correlation_id()}
    given["cancel_orders"] = (body.cancel_orders and not body.enabled) or None
    control = SetControl(scope=scope, id=id, actor=caller.subject, **given)
    sequence = body.sequence
    if sequence is None:
        sequence = await _winning_sequence(request, read_control_sequence, control)
    control = control.model_copy(update={"sequence": sequence})
    answer = await _send(request, control)
    if isinstance(answer, ControlResult) and answer.enabled is (not control.enabled):
        detail = _STILL_STOPPED if control.enabled else _NO_LONGER_STOPPED
        raise ProblemError(409, Reason.CONTROL_SUPERSEDED, detail=detail)
    ignored_fields = unknown_fields(ControlBody, await request.json()) or None
    state = dict(control) | {"set_at": _set_at(answer), "ignored_fields": ignored_fields}
    return json_response(ControlState.model_validate(state), 200 if answer else 202)


@router.put(_POLICY_PATH, response_model=PolicyState, responses=_responses(PolicyState, 412))
async def set_policy(
    request: Request,
    caller: Operator,
    scope: _AnyPolicyScope,
    id: PathId,
    body: PolicyBody,
    if_match: _IfMatch = None,
) -> Response:
    """Replace every term of a policy."""
    if if_match is not None and body.sequence is not None:
        raise InvalidMessageError("sequence", "cannot be given with If-Match")
    terms = {name: getattr(body, name) for name in PolicyTerms.model_fields}
    policy = SetPolicy(scope=scope, id=id, sequence=0, actor=caller.subject, **terms)
    return await _replace_policy(request, policy, body.sequence, if_match)


@router.delete(
    _POLICY_PATH, response_model=PolicyState, responses=_responses(PolicyState, 404, 412)
)
async def delete_policy(
    request: Request,
    caller: Operator,
    scope: _AnyPolicyScope,
    id: PathId,
    if_match: _IfMatch = None,
) -> Response:
    """Remove a policy, so that its terms come from the next scope."""
    policy = SetPolicy(scope=scope, id=id, sequence=0, actor=caller.subject)
    if await _sequence_in_force(request, policy) is None:
        raise ProblemError(404, "policy_not_found")
    return await _replace_policy(request, policy, None, if_match)


async def _replace_policy(
    request: Request, policy: SetPolicy, sequence: int | None, if_match: str | None
) -> Response:
    if if_match is not None:
        read = await _sequence_in_force(request, policy)
        tags = [tag.strip().strip('"') for tag in if_match.split(",")]
        if read is None or not {"*", str(read)}.intersection(tags):
            raise _policy_changed()
        # With the very next sequence, this change loses to any other that is already on its way.
        sequence = min(read + 1, MAX_COUNTER)
    elif sequence is None:
        sequence = await _winning_sequence(request, read_policy_sequence, policy)
    policy = policy.model_copy(
        update={"sequence": sequence, "correlation_id": new_correlation_id()}
    )
    answer = await _send(request, policy)
    if if_match is not None and answer and answer.status is SetStatus.REJECTED:
        raise _policy_changed()
    if answer and answer.replayed:
        async with command_read(request) as connection:
            latest = await read_policy_sequence(connection, policy.scope, str(policy.id))
        if latest != sequence:
            detail = f"Sequence {latest} is in force"
            raise ProblemError(409, Reason.POLICY_SUPERSEDED, detail=detail)
    state = PolicyState.model_validate(dict(policy) | {"set_at": _set_at(answer)})
    response = json_response(state, 200 if answer else 202)
    response.headers["ETag"] = f'"{sequence}"'
    return response


async def _sequence_in_force(request: Request, policy: SetPolicy) -> int | None:
    async with command_read(request) as connection:
        return await read_policy_sequence(connection, policy.scope, str(policy.id), in_force=True)


async def _winning_sequence(
    request: Request,
    read: Callable[[Connection, str, str], Awaitable[int | None]],
    sent: SetControl | SetPolicy,
) -> int:
    """Choose the time in milliseconds, or one more than the stored sequence if that is higher.

    If the database is down or busy the time is used, so that a stop can still be sent.
    """
    stored = None
    with suppress(CashoutError, ProblemError):
        async with command_read(request) as connection:
            stored = await read(connection, sent.scope, str(sent.id))
    return max(time.time_ns() // 10**6, min((stored or 0) + 1, MAX_COUNTER))


async def _send(request: Request, message: SetControl | SetPolicy) -> SetResult | None:
    """Publish the message and return its answer. This is never refused because of a backlog."""
    traceparent = trace_of(request) or new_traceparent()
    ask = gateway_of(request).request_reply.request
    return cast("SetResult | None", await ask(message, traceparent))


def _set_at(answer: SetResult | None) -> datetime | None:
    """Return when the message took effect, or None if no answer came. Raise if it was refused."""
    if answer and answer.status is not SetStatus.APPLIED:
        status = 400 if answer.status is SetStatus.INVALID else 409
        raise ProblemError(status, str(answer.reason), field=answer.field, detail=answer.detail)
    return answer.set_at if answer else None


def _policy_changed() -> ProblemError:
    return ProblemError(412, "policy_changed", detail="The policy has changed since it was read")
