"""Tests wait on conditions, never for a length of time."""

import time
from datetime import datetime

PATIENCE_SECONDS = 30


def eventually(probe, what="the condition", *, timeout=PATIENCE_SECONDS, every=0.02):
    """Call `probe` until it gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} seconds for {what}")
        time.sleep(every)
    return found


def until_past(moment, *, by_seconds=0):
    """Wait for a time that the engine named, such as an offer's `expires_at`."""
    target = datetime.fromisoformat(moment).timestamp() + by_seconds
    eventually(lambda: time.time() > target, f"{moment} to pass")
