"""The records that we consume and publish, with their headers and ids."""

import random
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.topics import Topic
from cashout_kafka.patches.decoding import MAX_KEY_BYTES, MAX_VALUE_BYTES
from cashout_runtime.trace_context import kafka_headers, read_trace

Headers = Sequence[tuple[str, bytes]]

DEAD_LETTER_TYPE = "dead-letter"
_SOURCE_PREFIX = b"/cashout/"
_EPOCH = datetime.fromtimestamp(0, UTC)
_MAX_TIMESTAMP_MS = 10**14
LOG_APPEND_TIME = 1


class Record(Protocol):
    """The fields of a consumed record that we use."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    timestamp_type: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class Outgoing(NamedTuple):
    topic: str
    """A `Topic`: the name without its prefix."""
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    partition: int | None = None
    """By default the key decides it."""


def cloud_event(
    source: str, kind: str, message_id: str, traceparent: str
) -> list[tuple[str, bytes]]:
    """The headers of a CloudEvent in binary mode."""
    return [
        ("ce_specversion", b"1.0"),
        ("ce_id", message_id.encode()),
        ("ce_source", _SOURCE_PREFIX + source.encode()),
        ("ce_type", kind.encode()),
        ("content-type", b"application/json"),
        *kafka_headers(traceparent),
    ]


def parent_of(record: Record) -> str | None:
    """The record's trace context, if it has a valid one."""
    return read_trace(record.headers)


def is_from(record: Record, source: str) -> bool:
    """Whether that service published the record."""
    return ("ce_source", _SOURCE_PREFIX + source.encode()) in record.headers


def new_message_id() -> str:
    """Return a random id. It need not be secret, and `secrets` would cost a system call."""
    return f"{random.getrandbits(128):032x}"


def record_time(record: Record) -> datetime:
    """The record's timestamp, clamped to a valid date, because a producer can set any number."""
    return _EPOCH + timedelta(milliseconds=min(max(record.timestamp, 0), _MAX_TIMESTAMP_MS))


def append_time(record: Record) -> datetime | None:
    """When Kafka received the record, or None if its topic keeps the producer's timestamps."""
    return record_time(record) if record.timestamp_type == LOG_APPEND_TIME else None


def record_id(record: Record) -> str:
    """A unique id for a record. The timestamp keeps it unique if the topic is recreated."""
    return f"{record.topic}/{record.partition}/{record.offset}/{record.timestamp}"


def record_uuid(record: Record) -> str:
    """The record's place as a UUID, for use in a message."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, record_id(record)))


class DeadLetter(NamedTuple):
    """A record's original bytes, with the cause and the origin as headers."""

    key: bytes | None
    value: bytes | None
    message_id: str
    headers: dict[str, str]

    @classmethod
    def of(cls, record: Record, error: InvalidMessageError) -> "DeadLetter":
        headers = cause_headers(error, record.topic) | {
            "dead_letter_partition": str(record.partition),
            "dead_letter_offset": str(record.offset),
        }
        # A compressed record can unpack to more than a broker accepts, so cut it short. The whole
        # record is still on its original topic.
        key = record.key and record.key[:MAX_KEY_BYTES]
        value = record.value and record.value[:MAX_VALUE_BYTES]
        if (key, value) != (record.key, record.value):
            headers["dead_letter_truncated"] = "true"
        return cls(key, value, record_uuid(record), headers)

    def cause(self) -> list[str]:
        """The original topic, the field that is at fault, and what is wrong with it."""
        return [self.headers[f"dead_letter_{name}"] for name in ("topic", "field", "detail")]

    def outgoing(self, source: str, traceparent: str) -> Outgoing:
        headers = cloud_event(source, DEAD_LETTER_TYPE, self.message_id, traceparent)
        headers += [(name, value.encode()) for name, value in self.headers.items()]
        return Outgoing(Topic.DEAD_LETTERS, self.key, self.value, headers)


def cause_headers(error: InvalidMessageError, topic: str) -> dict[str, str]:
    return {
        "dead_letter_reason": "invalid_message",
        "dead_letter_field": error.field,
        "dead_letter_detail": error.detail,
        "dead_letter_topic": topic,
    }
