"""A batch keeps the error of each invalid record, and must not keep its parsed body with it."""

import json
import tracemalloc
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from cashout_commit.batch.records import parse_record
from cashout_contracts.topics import Topic
from cashout_quote.intake.control_records import read_record
from cashout_runtime.tracing import Spans

READERS = {
    "control.set": lambda record: read_record(record, {}, datetime.now(UTC)),
    "bet.register": lambda record: parse_record(Topic.COMMANDS, record, Spans("test")),
}


@pytest.mark.parametrize("kind", READERS)
def test_an_invalid_record_keeps_only_its_error(kind):
    value = json.dumps({"type": kind, "padding": "x" * 50_000}).encode()
    place = {"topic": "t", "partition": 0, "offset": 0, "timestamp": 0, "timestamp_type": 1}
    record = SimpleNamespace(key=None, value=value, headers=(), **place)
    READERS[kind](record)
    tracemalloc.start()
    try:
        kept = [READERS[kind](record) for _ in range(20)]
        size_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert size_bytes < len(kept) * len(value) / 4
