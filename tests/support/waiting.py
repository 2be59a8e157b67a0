"""Tests wait on conditions, never for a length of time. Ruff refuses a sleep anywhere else."""

import asyncio
import inspect
import time
from datetime import datetime

TIMEOUT_SECONDS = 30
_KAFKA_TICK_SECONDS = 0.001


def eventually(probe, what="the condition", *, timeout=TIMEOUT_SECONDS, every=0.02):
    """Call `probe` until it gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while True:
        # Read before the probe, so that a slow probe gets one more try after the deadline.
        is_last_try = time.monotonic() > deadline
        if found := probe():
            return found
        assert not is_last_try, f"waited {timeout} seconds for {what}"
        time.sleep(every)


async def eventually_async(probe, what="the condition"):
    """Do the same while the event loop runs. `probe` may be a coroutine function."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (found := await probe() if inspect.iscoroutinefunction(probe) else probe()):
        assert time.monotonic() < deadline, f"waited {TIMEOUT_SECONDS} seconds for {what}"
        await asyncio.sleep(0.02)
    return found


def until_past(moment):
    """Wait until a deadline in a message, such as a `due_at`, is past on Kafka's clock too.

    Use it only where Kafka's or PostgreSQL's clock judges the deadline: neither can be faked.
    Kafka rounds a record's time of arrival down to the millisecond, and that caps a market's
    `as_of`. So an update sent in the same millisecond as `due_at` counts as sent before it.
    """
    target = datetime.fromisoformat(moment).timestamp() + _KAFKA_TICK_SECONDS
    eventually(lambda: time.time() > target, f"{moment} to pass")
