"""Where to start reading a queue, so that a read skips the rows that have left it.

While any client holds a transaction open, PostgreSQL keeps every deleted row. A read from the start
of the index would step over all of them, so each read starts at the oldest row that the last found.
"""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import TextClause

from cashout_store.database import Connection, store_id

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_COMMIT_TIME = timedelta(seconds=2)
_PAUSE_FACTOR = 50
_MIN_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 1, 30


class QueueHead:
    """A row can still appear behind the head, so now and then a read starts from the very start.

    That happens every second, or less often if it is slow.
    """

    def __init__(self, first: Any = _EPOCH, margin: Any = _COMMIT_TIME) -> None:
        """The defaults suit a queue in order of time. For one in order of id, give two numbers.

        Rows are not committed in order, so the head stays at least `margin` before the queue's end.
        """
        self._first = self._head = first
        self._margin = margin
        self._store_id = ""
        self._full_read_began_at: float | None = None
        self._next_full_read_at = 0.0

    def start(self, connection: Connection) -> Any:
        """Return the position to read from. Call `found` as soon as the read ends."""
        if self._store_id != store_id(connection):
            self._store_id, self._next_full_read_at = store_id(connection), 0.0
            self._head = self._first
        now = time.monotonic()
        self._full_read_began_at = now if now >= self._next_full_read_at else None
        return self._head if self._full_read_began_at is None else self._first

    def found(self, oldest: Any, end: Any) -> None:
        """Take the oldest row's position, and the time now or the last id. Either may be None."""
        if self._full_read_began_at is not None:
            now = time.monotonic()
            pause = _PAUSE_FACTOR * (now - self._full_read_began_at)
            self._next_full_read_at = now + min(max(pause, _MIN_PAUSE_SECONDS), _MAX_PAUSE_SECONDS)
        if end is not None:
            self._head = min(oldest or end, end - self._margin)

    async def find(self, connection: Connection, search: TextClause) -> Sequence[Any]:
        """Run a `search` that reads from `:head`. Its first two columns are passed to `found`."""
        row = (await connection.execute(search, {"head": self.start(connection)})).one()
        self.found(*row[:2])
        return row
