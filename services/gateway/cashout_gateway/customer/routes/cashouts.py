"""The routes that request a quote, commit a cashout and look up its result."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Header, Request, Response
from pydantic import AfterValidator

from cashout_contracts.cashouts import CashoutResult, CashoutStatus, CommitCashout
from cashout_contracts.errors import CashoutError
from cashout_contracts.fields import read_id
from cashout_contracts.http import CashoutBody, QuoteBody
from cashout_contracts.quotes import QuoteOffered, QuoteUnavailable, RequestQuote
from cashout_contracts.reasons import Reason
from cashout_domain.hashes import cashout_hash
from cashout_domain.quoted_keys import unquoted
from cashout_gateway.common.bets import read_owned_bet
from cashout_gateway.common.dependencies import (
    Authenticated,
    Gateway,
    PathId,
    gateway_of,
    send_request,
)
from cashout_gateway.common.problems import (
    ProblemError,
    json_response,
    problem_for,
    problem_responses,
)
from cashout_gateway.common.request_reply import new_correlation_id
from cashout_gateway.common.routing import api_router
from cashout_gateway.customer.reads import StoredCashout, read_cashout
from cashout_store.database import require_standby

router = api_router("cashouts")

_FALLBACK_SECONDS = 1


def _read_key_header(value: str) -> str:
    # Starlette reads a header as Latin-1, and the same key in a path is UTF-8.
    return read_id(unquoted(value.encode("latin-1").decode()))


_Key = Annotated[str, Header(alias="Idempotency-Key"), AfterValidator(_read_key_header)]


@router.post(
    "/bets/{bet_id}/quotes", response_model=QuoteOffered, responses=problem_responses(404, 409)
)
async def request_quote(
    request: Request, caller: Authenticated, bet_id: PathId, body: QuoteBody | None = None
) -> Response:
    """Ask for a signed offer. This moves no money, so it is always safe to ask again."""
    message = RequestQuote(
        bet_id=bet_id,
        account_id=caller.account_id,
        correlation_id=new_correlation_id(),
        cashout_stake=body.cashout_stake if body else None,
    )
    answer = await send_request(request, message)
    if answer is None:
        raise ProblemError(503, Reason.DEPENDENCY_FAILED, detail="No quote came in time")
    if isinstance(answer, QuoteUnavailable):
        raise problem_for(answer)
    return json_response(answer)


@router.post(
    "/bets/{bet_id}/cashouts",
    response_model=CashoutResult,
    responses={
        202: {"model": CashoutResult, "description": "Pending, or not known yet"},
        **problem_responses(404, 409, 422),
    },
)
async def commit_cashout(
    request: Request, caller: Authenticated, bet_id: PathId, key: _Key, body: CashoutBody
) -> Response:
    """Take an offer. After no response, a 429 or a 5xx, send the request again with its key."""
    command = CommitCashout(
        bet_id=bet_id,
        account_id=caller.account_id,
        correlation_id=new_correlation_id(),
        idempotency_key=key,
        **dict(body),
    )
    answer = await send_request(request, command)
    if not isinstance(answer, CashoutResult):
        answer = await _result_after_timeout(gateway_of(request), command)
    if answer.status in (CashoutStatus.REJECTED, CashoutStatus.INVALID):
        raise problem_for(answer)
    return json_response(answer, 200 if answer.status is CashoutStatus.COMMITTED else 202)


@router.get(
    "/bets/{bet_id}/cashouts/{key}", response_model=CashoutResult, responses=problem_responses(404)
)
async def get_cashout(
    request: Request, caller: Authenticated, bet_id: PathId, key: PathId
) -> Response:
    """Return the stored result. A 404 means that it has not arrived yet, not that it failed."""
    stored = await _stored_cashout(gateway_of(request), caller.account_id, bet_id, key)
    if stored is None:
        detail = "Not seen yet. It may still arrive: send it again with the same key"
        raise ProblemError(404, "operation_not_found", detail=detail)
    return json_response(stored.result.model_copy(update={"replayed": True}))


async def _stored_cashout(
    gateway: Gateway, account_id: str, bet_id: str, key: str
) -> StoredCashout | None:
    async with gateway.database.transaction(account_id) as connection:
        bet = await read_owned_bet(connection, account_id, bet_id)
        if stored := await read_cashout(connection, bet, key):
            await require_standby(connection)
    return stored


async def _result_after_timeout(gateway: Gateway, command: CommitCashout) -> CashoutResult:
    """Return the result that is stored under the command's key, or `pending` if there is none."""
    stored = None
    with suppress(CashoutError, ProblemError, TimeoutError):
        async with asyncio.timeout(_FALLBACK_SECONDS):
            stored = await _stored_cashout(
                gateway, command.account_id, command.bet_id, command.idempotency_key
            )
    ids = command.model_dump(include={"bet_id", "idempotency_key", "correlation_id"})
    if stored is None:
        return CashoutResult(status=CashoutStatus.PENDING, **ids)
    if stored.input_hash != cashout_hash(command):
        reason = Reason.IDEMPOTENCY_KEY_REUSED
        return CashoutResult(status=CashoutStatus.INVALID, reason=reason, **ids)
    replayed = stored.result.correlation_id != command.correlation_id
    return stored.result.model_copy(update={"replayed": replayed, **ids})
