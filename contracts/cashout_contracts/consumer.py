"""Helpers for programs that read the events topic or receive its webhooks.

Delivery is at least once, so a consumer must skip duplicates:

    once = Deduplicator()
    with once.handling(record.value) as event:
        if event:
            notify(event)
"""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, cast

from pydantic import ValidationError

from cashout_contracts.catalog import MESSAGES
from cashout_contracts.events import Event
from cashout_contracts.parsing import decode, first_fault, type_of
from cashout_contracts.topics import Topic


def parse_event(value: bytes | None) -> Event:
    """Read one event, or raise `InvalidMessageError`.

    A type from a later release comes back as a plain `Event`: its `wallet_delta` still counts.
    """
    data = decode(value)
    model = cast("type[Event]", MESSAGES[Topic.EVENTS].get(type_of(data), Event))
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise first_fault(error) from None


class SeenEvents(Protocol):
    """The ids of the events that have been handled. A `set[str]` is one."""

    def __contains__(self, event_id: str, /) -> bool: ...

    def add(self, event_id: str, /) -> None: ...


class RecentEvents:
    """Keeps the latest `capacity` event ids in memory.

    It misses a duplicate that comes after a restart, after a rebalance to another process, or
    after its id was evicted. That is fine for a notification or a cache, but not for money.
    """

    def __init__(self, capacity: int = 100_000) -> None:
        if capacity < 1:
            raise ValueError("capacity must be at least 1")
        self._capacity = capacity
        self._ids: OrderedDict[str, None] = OrderedDict()

    def __contains__(self, event_id: str, /) -> bool:
        return event_id in self._ids

    def add(self, event_id: str, /) -> None:
        self._ids[event_id] = None
        if len(self._ids) > self._capacity:
            self._ids.popitem(last=False)


class Deduplicator:
    """Skips events that were already handled. Give it one event at a time.

    To move money exactly once, pass a `seen` that inserts the id under a unique constraint, in
    the same database transaction as the payment. Otherwise a crash can separate the two.
    """

    def __init__(self, seen: SeenEvents | None = None) -> None:
        self._seen = RecentEvents() if seen is None else seen

    @contextmanager
    def handling(self, value: bytes | None) -> Iterator[Event | None]:
        """Yield the event, or None for a duplicate. It is marked seen unless the block raises."""
        event = parse_event(value)
        if event.event_id in self._seen:
            yield None
        else:
            yield event
            self._seen.add(event.event_id)
