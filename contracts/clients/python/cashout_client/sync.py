"""Keeps the WebSocket connected, and decides when to fetch all the bets again."""

import asyncio
from contextlib import suppress

from cashout_client.bets import Bets
from cashout_client.context import Context
from cashout_client.decisions import Json
from cashout_client.operations import Operations
from cashout_client.orders import Orders
from cashout_client.state import Connection
from cashout_contracts.stream import UNAUTHORIZED


class Sync:
    def __init__(
        self,
        context: Context,
        bets: Bets,
        operations: Operations,
        orders: Orders,
        every_seconds: float,
    ) -> None:
        self._context = context
        self._store = context.store
        self._bets = bets
        self._operations = operations
        self._orders = orders
        self._every_seconds = every_seconds
        self._subscribed = False
        self._snapshot_needed = asyncio.Event()

    def start(self) -> None:
        self._set_connection(Connection.CONNECTING)
        self._context.spawn(self._stay_connected())
        self._context.spawn(self._stay_reconciled())

    def request_snapshot(self) -> None:
        """Fetch all the bets as soon as backoff allows, because an update may have been missed."""
        if self._store.state.connection is Connection.LIVE:
            self._set_connection(Connection.RECONNECTING)
        self._snapshot_needed.set()

    def _set_connection(self, connection: Connection) -> None:
        if self._store.state.connection is not connection:
            self._store.update(connection=connection)

    def _set_disconnected(self, unauthorized: bool) -> None:
        self._set_connection(Connection.UNAUTHORIZED if unauthorized else Connection.RECONNECTING)

    def _handle_frame(self, frame: Json) -> None:
        if frame.get("type") == "stream.ready":
            self._subscribed = True
            for bet_id in self._store.state.operations:
                self._operations.retry(bet_id)
            for order_id in self._store.state.order_requests:
                self._orders.retry(order_id)
        if frame.get("type") in ("stream.ready", "stream.resync"):
            self.request_snapshot()
        self._bets.handle_frame(frame)
        self._operations.handle_frame(frame)

    async def _stay_connected(self) -> None:
        now = asyncio.get_running_loop().time
        failures = 0
        while True:
            opened_at = now()
            code = await self._context.transport.listen(self._handle_frame)
            # A socket that is accepted and dropped at once must not reset the backoff.
            was_stable = self._subscribed and now() - opened_at > self._context.retry.cap_seconds
            failures = 1 if was_stable else failures + 1
            self._subscribed = False
            self._set_disconnected(code == UNAUTHORIZED)
            await self._context.back_off(failures)

    async def _stay_reconciled(self) -> None:
        failures = 0
        while True:
            self._snapshot_needed.clear()
            if failure := await self._bets.reconcile():
                failures += 1
                self._set_disconnected(failure.status == 401)
                await self._context.back_off(failures, failure.retry_after_seconds)
                continue
            failures = 0
            if self._subscribed and not self._snapshot_needed.is_set():
                self._set_connection(Connection.LIVE)
            await self._operations.restore()
            await self._orders.restore()
            self._context.spawn(self._operations.look_up())
            with suppress(TimeoutError):
                async with asyncio.timeout(self._every_seconds):
                    await self._snapshot_needed.wait()
