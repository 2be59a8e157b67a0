"""The database schema, with one module for each writer. Migrations only record its history.

A service writes its own tables, and reads another service's data through the views.
"""

from cashout_store.schema import commit, controls, feed, notifier, offsets, quote, recover, redrive
from cashout_store.schema.base import metadata

__all__ = [
    "commit",
    "controls",
    "feed",
    "metadata",
    "notifier",
    "offsets",
    "quote",
    "recover",
    "redrive",
]
