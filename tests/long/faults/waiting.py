"""Waiting for a condition, and ending a run that has gone wrong."""

import asyncio
import time
from contextlib import suppress

from confluent_kafka import KafkaException

TIMEOUT_SECONDS = 60


class BreachError(Exception):
    """A breach after which the run cannot go on."""

    def __init__(self, detail, rule="every_service_recovers_unaided"):
        super().__init__(detail)
        self.rule = rule


async def until(probe, seconds=TIMEOUT_SECONDS):
    """Whether `probe` came true in time. It may be async, and may fail while a server is away."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(KafkaException, OSError):
            found = probe()
            if await found if asyncio.iscoroutine(found) else found:
                return True
        await asyncio.sleep(0.2)
    return False


async def must(probe, complaint, seconds=2 * TIMEOUT_SECONDS):
    if not await until(probe, seconds):
        raise TimeoutError(f"{complaint} after {seconds:.0f} s")
