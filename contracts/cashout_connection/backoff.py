"""How long to wait before trying again after a failure."""

import random

_MAX_DOUBLINGS = 64  # Far past any limit, and it keeps the power within a float's range.


def backoff_seconds(failures: int, first_seconds: float, max_seconds: float) -> float:
    """Return the wait after `failures` failures in a row, counting from 1.

    The longest wait starts at `first_seconds` and doubles up to `max_seconds`. The result is
    random, between half of that and all of it, so that replicas do not retry in step.
    """
    longest_seconds = first_seconds * 2.0 ** min(failures - 1, _MAX_DOUBLINGS)
    return min(longest_seconds, max_seconds) * random.uniform(0.5, 1)
