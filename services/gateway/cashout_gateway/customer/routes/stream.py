"""`WS /v1/stream` pushes the account's events and indicative amounts."""

import asyncio
import time
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect

from cashout_contracts.stream import TOO_MANY_SOCKETS, UNAUTHORIZED, Authenticate, Watch
from cashout_gateway.common.auth import Caller
from cashout_gateway.common.dependencies import bearer_token, gateway_of
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.customer.sockets import SendQueue, SocketHub

_TRY_LATER = 1013
_AUTH_SECONDS = 5
_SEND_SECONDS = 20
_CLOSE_CODES = {401: UNAUTHORIZED, 403: UNAUTHORIZED, 429: TOO_MANY_SOCKETS}


async def serve(socket: WebSocket) -> None:
    await socket.accept()
    # Starlette raises RuntimeError on any use of a socket that has just closed.
    with suppress(WebSocketDisconnect, RuntimeError, TimeoutError):
        try:
            code = await _stream(socket)
        except ProblemError as error:
            code = _CLOSE_CODES.get(error.problem.status, _TRY_LATER)
        await asyncio.wait_for(socket.close(code), 1)


async def _stream(socket: WebSocket) -> int:
    """Stream until the socket must close, and return the close code."""
    hub: SocketHub = socket.app.state.hub
    caller = gateway_of(socket).authenticate(
        bearer_token(socket) or await _token_from_first_frame(socket)
    )
    with hub.subscribe(caller.account_id) as queue:
        receiver = asyncio.create_task(_receive(socket, hub, caller.account_id, queue))
        try:
            return await _send(socket, queue, caller)
        finally:
            receiver.cancel()


async def _token_from_first_frame(socket: WebSocket) -> str:
    """Read a browser's token. A browser cannot set the header, and a URL would end up in logs."""
    try:
        async with asyncio.timeout(_AUTH_SECONDS):
            return Authenticate.model_validate_json(await socket.receive_text()).token
    except (TimeoutError, ValueError, KeyError):
        raise ProblemError(401, "unauthorized") from None


async def _send(socket: WebSocket, queue: SendQueue, caller: Caller) -> int:
    while frame := await queue.next_frame():
        if time.time() >= caller.expires_at:
            return UNAUTHORIZED
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await socket.send_text(frame.decode())
        except TimeoutError:
            return _TRY_LATER
    raise WebSocketDisconnect


async def _receive(socket: WebSocket, hub: SocketHub, account_id: str, queue: SendQueue) -> None:
    try:
        while (frame := await socket.receive())["type"] != "websocket.disconnect":
            with suppress(ValueError):  # Any other frame is ignored.
                watch = Watch.model_validate_json(frame.pop("text", None) or "")
                hub.watch(account_id, queue, watch.bet_ids)
    finally:
        queue.close()
