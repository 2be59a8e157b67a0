"""Background loops, and the record of progress that health checks read."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from prometheus_client import Counter

from cashout_connection.backoff import backoff_seconds
from cashout_runtime.logs import describe, log

Pass = Callable[[], Awaitable[bool | None]]
"""Does one bounded piece of work. Returns True if more work may be ready now."""

_FIRST_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 3
_EXPECT_SECONDS = 3
_SLOW_SECONDS = 20
_HUNG_SECONDS = 120

_FAILURES = Counter("cashout_loop_failures", "Passes of a loop that failed", ["loop"])


class Progress:
    """How the last pass of a loop or a subscriber ended, and how long to wait before the next."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.wait_seconds = 0.0
        self._failures = 0
        self._problem: str | None = "starting"
        self._next_pass_at = time.monotonic()

    def record_success(self, wait_seconds: float = 0) -> None:
        if self._failures:
            log.info("recovered", loop=self.name)
        self._failures, self._problem = 0, None
        self._schedule(wait_seconds)

    def record_failure(self, error: BaseException) -> None:
        """Log and count the error, and back off. Raise it if the current task is being cancelled.

        Any other `CancelledError` has leaked from a library's own task, and is just a failure.
        """
        if (task := asyncio.current_task()) and task.cancelling():
            raise error
        self._failures += 1
        self._problem = describe(error)
        _FAILURES.labels(self.name).inc()
        log.warning("pass failed", loop=self.name, error=self._problem)
        self._schedule(
            backoff_seconds(self._failures, _FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
        )

    def problem(self) -> str | None:
        """Why the work is not getting done, or None if it is."""
        late_seconds = time.monotonic() - self._next_pass_at
        if late_seconds > _SLOW_SECONDS:
            return f"no pass has ended for {late_seconds:.0f} s"
        return self._problem

    @property
    def is_hung(self) -> bool:
        """Whether no pass has ended for a long time. A restart may help with that."""
        return time.monotonic() - self._next_pass_at > _HUNG_SECONDS

    def _schedule(self, wait_seconds: float) -> None:
        self.wait_seconds = wait_seconds
        self._next_pass_at = time.monotonic() + wait_seconds


class Loop:
    """Runs a pass again and again, and waits `idle_seconds` when there is no more work.

    If `quiet_seconds` is given, it waits that longer time by default, to save CPU. It goes back to
    `idle_seconds` for a few seconds after each call of `expect_work`.
    """

    def __init__(
        self, name: str, run_pass: Pass, *, idle_seconds: float = 0, quiet_seconds: float = 0
    ) -> None:
        self.progress = Progress(name)
        self._run_pass = run_pass
        self._idle_seconds = idle_seconds
        self._quiet_seconds = quiet_seconds or idle_seconds
        self._quiet_from = 0.0
        self._is_waiting = False
        self._woken = asyncio.Event()
        self._stopped = asyncio.Event()

    def is_busy(self) -> bool:
        """Whether a pass is running, or is about to."""
        return self._woken.is_set() or not self._is_waiting

    def wake(self) -> None:
        """End the idle wait now. The backoff after a failure is not shortened."""
        self._woken.set()

    def expect_work(self) -> None:
        """Wait only `idle_seconds` between passes, for the next few seconds."""
        now = time.monotonic()
        if now >= self._quiet_from:
            self.wake()
        self._quiet_from = now + _EXPECT_SECONDS

    def stop(self) -> None:
        """Make `run` return after the current pass."""
        self._stopped.set()
        self._woken.set()

    async def run(self) -> None:
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                more = await self._run_pass()
            except (Exception, asyncio.CancelledError) as error:
                self.progress.record_failure(error)
                await self._wait(interrupted_by=self._stopped)
            else:
                is_quiet = time.monotonic() >= self._quiet_from
                wait_seconds = self._quiet_seconds if is_quiet else self._idle_seconds
                self.progress.record_success(0 if more else wait_seconds)
                await self._wait(interrupted_by=self._woken)

    async def _wait(self, interrupted_by: asyncio.Event) -> None:
        if not self.progress.wait_seconds:
            await asyncio.sleep(0)
            return
        self._is_waiting = True
        with suppress(TimeoutError):
            async with asyncio.timeout(self.progress.wait_seconds):
                await interrupted_by.wait()
        self._is_waiting = False
