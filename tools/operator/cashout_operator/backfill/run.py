"""Sends a file's commands, and counts the answers."""

import json
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import cast

from cashout_connection.settings import KafkaSettings
from cashout_contracts.base import Request
from cashout_contracts.bets import BetResult
from cashout_contracts.decoding import read_object
from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_contracts.keys import MAX_IGNORED_FIELDS, clear_unknown_fields, folded
from cashout_contracts.parsing import validate
from cashout_contracts.topics import MAX_COMMAND_BYTES, Topic
from cashout_kafka.publisher import Publisher
from cashout_kafka.readers import Tail
from cashout_kafka.records import Outgoing, Record
from cashout_operator.backfill.entries import Entry

_LINES_PER_BATCH = 1000
# Bounds our memory, and keeps the progress bar close to what is really stored.
_MAX_UNANSWERED = 10_000


def to_record(value: bytes, correlation_id: str) -> Outgoing:
    """Turn an entry into a record, or raise `InvalidMessageError`.

    Keys are sent as they were written, so that commit can report the fields that it ignored. An
    unknown field's value is left out, since it may be a customer's details.
    """
    data = read_object(value, MAX_COMMAND_BYTES)
    command = cast(Request, validate(Topic.BULK, data, default_type="bet.register"))
    clear_unknown_fields(type(command), data)
    fields = {key: each for key, each in data.items() if folded(key) != "correlationid"}
    fields["correlation_id"] = correlation_id
    text = json.dumps(fields, default=str, ensure_ascii=False, separators=(",", ":"))
    return Outgoing(Topic.BULK, command.bet_id.encode(), text.encode(errors="backslashreplace"))


class Backfill:
    def __init__(
        self,
        settings: KafkaSettings,
        report_bad_line: Callable[[str, str], None],
        timeout_seconds: float,
    ) -> None:
        self.tally: Counter[str] = Counter()
        """Lines that were `loaded`, `replayed`, `pending` or `bad`."""
        self.ignored_fields: Counter[str] = Counter()
        """For each ignored field, the number of accepted lines that had it."""
        self._settings = settings
        self._report_bad_line = report_bad_line
        self._timeout_seconds = timeout_seconds
        self._prefix = f"import-{secrets.token_hex(6)}-"
        self._numbers = count(1)
        self._unanswered: dict[str, str] = {}
        """The place in the file of each correlation id, oldest first."""
        self._last_answer_at = 0.0

    async def run(self, entries: Iterator[Entry]) -> None:
        tail = Tail(self._settings, {Topic.RESULTS: self._on_result})
        try:
            await tail.read()  # Connect first, so that no answer is missed.
            async with Publisher(self._settings) as publisher:
                while batch := list(islice(entries, _LINES_PER_BATCH)):
                    await publisher.publish(
                        [record for entry in batch if (record := self._to_record(entry))]
                    )
                    await self._wait_for_answers(tail, until_unanswered=_MAX_UNANSWERED)
            await self._wait_for_answers(tail, until_unanswered=0)
        finally:
            await tail.close()

    def _to_record(self, entry: Entry) -> Outgoing | None:
        correlation_id = f"{self._prefix}{next(self._numbers)}"
        try:
            if isinstance(entry.value, InvalidMessageError):
                raise entry.value
            record = to_record(entry.value, correlation_id)
        except InvalidMessageError as error:
            unknown = ", ".join(error.ignored_fields)
            self._count_bad(entry.place, f"{error} (unknown: {unknown})" if unknown else str(error))
            return None
        self._unanswered[correlation_id] = entry.place
        return record

    async def _wait_for_answers(self, tail: Tail, until_unanswered: int) -> None:
        self._last_answer_at = time.monotonic()
        while len(self._unanswered) > until_unanswered:
            if time.monotonic() - self._last_answer_at > self._timeout_seconds:
                raise CashoutError(
                    f"no answer from {next(iter(self._unanswered.values()))} on, for "
                    f"{self._timeout_seconds:g} s. Is commit running? It is safe to run this again"
                )
            await tail.read()

    def _on_result(self, record: Record) -> None:
        if not record.value or self._prefix.encode() not in record.value:
            return
        answer = BetResult.model_validate_json(record.value)
        self._last_answer_at = time.monotonic()
        if (place := self._unanswered.pop(answer.correlation_id, None)) is None:
            return  # A copy, or the final answer to a line that had to wait for its bet.
        if answer.reason:
            self._count_bad(
                place, f"{answer.field}: {answer.detail}" if answer.field else answer.reason
            )
            return
        for field in answer.ignored_fields or ():
            if field in self.ignored_fields or len(self.ignored_fields) < MAX_IGNORED_FIELDS:
                self.ignored_fields[field] += 1
        if answer.status == "pending":
            self.tally["pending"] += 1
        else:
            self.tally["replayed" if answer.replayed else "loaded"] += 1

    def _count_bad(self, place: str, why: str) -> None:
        self.tally["bad"] += 1
        self._report_bad_line(place, why)
