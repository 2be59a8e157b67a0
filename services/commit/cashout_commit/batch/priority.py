"""Which transactions go first when a replica has more work than it can do."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from enum import IntEnum
from typing import Protocol

_MAX_WAIT_SECONDS = 1
_MAX_WAIT_IN_A_BURST_SECONDS = 5
_NEXT_BATCH_SECONDS = 0.02
_QUIET_SECONDS = 2
_MAX_GIVE_WAY_SECONDS = 0.1

# While customers tap, they wait behind background work, so its batches are kept this small.
# A larger batch does the work faster, and makes a tap wait longer.
LEGS_TO_CHECK = 64
LEGS_TO_FILL = 256
BULK_COMMANDS = 128


class Priority(IntEnum):
    """The most urgent first."""

    OVERDUE_CASHOUTS = 0
    """Cashouts that have been due for longer than `Terms.max_queue`."""
    LATE_COMMANDS = 1
    """Commands that are behind. They go before due cashouts, because a waiting tap can expire."""
    DUE_CASHOUTS = 2
    COMMANDS = 3
    ORDERS = 4
    BULK = 5


class PriorityGate:
    """A batch waits while a more urgent one runs. The wait is limited, so nothing starves."""

    def __init__(self, is_publishing: Callable[[], bool]) -> None:
        self._is_publishing = is_publishing
        self._running: Counter[Priority] = Counter()
        self._reserved_until = dict.fromkeys(Priority, 0.0)

    def is_quiet(self) -> bool:
        """Whether no customer has been waiting for this replica lately."""
        since = time.monotonic() - _QUIET_SECONDS
        urgent = (each for each in Priority if each < Priority.ORDERS)
        return not any(self._running[p] or self._reserved_until[p] > since for p in urgent)

    @asynccontextmanager
    async def enter(self, priority: Priority, *, full: bool) -> AsyncIterator[None]:
        """Wait for more urgent batches.

        After a `full` batch, less urgent ones wait a moment longer.
        """
        self._running[priority] += 1
        try:
            is_due = priority is Priority.DUE_CASHOUTS
            seconds = _MAX_WAIT_IN_A_BURST_SECONDS if is_due else _MAX_WAIT_SECONDS
            await wait_while(lambda: self._must_wait(priority), seconds)
            yield
        finally:
            self._running[priority] -= 1
            self._reserved_until[priority] = time.monotonic() + (_NEXT_BATCH_SECONDS if full else 0)

    async def give_way(self) -> None:
        """Wait briefly for a moment when no customer's answer is being decided or published."""
        if not self.is_quiet():
            await wait_while(
                lambda: self._is_publishing() or self._must_wait(Priority.ORDERS),
                _MAX_GIVE_WAY_SECONDS,
            )

    def _must_wait(self, priority: Priority) -> bool:
        now = time.monotonic()
        more_urgent = (each for each in Priority if each < priority)
        return any(self._running[each] or now < self._reserved_until[each] for each in more_urgent)


async def wait_while(condition: Callable[[], bool], max_seconds: float) -> None:
    deadline = time.monotonic() + max_seconds
    while condition() and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.002)


class _Bet(Protocol):
    @property
    def bet_id(self) -> str: ...
    @property
    def leg_count(self) -> int: ...


def up_to_legs(bets: Iterable[_Bet], limit: int) -> list[str]:
    """Take bets until another like the last would make more than this many legs."""
    bet_ids = []
    for bet in bets:
        bet_ids.append(bet.bet_id)
        if (limit := limit - bet.leg_count) < bet.leg_count:
            break
    return bet_ids
