"""A temporary database, so that a command's memory does not grow with its input."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from cashout_contracts.errors import CashoutError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """SQLite keeps it in a private file, which is gone when the block or the process ends."""
    try:
        with closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise CashoutError(f"a temporary file failed: {error}. Set TMPDIR to move it") from None
