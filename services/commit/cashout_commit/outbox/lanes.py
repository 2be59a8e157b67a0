"""Lanes, which let several replicas relay at once.

A row's key decides its lane, and one replica at a time locks a lane. So a bet's rows stay in order.
"""

from sqlalchemy import text

from cashout_store.database import Connection
from cashout_store.schema.commit import OUTBOX_LANES

_LANES_IN_A_BACKLOG = 2

# These locks have two-part keys, so they cannot collide with a bet's one-part key.
_TAKE_FREE = text("""
    SELECT lane FROM unnest(CAST(:lanes AS integer[])) AS lane
    WHERE pg_try_advisory_xact_lock(hashtext('cashout lanes'), lane) LIMIT :limit
""")
_WAIT_FOR = text("SELECT pg_advisory_xact_lock(hashtext('cashout lanes'), :lane)")


class Lanes:
    """The lanes that this replica has yet to read, the longest waiting first."""

    def __init__(self) -> None:
        self._unread: dict[int, None] = {}
        self._in_backlog = False

    @property
    def any_unread(self) -> bool:
        return bool(self._unread)

    def mark_all_unread(self) -> None:
        self._unread |= dict.fromkeys(range(OUTBOX_LANES))

    async def take(self, connection: Connection) -> list[int]:
        """Lock the unread lanes that are free, or wait for one. In a backlog, take only a few."""
        if not self._unread:
            self.mark_all_unread()
        limit = _LANES_IN_A_BACKLOG if self._in_backlog else OUTBOX_LANES
        while True:
            values = {"lanes": list(self._unread), "limit": limit}
            if taken := list(await connection.scalars(_TAKE_FREE, values)):
                break
            # Only a transaction that holds no lane waits, so there can be no deadlock.
            first = next(iter(self._unread))
            # Move it to the back, so that after a timeout we wait for another lane.
            self._unread[first] = self._unread.pop(first)
            await connection.execute(_WAIT_FOR, {"lane": first})
        for lane in taken:
            del self._unread[lane]
        return taken

    def finish(self, taken: list[int], *, has_more: bool) -> None:
        self._in_backlog = has_more
        if has_more:
            self._unread |= dict.fromkeys(taken)
