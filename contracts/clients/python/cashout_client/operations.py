"""Sends each cashout and retries until it has a result. A bet has one cashout at a time."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from cashout_client.context import Context
from cashout_client.decisions import Answer, Json, Step, decide, read, result_of
from cashout_client.state import Command, Operation, Phase, log
from cashout_client.storage import Storage
from cashout_client.transport import bet_path
from cashout_contracts.cashouts import CashoutResult
from cashout_contracts.http import CashoutBody
from cashout_contracts.quotes import QuoteOffered

POLL_SECONDS = 1
POLLS_PAST_DELAY = 30
"""Extra polls after the in-play delay, while the engine may be waiting for a fresh price."""

_OUTCOMES = {"cashout.committed": Phase.COMMITTED, "cashout.rejected": Phase.REJECTED}


class Operations:
    def __init__(
        self, context: Context, storage: Storage, account: str, on_final: Callable[[str], None]
    ) -> None:
        self._context = context
        self._store = context.store
        self._storage = storage
        self._account = account
        self._on_final = on_final
        self._running: dict[str, asyncio.Task[Operation]] = {}
        self._finished: dict[str, Operation] = {}

    def start(self, offer: QuoteOffered, body: CashoutBody) -> None:
        if current := self._store.state.operations.get(offer.bet_id):
            same_offer = current.command.offer.offer_token == offer.offer_token
            if not current.phase.final or (same_offer and current.phase is not Phase.FAILED):
                return
        command = Command(key=secrets.token_hex(16), offer=offer, body=body)
        self._start_task(Operation(command, Phase.CONFIRMING), self._save_and_send(command))

    async def outcome(self, bet_id: str) -> Operation:
        """Wait for the bet's cashout. Cancelling the wait does not cancel the cashout."""
        current = self._store.state.operations[bet_id]
        if current.phase.final or current.phase is Phase.UNKNOWN:
            return current
        task = self._running[bet_id]
        await asyncio.wait([task])
        return Operation(current.command, Phase.UNKNOWN) if task.cancelled() else task.result()

    async def restore(self) -> None:
        """Resume the requests that an earlier run or another process saved and did not finish."""
        try:
            commands = await self._load_unfinished()
        except Exception:
            log.exception("storage_failed")
            return
        for command in commands:
            if command.offer.bet_id not in self._store.state.operations:
                self._resume(command)

    def retry(self, bet_id: str) -> None:
        """Restart the retries of a request whose outcome is `unknown`."""
        current = self._store.state.operations.get(bet_id)
        if current and current.phase is Phase.UNKNOWN:
            self._resume(current.command)

    async def look_up(self) -> None:
        """Fetch the status of each `unknown` cashout once, without resending it."""
        for operation in self._store.state.operations.values():
            if operation.phase is Phase.UNKNOWN:
                command = operation.command
                result = result_of(await self._call("ask", command), command.key)
                if result and result.status.final:
                    await self._finish(command, Phase(result.status), result.reason, result)

    def handle_frame(self, frame: Json) -> None:
        """Finish the bet's cashout if this event is its outcome, even if the response was lost."""
        phase = _OUTCOMES.get(frame.get("type", ""))
        current = self._store.state.operations.get(frame.get("bet_id", ""))
        # An event with an order id is about a standing order's step, even if its key matches.
        key = None if frame.get("order_id") else frame.get("idempotency_key")
        if not phase or not current or current.command.key != key:
            return
        if result := read(CashoutResult, frame | {"type": "cashout.result", "status": phase.value}):
            self._context.spawn(self._finish(current.command, phase, result.reason, result))

    def dismiss(self, bet_id: str) -> None:
        operations = dict(self._store.state.operations)
        if (current := operations.pop(bet_id, None)) and current.phase.final:
            self._store.update(operations=operations)

    def _set_state(self, operation: Operation) -> Operation:
        bet_id = operation.command.offer.bet_id
        self._store.update(operations={**self._store.state.operations, bet_id: operation})
        return operation

    def _start_task(self, operation: Operation, work: Coroutine[Any, Any, Operation]) -> None:
        self._running[operation.command.offer.bet_id] = self._context.spawn(work)
        self._set_state(operation)

    def _resume(self, command: Command) -> None:
        self._start_task(
            Operation(command, Phase.CHECKING), self._send_with_retries(command, "ask")
        )

    async def _load_unfinished(self) -> list[Command]:
        commands = []
        for data in await self._storage.load(self._account):
            with suppress(ValidationError):  # An unreadable item is left where it is.
                commands.append(Command.model_validate_json(data))
        return [command for command in commands if command.key not in self._finished]

    async def _save_and_send(self, command: Command) -> Operation:
        try:
            saved = await self._load_unfinished()
            earlier = next((c for c in saved if c.offer.bet_id == command.offer.bet_id), None)
            if not earlier:
                await self._storage.save(self._account, command.key, command.to_json())
        except Exception:
            log.exception("storage_failed")
            return await self._finish(command, Phase.FAILED, "storage_failed")
        if earlier:
            self._set_state(Operation(earlier, Phase.CHECKING))
            return await self._send_with_retries(earlier, "ask")
        return await self._send_with_retries(command, "send")

    async def _call(self, step: Step, command: Command) -> Answer:
        request, bet_id = self._context.transport.request, command.offer.bet_id
        if step == "check":
            return await request(bet_path(bet_id))
        if step == "ask":
            return await request(bet_path(bet_id, "cashouts", command.key))
        body = command.body.model_dump(mode="json", exclude_none=True)
        return await request(bet_path(bet_id, "cashouts"), body, command.key)

    async def _send_with_retries(self, command: Command, step: Step) -> Operation:
        retry, key = self._context.retry, command.key
        sent_before = step != "send"
        failures = polls = 0
        while key not in self._finished:
            answer = await self._call(step, command)
            if key in self._finished:
                break
            action, result = decide(step, answer, key, sent_before), result_of(answer, key)
            step, sent_before = "ask", True
            match action:
                case "committed" | "rejected" | "failed":
                    reason = answer.body.get("reason")
                    return await self._finish(command, Phase(action), reason, result)
                case "check" | "send":
                    step = action
                case "poll":
                    polls += 1
                    if polls > command.offer.delay_seconds + POLLS_PAST_DELAY:
                        break
                    self._set_state(Operation(command, Phase.DELAYED, result))
                    await asyncio.sleep(POLL_SECONDS)
                case "wait" | "retry":
                    failures += 1
                    retry_after_seconds = answer.retry_after_seconds
                    if retry.is_spent(failures, retry_after_seconds):
                        break
                    phase = Phase.CONFIRMING if action == "wait" else Phase.CHECKING
                    self._set_state(Operation(command, phase, result))
                    await self._context.back_off(failures, retry_after_seconds)
        return self._finished.get(key) or self._set_state(Operation(command, Phase.UNKNOWN))

    async def _finish(
        self,
        command: Command,
        phase: Phase,
        reason: str | None,
        result: CashoutResult | None = None,
    ) -> Operation:
        if earlier := self._finished.get(command.key):
            return earlier
        operation = self._finished[command.key] = Operation(command, phase, result, reason)
        self._set_state(operation)
        self._on_final(command.offer.bet_id)
        try:
            await self._storage.remove(self._account, command.key)
        except Exception:
            log.exception("storage_failed")  # The next run asks again, and gets the same answer.
        return operation
