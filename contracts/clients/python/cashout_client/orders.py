"""Places and cancels standing orders. Both are idempotent, so an unanswered request is resent."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from cashout_client.context import Context
from cashout_client.decisions import Answer, decide_order, ends_request, order_result_of
from cashout_client.state import OrderCommand, OrderPhase, OrderRequest, State, log
from cashout_client.storage import Storage
from cashout_client.transport import bet_path
from cashout_contracts.http import OrderBody
from cashout_contracts.orders import OrderState

_PENDING_PHASE = {"place": OrderPhase.PENDING_NEW, "cancel": OrderPhase.PENDING_CANCEL}


class Orders:
    def __init__(
        self, context: Context, storage: Storage, account: str, on_final: Callable[[str], None]
    ) -> None:
        self._context = context
        self._store = context.store
        self._storage = storage
        self._account = account
        self._on_final = on_final
        self._running: dict[str, asyncio.Task[OrderRequest]] = {}
        self._finished: dict[str, OrderRequest] = {}
        self._store.subscribe(self._dismiss_completed)

    def place(self, bet_id: str, terms: OrderBody) -> OrderCommand:
        for each in self._requests.values():
            if each.command.places_on(bet_id) and not each.phase.answered:
                return each.command
        order_id = secrets.token_hex(16)
        command = OrderCommand(action="place", bet_id=bet_id, order_id=order_id, terms=terms)
        self._start_task(command, self._save_and_place(command))
        return command

    def cancel(self, bet_id: str, order_id: str) -> OrderCommand:
        """Cancel an order, even an unanswered one. The engine ignores a placement that is late."""
        command = OrderCommand(action="cancel", bet_id=bet_id, order_id=order_id)
        earlier = self._requests.get(order_id)
        may_have_arrived = earlier is not None and not earlier.phase.answered
        if self._is_unanswered(command):
            self.retry(order_id)
        else:
            self._finished.pop(command.key, None)
            self._start_task(command, self._save_and_cancel(command, may_have_arrived))
        return command

    async def outcome(self, command: OrderCommand) -> OrderRequest:
        """Wait for the request. Cancelling the wait does not stop the request."""
        if done := self._finished.get(command.key):
            return done
        task = self._running[command.key]
        await asyncio.wait([task])
        return OrderRequest(command, OrderPhase.UNKNOWN) if task.cancelled() else task.result()

    async def restore(self) -> None:
        """Resume the requests that an earlier run or another process saved and did not finish."""
        try:
            commands = await self._load_unfinished()
        except Exception:
            log.exception("storage_failed")
            return
        for command in commands:
            if command.order_id not in self._requests:
                self._start_task(command, self._send_with_retries(command, sent_before=True))

    def retry(self, order_id: str) -> None:
        """Restart the retries of a request whose outcome is `unknown`."""
        current = self._requests.get(order_id)
        if current and current.phase is OrderPhase.UNKNOWN:
            self._start_task(
                current.command, self._send_with_retries(current.command, sent_before=True)
            )

    def dismiss(self, order_id: str) -> None:
        requests = dict(self._requests)
        if (current := requests.pop(order_id, None)) and current.phase.answered:
            self._store.update(order_requests=requests)

    @property
    def _requests(self) -> Mapping[str, OrderRequest]:
        return self._store.state.order_requests

    def _dismiss_completed(self, state: State) -> None:
        """Finish and dismiss each request whose outcome is already in its bet's `orders`."""
        for command in [each.command for each in state.order_requests.values()]:
            bet = state.bets.get(command.bet_id)
            for order in bet.orders if bet else ():
                if order.order_id != command.order_id:
                    continue
                if not ends_request(command.action, order.state):
                    continue
                done = OrderRequest(command, OrderPhase.APPLIED, order)
                if command.action == "place" and order.state is OrderState.REJECTED:
                    rejection = order.reason, order.cause
                    done = OrderRequest(command, OrderPhase.REJECTED, order, *rejection)
                if self._record_outcome(done):
                    self._context.spawn(self._remove_saved(done))
                self.dismiss(command.order_id)

    def _set_state(self, request: OrderRequest) -> OrderRequest:
        self._store.update(order_requests={**self._requests, request.command.order_id: request})
        return request

    def _start_task(self, command: OrderCommand, work: Coroutine[Any, Any, OrderRequest]) -> None:
        self._running[command.key] = self._context.spawn(work)
        self._set_state(OrderRequest(command, _PENDING_PHASE[command.action]))

    async def _load_unfinished(self) -> list[OrderCommand]:
        """Load the saved requests, except placements that also have a saved cancel."""
        latest: dict[str, OrderCommand] = {}
        for data in await self._storage.load(self._account):
            with suppress(ValidationError):  # Skip saved cashouts and unreadable items.
                command = OrderCommand.model_validate_json(data)
                if command.action == "cancel" or command.order_id not in latest:
                    latest[command.order_id] = command
        return [command for command in latest.values() if command.key not in self._finished]

    async def _save_and_place(self, command: OrderCommand) -> OrderRequest:
        try:
            # Another process may have saved a placement, or `restore` may have just found one.
            saved = [c for c in await self._load_unfinished() if c.places_on(command.bet_id)]
            earlier = next((c for c in saved if not self._is_being_cancelled(c.order_id)), None)
            if not earlier:
                await self._storage.save(self._account, command.key, command.to_json())
        except Exception:
            log.exception("storage_failed")
            failed = OrderRequest(command, OrderPhase.FAILED, reason="storage_failed")
            return await self._finish(failed)
        if not earlier:
            return await self._send_with_retries(command, sent_before=False)
        self._record_outcome(OrderRequest(command, OrderPhase.FAILED))
        self.dismiss(command.order_id)
        if earlier.order_id not in self._requests:
            self._start_task(earlier, self._send_with_retries(earlier, sent_before=True))
        return await self.outcome(earlier)

    def _is_being_cancelled(self, order_id: str) -> bool:
        shown = self._requests.get(order_id)
        return shown is not None and shown.command.action == "cancel"

    async def _save_and_cancel(self, command: OrderCommand, may_have_arrived: bool) -> OrderRequest:
        try:
            await self._storage.save(self._account, command.key, command.to_json())
        except Exception:
            # Send it even if saving fails: a full disk must not stop a customer from cancelling.
            log.exception("storage_failed")
        return await self._send_with_retries(command, sent_before=may_have_arrived)

    async def _send(self, command: OrderCommand) -> Answer:
        path = bet_path(command.bet_id, "orders", command.order_id)
        if command.terms is None:
            return await self._context.transport.request(path, method="DELETE")
        body = command.terms.model_dump(mode="json", exclude_none=True)
        return await self._context.transport.request(path, body, method="PUT")

    async def _send_with_retries(self, command: OrderCommand, *, sent_before: bool) -> OrderRequest:
        retry, failures = self._context.retry, 0
        while self._is_unanswered(command):
            answer = await self._send(command)
            action = decide_order(answer, command.order_id, sent_before or failures > 0)
            if action != "retry":
                result = order_result_of(answer, command.order_id)
                order = result.order if result else None
                rejection = answer.body.get("reason"), answer.body.get("cause")
                return await self._finish(
                    OrderRequest(command, OrderPhase(action), order, *rejection)
                )
            failures += 1
            if retry.is_spent(failures, answer.retry_after_seconds):
                break
            await self._context.back_off(failures, answer.retry_after_seconds)
        unknown = OrderRequest(command, OrderPhase.UNKNOWN)
        if self._is_unanswered(command):
            return self._set_state(unknown)
        return self._finished.get(command.key, unknown)

    def _is_unanswered(self, command: OrderCommand) -> bool:
        current = self._requests.get(command.order_id)
        return bool(current and current.command.key == command.key and not current.phase.answered)

    def _record_outcome(self, done: OrderRequest) -> bool:
        """Record the request's outcome. Return False if it already had one."""
        if done.command.key in self._finished:
            return False
        self._finished[done.command.key] = done
        if self._is_unanswered(done.command):
            self._set_state(done)
        self._on_final(done.command.bet_id)
        return True

    async def _finish(self, done: OrderRequest) -> OrderRequest:
        if not self._record_outcome(done):
            return self._finished[done.command.key]
        await self._remove_saved(done)
        return done

    async def _remove_saved(self, done: OrderRequest) -> None:
        command = done.command
        try:
            # Remove the placement first. If it outlived its cancel, a restart would resend it.
            if command.action == "cancel" and done.order:
                placement = command.model_copy(update={"action": "place"})
                await self._storage.remove(self._account, placement.key)
            await self._storage.remove(self._account, command.key)
        except Exception:
            log.exception("storage_failed")  # The next run resends it, and gets the same answer.
