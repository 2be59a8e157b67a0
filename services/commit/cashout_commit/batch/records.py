"""The items of a batch. Each Kafka record is parsed by itself, so a bad one fails no other."""

import secrets
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cashout_commit.rules.commands import AnyCommand, command_for
from cashout_commit.rules.received import receive
from cashout_commit.rules.replies import Origin
from cashout_commit.rules.state import InvalidCommand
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
    record_id,
    record_uuid,
)
from cashout_runtime.tracing import Spans


class Parsed(NamedTuple):
    command: AnyCommand
    record: Record


class Unreadable(NamedTuple):
    """A record that is not a valid command."""

    record: Record
    error: InvalidMessageError
    ids: dict[str, str]
    """The type and the ids that could still be read in it."""
    origin: Origin


class Timer(NamedTuple):
    """A bet that may have a due cashout, or an order that a price has met."""

    bet_id: str


Item = Parsed | Unreadable | Timer


def parse_record(topic: Topic, record: Record, spans: Spans) -> Parsed | Unreadable:
    try:
        message, received = receive(
            topic, record.value, append_time(record), record_id(record), record.partition
        )
    except InvalidMessageError as error:
        ids = salvage(record.value)
        origin = _origin(record, ids.get("correlation_id"), ids.get("bet_id"), spans)
        return Unreadable(record, error.detached(), ids, origin)
    origin = _origin(record, message.correlation_id, message.bet_id, spans)
    command = command_for(message, origin, received)
    if is_from(record, "gateway"):
        command.add_key_spellings()
    return Parsed(command, record)


def dead_letters(
    items: Sequence[Item], invalid: Sequence[InvalidCommand], commands_topic: str
) -> Iterator[tuple[DeadLetter, Origin]]:
    """Yield a letter for each unreadable record, and each command that is invalid for its bet."""
    for item in items:
        if isinstance(item, Unreadable):
            yield DeadLetter.of(item.record, item.error), item.origin
    for message, origin, error in invalid:
        records = (
            i.record for i in items if isinstance(i, Parsed) and i.command.message is message
        )
        if record := next(records, None):
            yield DeadLetter.of(record, error), origin
        else:  # It was stored to be decided later, without its record.
            key, headers = message.bet_id.encode(), cause_headers(error, commands_topic)
            yield DeadLetter(key, message.to_json(), secrets.token_hex(16), headers), origin


def _origin(record: Record, correlation_id: str | None, bet_id: str | None, spans: Spans) -> Origin:
    correlation_id = correlation_id or record_uuid(record)
    traceparent = spans.start(parent_of(record), correlation_id=correlation_id, bet_id=bet_id)
    return Origin(correlation_id, traceparent)
