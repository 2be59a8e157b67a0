"""Tuning Python's garbage collector for a process that works in batches."""

import gc


def tune_garbage_collector() -> None:
    # A batch makes tens of thousands of short-lived objects. By default the collector would scan
    # them, and every imported module, many times for each batch.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
