"""Reading each record alone, so that a bad one cannot sink its batch."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple, Self, cast

from cashout_commit.outbox import OutboxRow
from cashout_commit.rules.model import Command, Discarded, Envelope, Origin
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse, salvage
from cashout_contracts.topics import Topic
from cashout_runtime.kafka.records import DeadLetter, Record, cause_headers, record_id
from cashout_runtime.tracing import Spans, parent_of


class Unreadable(NamedTuple):
    record: Record
    error: InvalidMessageError
    address: dict[str, str]
    origin: Origin


class Inbox:
    def __init__(self, topic: Topic = Topic.COMMANDS) -> None:
        self.topic = topic
        self.envelopes: list[Envelope] = []
        self.records: list[Record] = []
        """The record of each envelope."""
        self.unreadable: list[Unreadable] = []

    def read(self, records: Sequence[Record], spans: Spans) -> Self:
        for record in records:
            try:
                command = cast(Command, parse(self.topic, record.value))
            except InvalidMessageError as error:
                address = salvage(record.value)
                origin = _origin(
                    record, address.get("correlation_id"), address.get("bet_id"), spans
                )
                self.unreadable.append(Unreadable(record, error, address, origin))
            else:
                origin = _origin(record, command.correlation_id, command.bet_id, spans)
                self.envelopes.append(Envelope(command, origin))
                self.records.append(record)
        return self

    def dead_letters(self, discarded: Sequence[Discarded], commands_topic: str) -> list[OutboxRow]:
        letters = [(DeadLetter.of(u.record, u.error), u.origin) for u in self.unreadable]
        records = dict(zip(map(id, self.envelopes), self.records, strict=True)) if discarded else {}
        for envelope, error in discarded:
            if record := records.get(id(envelope)):
                letter = DeadLetter.of(record, error)
            else:  # It was parked by an earlier batch, and its record is long gone.
                key, value = envelope.command.bet_id.encode(), envelope.command.to_json()
                headers = cause_headers(error, commands_topic)
                letter = DeadLetter(key, value, secrets.token_hex(16), headers)
            letters.append((letter, envelope.origin))
        return [OutboxRow.dead_letter(letter, origin.traceparent) for letter, origin in letters]


def _origin(record: Record, correlation_id: str | None, bet_id: str | None, spans: Spans) -> Origin:
    correlation_id = correlation_id or record_id(record)
    traceparent = spans.start(parent_of(record), correlation_id=correlation_id, bet_id=bet_id)
    return Origin(correlation_id, traceparent)
