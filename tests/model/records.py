"""The records that the model reads. Times are Unix seconds."""

import json
from bisect import bisect_right
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

INTAKE_LIMIT_SECONDS = 3
"""A market or a control is in force this long after Kafka acknowledged it, at the latest."""


class Record(NamedTuple):
    at: float
    """When Kafka took it."""
    offset: int
    partition: int
    topic: str
    acknowledged_at: float
    key: str
    value: bytes | None

    @property
    def in_force_at(self):
        return self.acknowledged_at + INTAKE_LIMIT_SECONDS

    def read(self):
        """The value as a JSON object, or an empty one."""
        with suppress(ValueError):
            if isinstance(body := json.loads(self.value or b""), dict):
                return body
        return {}


def seconds(text):
    """None unless it is a time with an offset."""
    with suppress(ValueError, TypeError):
        time = datetime.fromisoformat(text)
        return time.timestamp() if time.tzinfo else None
    return None


class Timeline:
    """The versions of a market or a policy, each with the record that made it."""

    def __init__(self):
        self.records, self.versions = [], []

    def add(self, record, version):
        self.records.append(record)
        self.versions.append(version)

    def possible(self, since, until):
        """The number of each version that the engine may have held then. -1 is none yet."""
        for number in range(bisect_right(self.records, until, key=lambda r: r.at) - 1, -1, -1):
            yield number
            if self.records[number].in_force_at < since:
                return
        yield -1

    def replaced_at(self, number):
        return self.records[number + 1].at if number + 1 < len(self.records) else float("inf")


def grouped(items, key):
    groups = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
