"""Sends a file's commands, and counts the answers."""

import asyncio
from collections.abc import Iterator
from weakref import WeakValueDictionary

from cashout_client.backend import Engine, UnknownOutcomeError
from cashout_contracts.bets import SettleBet
from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_contracts.reasons import Reason
from cashout_operator.backfill.tally import Tally
from cashout_operator.files.entries import BadEntry, Entry

# Bounds our memory, and keeps the progress bar close to what is really stored.
_MAX_UNANSWERED = 2000


class Backfill:
    def __init__(self, engine: Engine, tally: Tally) -> None:
        self._engine = engine
        self._tally = tally
        self._parked: list[Entry] = []
        self._is_second_pass = False
        """The second pass asks again about the commands that were parked in the first."""
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        """By bet, so that each of its commands is answered before the next is sent."""
        self._out_of_date: set[str] = set()
        """The bets with a refused registration or amendment. A settlement could overpay them."""

    async def run(self, entries: Iterator[Entry | BadEntry]) -> None:
        async with self._engine:
            await self._load_all(entries)
            # A command that came before its bet has been decided by now, if the file had that bet.
            parked, self._parked, self._is_second_pass = self._parked, [], True
            await self._load_all(iter(parked))
        self._tally.pending = len(self._parked)

    async def _load_all(self, entries: Iterator[Entry | BadEntry]) -> None:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(_MAX_UNANSWERED):
                    workers.create_task(self._work_through(entries))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _work_through(self, entries: Iterator[Entry | BadEntry]) -> None:
        for entry in entries:
            if isinstance(entry, BadEntry):
                self._tally.count_bad(entry.place, entry.why)
                self._out_of_date.add(entry.bet_id or "")
                continue
            try:
                async with self._turns.setdefault(entry.command.bet_id, asyncio.Lock()):
                    await self._load(entry)
            except InvalidMessageError as error:
                self._count_refused(entry, str(error))
            except UnknownOutcomeError as error:
                raise CashoutError(
                    f"{entry.place}: {error}. It is safe to run this again"
                ) from None

    async def _load(self, entry: Entry) -> None:
        is_new_settlement = isinstance(entry.command, SettleBet) and not self._is_second_pass
        if is_new_settlement and entry.command.bet_id in self._out_of_date:
            why = "was not sent, because an earlier command of its bet was refused"
            self._tally.count_bad(entry.place, why)
            return
        answer = await self._engine.ask(entry.command, bulk=True)
        if answer.reason:
            why = f"{answer.field}: {answer.detail}" if answer.field else answer.reason
            self._count_refused(entry, why)
            return
        if answer.status == "pending":
            self._parked.append(entry)
        elif answer.replayed and not self._is_second_pass:
            self._tally.replayed += 1
        else:
            self._tally.loaded += 1
        if not self._is_second_pass:
            self._tally.count_ignored(entry)

    def _count_refused(self, entry: Entry, why: str) -> None:
        self._tally.count_bad(entry.place, why)
        if not isinstance(entry.command, SettleBet) and why != Reason.REVISION_SUPERSEDED:
            self._out_of_date.add(entry.command.bet_id)
