"""Tests wait on conditions, never for a length of time."""

import time

PATIENCE_SECONDS = 30


def eventually(probe, what="the condition", *, timeout=PATIENCE_SECONDS, every=0.02):
    """Call `probe` until it gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} seconds for {what}")
        time.sleep(every)
    return found
