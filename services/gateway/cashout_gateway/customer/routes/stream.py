"""`WS /v1/stream` pushes the account's events and indicative amounts."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from cashout_contracts.stream import TOO_MANY_SOCKETS, UNAUTHORIZED, Authenticate, Watch
from cashout_gateway.common.auth import Caller
from cashout_gateway.common.dependencies import bearer_token, gateway_of
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.customer.sockets import SendQueue, SocketHub

router = APIRouter()

_TRY_LATER = 1013
_AUTH_SECONDS = 5
_SEND_SECONDS = 20
_CLOSE_CODES = {401: UNAUTHORIZED, 403: UNAUTHORIZED, 429: TOO_MANY_SOCKETS}


@router.websocket("/stream")
async def stream(socket: WebSocket) -> None:
    await socket.accept()
    # Starlette raises RuntimeError on any use of a socket that has just closed.
    with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):
        code = await _serve(socket)
        await asyncio.wait_for(socket.close(code), 1)


async def _serve(socket: WebSocket) -> int:
    """Stream until the socket must close, and return the close code."""
    hub: SocketHub = socket.app.state.hub
    try:
        token = bearer_token(socket) or await _token_from_first_frame(socket)
        caller = gateway_of(socket).authenticate(token)
        account_id = caller.account_id
    except ProblemError as error:
        return _CLOSE_CODES.get(error.problem.status, _TRY_LATER)
    if hub.is_full(account_id):
        return TOO_MANY_SOCKETS
    with hub.subscribe(account_id) as queue:
        tasks = [
            asyncio.create_task(_send(socket, queue, caller)),
            asyncio.create_task(_receive(socket, partial(hub.watch, account_id, queue))),
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def _token_from_first_frame(socket: WebSocket) -> str:
    """Read a browser's token. A browser cannot set the header, and a URL would end up in logs."""
    try:
        async with asyncio.timeout(_AUTH_SECONDS):
            return Authenticate.model_validate_json(await socket.receive_text()).token
    except (TimeoutError, ValueError, KeyError):
        raise ProblemError(401, "unauthorized") from None


async def _send(socket: WebSocket, queue: SendQueue, caller: Caller) -> int:
    while True:
        frame = await queue.next_frame()
        if time.time() >= caller.expires_at:
            return UNAUTHORIZED
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await socket.send_text(frame.decode())
        except TimeoutError:
            return _TRY_LATER


async def _receive(socket: WebSocket, watch: Callable[[tuple[str, ...]], None]) -> int:
    while (frame := await socket.receive())["type"] != "websocket.disconnect":
        with suppress(ValueError):  # Any other frame is ignored.
            watch(Watch.model_validate_json(frame.get("text") or "").bet_ids)
    raise WebSocketDisconnect
