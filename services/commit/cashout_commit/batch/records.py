"""From Kafka records to commands. Each is parsed by itself, so a bad one fails no other."""

import secrets
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

from cashout_commit.batch.operations import Origin
from cashout_commit.batch.state import Decisions
from cashout_commit.commands import AnyCommand, command_for
from cashout_commit.commands.received import receive
from cashout_commit.outbox.rows import OutboxRow
from cashout_contracts.base import Request
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import salvage
from cashout_contracts.topics import Topic
from cashout_kafka.records import (
    DeadLetter,
    Record,
    append_time,
    cause_headers,
    is_from,
    parent_of,
    place_of,
    record_id,
)
from cashout_runtime.tracing import Spans


class Unreadable(NamedTuple):
    """A record that is not a valid command."""

    record: Record
    error: InvalidMessageError
    ids: dict[str, str]
    """The type and the ids that could still be read in it."""
    origin: Origin


class CommandBatch:
    """The commands of one transaction. A timer's transaction has none."""

    def __init__(self) -> None:
        self.topic = ""
        """The name on the broker of the topic that they came from."""
        self.commands: list[AnyCommand] = []
        self.records: list[Record] = []
        """The record of each command."""
        self.unreadable: list[Unreadable] = []

    @classmethod
    def parse(cls, topic: Topic, records: Sequence[Record], spans: Spans) -> Self:
        batch = cls()
        for record in records:
            batch.topic = record.topic
            try:
                message, received = receive(
                    topic, record.value, append_time(record), place_of(record), record.partition
                )
            except InvalidMessageError as error:
                ids = salvage(record.value)
                origin = _origin(record, ids.get("correlation_id"), ids.get("bet_id"), spans)
                batch.unreadable.append(Unreadable(record, error, ids, origin))
            else:
                origin = _origin(record, message.correlation_id, message.bet_id, spans)
                command = command_for(message, origin, received)
                if is_from(record, "gateway"):
                    command.add_http_aliases()
                batch.commands.append(command)
                batch.records.append(record)
        return batch

    def __len__(self) -> int:
        return len(self.commands) + len(self.unreadable)

    def bet_ids(self) -> set[str]:
        return {command.bet_id for command in self.commands}

    def halves(self) -> tuple[Self, Self]:
        first, second = copy(self), copy(self)
        middle = len(self) // 2
        first.commands, second.commands = self.commands[:middle], self.commands[middle:]
        first.records, second.records = self.records[:middle], self.records[middle:]
        middle -= len(first.commands)
        first.unreadable, second.unreadable = self.unreadable[:middle], self.unreadable[middle:]
        return first, second

    def errors(self, decisions: Decisions) -> list[InvalidMessageError]:
        """The error of each dead letter."""
        return [each.error for each in self.unreadable] + [each.error for each in decisions.invalid]

    def dead_letters(self, decisions: Decisions, default_topic: str) -> list[OutboxRow]:
        letters = [(DeadLetter.of(u.record, u.error), u.origin) for u in self.unreadable]
        for message, origin, error in decisions.invalid:
            if record := self._record_of(message):
                letter = DeadLetter.of(record, error)
            else:  # It was parked or held, and only the command was stored, not its record.
                key, headers = (
                    message.bet_id.encode(),
                    cause_headers(error, self.topic or default_topic),
                )
                letter = DeadLetter(key, message.to_json(), secrets.token_hex(16), headers)
            letters.append((letter, origin))
        return [OutboxRow.dead_letter(letter, origin.traceparent) for letter, origin in letters]

    def _record_of(self, message: Request) -> Record | None:
        pairs = zip(self.commands, self.records, strict=True)
        return next((record for command, record in pairs if command.message is message), None)


def _origin(record: Record, correlation_id: str | None, bet_id: str | None, spans: Spans) -> Origin:
    correlation_id = correlation_id or record_id(record)
    traceparent = spans.start(parent_of(record), correlation_id=correlation_id, bet_id=bet_id)
    return Origin(correlation_id, traceparent)
