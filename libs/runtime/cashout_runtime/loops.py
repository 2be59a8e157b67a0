"""A background loop is a one-pass function and this runner, which also knows its health."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from prometheus_client import Counter

from cashout_runtime.logs import describe, log

Pass = Callable[[], Awaitable[bool | None]]
"""Does one bounded piece of work. True means that there may be more at once."""

_FIRST_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 3
_SLOW_SECONDS = 20
_STUCK_SECONDS = 120

_FAILURES = Counter("cashout_loop_failures", "Passes of a loop that failed", ["loop"])


class Loop:
    def __init__(self, name: str, run_pass: Pass, *, idle_seconds: float = 0) -> None:
        self.name = name
        self._run_pass = run_pass
        self._idle_seconds = idle_seconds
        self._woken = asyncio.Event()
        self._stopped = asyncio.Event()
        self._failure: str | None = "starting"
        self._pass_due = time.monotonic()

    def wake(self) -> None:
        """Cut the idle wait short. A backoff is never cut short."""
        self._woken.set()

    def stop(self) -> None:
        """End after the pass in hand."""
        self._stopped.set()
        self._woken.set()

    def problem(self) -> str | None:
        """Why the loop is not doing its job, if it is not."""
        late_seconds = time.monotonic() - self._pass_due
        if late_seconds > _SLOW_SECONDS:
            return f"no pass has ended for {late_seconds:.0f} s"
        return self._failure

    @property
    def stuck(self) -> bool:
        """A failing loop is alive. Only one that has stopped turning needs a restart."""
        return time.monotonic() - self._pass_due > _STUCK_SECONDS

    async def run(self) -> None:
        backoff = 0.0
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                more = await self._run_pass()
            except (Exception, asyncio.CancelledError) as error:
                # A library can leak another task's cancellation. Only our own ends the loop.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                self._failure = describe(error)
                _FAILURES.labels(self.name).inc()
                log.warning("pass failed", loop=self.name, error=self._failure)
                backoff = min(2 * backoff or _FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
                await self._rest(self._stopped, backoff * random.uniform(0.5, 1))
                continue
            if backoff:
                log.info("recovered", loop=self.name)
            self._failure, backoff = None, 0
            await self._rest(self._woken, 0 if more else self._idle_seconds)

    async def _rest(self, until: asyncio.Event, seconds: float) -> None:
        self._pass_due = time.monotonic() + seconds
        if not seconds:
            return await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await until.wait()
        return None
