"""Sends a file's commands, and counts the answers."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import cast

from cashout_client.backend import Engine, UnknownOutcomeError
from cashout_contracts.bets import AmendBet, RegisterBet, SettleBet
from cashout_contracts.decoding import read_object
from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_contracts.keys import MAX_IGNORED_FIELDS, folded, unknown_fields
from cashout_contracts.parsing import validate
from cashout_contracts.topics import MAX_COMMAND_BYTES, Topic
from cashout_operator.backfill.entries import Entry

BetCommand = RegisterBet | AmendBet | SettleBet

# Bounds our memory, and keeps the progress bar close to what is really stored.
_MAX_UNANSWERED = 2000


def read_command(entry: Entry) -> tuple[BetCommand, tuple[str, ...]]:
    """Return the entry's command and its unknown fields, or raise `InvalidMessageError`.

    Unknown fields are not sent, since they may be a customer's details.
    """
    if isinstance(entry.value, InvalidMessageError):
        raise entry.value
    data = read_object(entry.value, MAX_COMMAND_BYTES)
    data = {key: each for key, each in data.items() if folded(key) != "correlationid"}
    command = cast(BetCommand, validate(Topic.BULK, data, default_type="bet.register"))
    return command, unknown_fields(type(command), data)


class Backfill:
    def __init__(self, engine: Engine, report_bad_line: Callable[[str, str], None]) -> None:
        self.tally: Counter[str] = Counter()
        """Lines that were `loaded`, `replayed`, `pending` or `bad`."""
        self.ignored_fields: Counter[str] = Counter()
        """For each ignored field, the number of accepted lines that had it."""
        self._engine = engine
        self._parked: list[Entry] = []
        self._is_second_pass = False
        """The second pass asks again about the lines that were parked in the first."""
        self._report_bad_line = report_bad_line

    async def run(self, entries: Iterator[Entry]) -> None:
        if (first := next(entries, None)) is None:
            raise CashoutError("the file has no commands")
        async with self._engine:
            await self._load_all(chain([first], entries))
            # A line that came before its bet has been decided by now, if the file had that bet.
            parked, self._parked, self._is_second_pass = self._parked, [], True
            await self._load_all(iter(parked))
        self.tally["pending"] = len(self._parked)

    async def _load_all(self, entries: Iterator[Entry]) -> None:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(_MAX_UNANSWERED):
                    workers.create_task(self._work_through(entries))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _work_through(self, entries: Iterator[Entry]) -> None:
        for entry in entries:
            try:
                await self._load(entry)
            except InvalidMessageError as error:
                unknown = ", ".join(error.ignored_fields)
                self._count_bad(entry, f"{error} (unknown: {unknown})" if unknown else str(error))
            except UnknownOutcomeError as error:
                raise CashoutError(
                    f"{entry.place}: {error}. It is safe to run this again"
                ) from None

    async def _load(self, entry: Entry) -> None:
        command, unknown = read_command(entry)
        answer = await self._engine.ask(command, bulk=True)
        if answer.reason:
            why = f"{answer.field}: {answer.detail}" if answer.field else answer.reason
            self._count_bad(entry, why)
            return
        if answer.status == "pending":
            self._parked.append(entry)
        else:
            self.tally[
                "replayed" if answer.replayed and not self._is_second_pass else "loaded"
            ] += 1
        for field in () if self._is_second_pass else unknown:
            if field in self.ignored_fields or len(self.ignored_fields) < MAX_IGNORED_FIELDS:
                self.ignored_fields[field] += 1

    def _count_bad(self, entry: Entry, why: str) -> None:
        self.tally["bad"] += 1
        self._report_bad_line(entry.place, why)
