"""W3C trace context, carried from a request to everything that it causes."""

import random
import re

from cashout_runtime.kafka.records import Record

_TRACEPARENT = re.compile(rb"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def traceparent_of(record: Record) -> str:
    """The record's own trace context, or a new one if it has none that is valid."""
    for name, value in record.headers:
        if name == "traceparent" and value and _TRACEPARENT.fullmatch(value):
            return value.decode()
    return new_traceparent()


def new_traceparent() -> str:
    return f"00-{random.getrandbits(128):032x}-{random.getrandbits(64):016x}-00"
