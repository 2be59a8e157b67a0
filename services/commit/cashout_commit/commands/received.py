"""Reading a record as a command, and keeping what its message leaves out."""

from datetime import datetime
from typing import NamedTuple, cast

from cashout_commit.commands import first_release
from cashout_contracts.base import Request
from cashout_contracts.decoding import read_object
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.keys import unknown_fields
from cashout_contracts.parsing import validate
from cashout_contracts.topics import MAX_COMMAND_BYTES, Topic

ANSWERED_BY_BET_RESULT = ("bet.", "cashout.reverse")
"""How the types of those commands start."""


class Received(NamedTuple):
    """How a command arrived."""

    value: bytes | None = None
    """The record's bytes. A command that was parked or held no longer has them."""
    ignored_fields: tuple[str, ...] | None = None
    """Only a `bet.result` lists them."""
    fault: InvalidMessageError | None = None
    """Why the record is invalid, if only the first release took it. Then it can only replay."""
    queued_at: datetime | None = None
    """When Kafka took the record. None if only its sender's clock says so."""
    record_id: str | None = None
    partition: int | None = None
    """Of `commands`. None for the bulk topic, which no timer waits for."""

    @property
    def is_bulk(self) -> bool:
        return self.record_id is not None and self.partition is None

    def sent_at(self, now: datetime) -> datetime:
        """When Kafka took the record, if that is known, and never later than now."""
        return min(self.queued_at or now, now)


def receive(
    topic: Topic,
    value: bytes | None,
    queued_at: datetime | None = None,
    record_id: str | None = None,
    partition: int | None = None,
) -> tuple[Request, Received]:
    """Raises `InvalidMessageError` for a record that no release has taken."""
    arrival = queued_at, record_id, partition if topic is Topic.COMMANDS else None
    try:
        data = read_object(value, MAX_COMMAND_BYTES)
        message = cast("Request", validate(topic, data))
    except InvalidMessageError as error:
        if (reading := first_release.read(topic, value)) is None:
            raise
        return reading.message, Received(value, error.ignored_fields or None, error, *arrival)
    lists_ignored = message.type.startswith(ANSWERED_BY_BET_RESULT)
    ignored_fields = unknown_fields(type(message), data) if lists_ignored else None
    return message, Received(value, ignored_fields, None, *arrival)
