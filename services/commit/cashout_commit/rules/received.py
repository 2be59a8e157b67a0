"""Parsing a command, and noting when and where Kafka received it."""

from datetime import datetime
from typing import NamedTuple, cast

from cashout_contracts.base import Request
from cashout_contracts.decoding import read_object
from cashout_contracts.keys import unknown_fields
from cashout_contracts.parsing import validate
from cashout_contracts.topics import MAX_COMMAND_BYTES, Topic

ANSWERED_BY_BET_RESULT = ("bet.", "cashout.reverse")
"""A command whose type starts with one of these gets a `bet.result`."""


class Received(NamedTuple):
    """How a command arrived."""

    ignored_fields: tuple[str, ...] | None = None
    """The message's unknown fields. None unless its reply is a `bet.result`, which lists them."""
    queued_at: datetime | None = None
    """When Kafka took the record. None if the topic keeps the sender's timestamps instead."""
    record_id: str | None = None
    partition: int | None = None
    """Its partition of `commands`. None on the bulk topic, which no timer waits for."""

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
    """Raises `InvalidMessageError` if the record is not a valid command."""
    data = read_object(value, MAX_COMMAND_BYTES)
    message = cast("Request", validate(topic, data))
    lists_ignored = message.type.startswith(ANSWERED_BY_BET_RESULT)
    ignored_fields = unknown_fields(type(message), data) if lists_ignored else None
    partition = partition if topic is Topic.COMMANDS else None
    return message, Received(ignored_fields, queued_at, record_id, partition)
