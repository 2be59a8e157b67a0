"""Where a read of a queue starts."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from cashout_store import queue_head
from cashout_store.queue_head import QueueHead

STORE = SimpleNamespace(info={"store_id": "first"})
RESTORED = SimpleNamespace(info={"store_id": "second"})


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    monkeypatch.setattr(queue_head, "time", clock)
    return clock


def read(head, oldest, end, store=STORE):
    start = head.start(store)
    head.found(oldest, end)
    return start


def test_a_read_starts_at_the_oldest_row_but_not_within_the_margin():
    head = QueueHead(0, margin=10)
    found = [(50, 90), (85, 90), (None, None), (None, None)]
    assert [read(head, *each) for each in found] == [0, 50, 80, 80]


def test_an_empty_queue_in_order_of_time_is_read_from_two_seconds_ago():
    head, now = QueueHead(), datetime(2030, 1, 1, tzinfo=UTC)
    read(head, None, now)
    assert head.start(STORE) == now - timedelta(seconds=2)


@pytest.mark.parametrize(("read_seconds", "pause_seconds"), [(0, 1), (0.25, 12.5), (4, 30)])
def test_a_slow_read_from_the_very_start_is_repeated_less_often(clock, read_seconds, pause_seconds):
    head = QueueHead(0, margin=10)
    head.start(STORE)
    clock.now += read_seconds
    head.found(50, 90)
    clock.now += pause_seconds - 0.125
    assert read(head, 50, 90) == 50
    clock.now += 0.125
    assert [read(head, 20, 90), read(head, 20, 90)] == [0, 20]


def test_a_restored_store_is_read_from_the_very_start():
    head = QueueHead(0, margin=10)
    read(head, 50, 90)
    assert [read(head, None, None, RESTORED), head.start(RESTORED)] == [0, 0]
