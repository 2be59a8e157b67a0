"""What callers share. Each pool has a size, and no caller may take more than its share of it."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from weakref import WeakValueDictionary

import prometheus_client

from cashout_gateway.common.problems import ProblemError
from cashout_store.database import SERVICE_SETTINGS, Connection, Database

_MAX_READS = 200
_MAX_READS_EACH = 25
_READ_WAIT_SECONDS = 5
_RETURNS_PER_SECOND = 150
_MAX_RETRY_SECONDS = 30

_SHED = prometheus_client.Counter("cashout_gateway_shed", "Refusals by a full pool", ["pool"])


class Pool:
    """Refuses at once: with a 429 if the caller has its share, and with a 503 if it is full."""

    def __init__(self, name: str, size: int, share: int) -> None:
        self._name = name
        self._free = size
        self._share = share
        self._held: Counter[Hashable] = Counter()
        self._shed = _SHED.labels(name)
        self._last_return_at = 0.0

    @contextmanager
    def hold(self, caller: Hashable) -> Iterator[None]:
        if self._held[caller] >= self._share:
            raise ProblemError(429, "rate_limited", detail="Too many requests are in progress")
        if not self._free:
            raise self.shed()
        self._free -= 1
        self._held[caller] += 1
        try:
            yield
        finally:
            self._free += 1
            self._held[caller] -= 1
            if not self._held[caller]:
                del self._held[caller]

    def shed(self) -> ProblemError:
        """Count a refusal, and return its error.

        Each caller is told to come back a little after the last one. If all came back at once,
        refusing them again would leave no time to serve any.
        """
        self._shed.inc()
        now = time.monotonic()
        seconds = max(self._last_return_at - now, 0) + 1 / _RETURNS_PER_SECOND
        seconds = min(seconds, _MAX_RETRY_SECONDS)
        self._last_return_at = now + seconds
        detail = f"The gateway has too many {self._name}"
        return ProblemError(503, "overloaded", math.ceil(seconds), detail=detail)


class SharedDatabase:
    """Lends some of a database's connections to callers, who queue for a short while."""

    def __init__(self, name: str, database: Database, connections: int, share: int) -> None:
        self._database = database
        self._reads = Pool(name, _MAX_READS, _MAX_READS_EACH)
        self._connections = asyncio.Semaphore(connections)
        self._share = share
        self._shares: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def transaction(
        self,
        caller: Hashable,
        settings: Mapping[str, str] = SERVICE_SETTINGS,
        *,
        snapshot: bool = False,
    ) -> AsyncIterator[Connection]:
        async with AsyncExitStack() as held:
            held.enter_context(self._reads.hold(caller))
            share = self._shares.setdefault(caller, asyncio.Semaphore(self._share))
            try:
                async with asyncio.timeout(_READ_WAIT_SECONDS):
                    await held.enter_async_context(share)
                    await held.enter_async_context(self._connections)
            except TimeoutError:
                raise self._reads.shed() from None
            async with self._database.transaction(settings, snapshot=snapshot) as connection:
                yield connection
