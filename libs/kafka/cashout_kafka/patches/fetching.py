"""Limits on what aiokafka's consumers fetch ahead, and on what one call takes from them.

aiokafka fetches ahead for every partition, however many there are, and limits a call only by its
number of records. It has no setting for either.
"""

import asyncio
from typing import Any

from aiokafka.consumer import fetcher

_MAX_RESPONSE_BYTES = 4 * 1024 * 1024
_MAX_BUFFERED_PARTITIONS = 12
_MAX_TAKE_BYTES = 512 * 1024
_SHORT_WAIT_MS = 20
_HEADER_OVERHEAD_BYTES = 100


def memory_bytes(record: Any) -> int:
    """Roughly how much memory the record's contents take."""
    size = len(record.key or b"") + len(record.value or b"")
    for name, value in record.headers:
        size += _HEADER_OVERHEAD_BYTES + len(name) + len(value or b"")
    return size


class BoundedFetcher(fetcher.Fetcher):  # type: ignore[misc]
    """Stops fetching while many partitions are unread, so callers must read every partition."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        # The fetcher wakes when a fetch ends or its records are taken, so it need not poll as well.
        ours = {"fetch_max_bytes": _MAX_RESPONSE_BYTES, "fetcher_timeout": 1}
        super().__init__(*arguments, **options | ours)
        self._longest_wait_ms = options["fetch_max_wait_ms"]

    def _get_actions_per_node(self, assignment: Any) -> tuple[Any, ...]:
        if self._closed:  # aiokafka loses a cancellation that comes just after a new assignment.
            raise asyncio.CancelledError
        # A fetch leaves out partitions that still have unread records, and each broker gets one
        # fetch at a time. Keep it brief then, so that those partitions are soon fetched again.
        self._fetch_max_wait_ms = _SHORT_WAIT_MS if self._records else self._longest_wait_ms
        fetches, *others = super()._get_actions_per_node(assignment)
        return [] if len(self._records) >= _MAX_BUFFERED_PARTITIONS else fetches, *others


class BoundedFetchResult(fetcher.FetchResult):  # type: ignore[misc]
    """One partition's response, which gives its records a bounded number of bytes at a time."""

    _partition_records: Any

    def getall(self, max_records: int | None = None) -> list[Any]:
        if not self.check_assignment(self._topic_partition) or not self.has_more():
            return []
        records, size_bytes = [], 0
        for record in self._partition_records:
            records.append(record)
            size_bytes += memory_bytes(record)
            if len(records) == max_records or size_bytes >= _MAX_TAKE_BYTES:
                self._update_position()
                return records
        self._update_position()
        self._partition_records = None
        return records
