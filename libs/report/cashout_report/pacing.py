"""Keeps a long piece of work from holding the event loop."""

import asyncio
import time

_WORK_SECONDS = 0.002
_MAX_PAUSE_SECONDS = 0.1


class Pacer:
    """Pauses after every few milliseconds of CPU time. Tasks that share one pause together."""

    def __init__(self, pause_per_second_of_work: float = 0) -> None:
        self._ratio = pause_per_second_of_work
        self._working_since = time.thread_time()
        self._pausing = asyncio.Lock()

    async def pause_if_due(self) -> None:
        if self._worked_seconds() < _WORK_SECONDS:
            return
        async with self._pausing:
            if (worked_seconds := self._worked_seconds()) >= _WORK_SECONDS:
                await asyncio.sleep(min(worked_seconds * self._ratio, _MAX_PAUSE_SECONDS))
                self._working_since = time.thread_time()

    def _worked_seconds(self) -> float:
        """This includes the loop's other tasks, so the pauses grow when it is busy."""
        return time.thread_time() - self._working_since
