"""Which work goes first when a replica has more than it can do."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum

_MAX_WAIT_SECONDS = 1
_LINGER_SECONDS = 0.02


class Work(IntEnum):
    DUE = 0
    COMMANDS = 1
    ORDERS = 2
    BULK = 3


class Precedence:
    """A batch waits while a more urgent kind is at work, but not for ever: nothing starves."""

    def __init__(self) -> None:
        self._active: Counter[Work] = Counter()
        self._more_until = dict.fromkeys(Work, 0.0)

    @asynccontextmanager
    async def turn(self, work: Work, *, full: bool) -> AsyncIterator[None]:
        """After a `full` batch another is likely, so its place is kept across the gap."""
        self._active[work] += 1
        try:
            give_up = time.monotonic() + _MAX_WAIT_SECONDS
            while self._outranked(work) and time.monotonic() < give_up:  # noqa: ASYNC110
                await asyncio.sleep(0.002)
            yield
        finally:
            self._active[work] -= 1
            self._more_until[work] = time.monotonic() + _LINGER_SECONDS * full

    def _outranked(self, work: Work) -> bool:
        now = time.monotonic()
        return any(self._active[w] or now < self._more_until[w] for w in Work if w < work)
