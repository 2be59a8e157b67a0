"""Counting the rows that a loop's pass reads."""

from collections import Counter
from contextlib import asynccontextmanager

from sqlalchemy import text

from cashout_store.database import SERVICE_SETTINGS, Database

_READS = text("""
    SELECT relname, pg_stat_get_xact_tuples_returned(oid) FROM pg_class
    WHERE relnamespace = CAST('public' AS regnamespace)
""")


class MeteredDatabase(Database):
    def __init__(self, url):
        super().__init__(url, connections=1)
        self.reads = Counter()
        """By table or index, how many rows its transactions have read, whether live or dead."""

    @asynccontextmanager
    async def transaction(self, settings=SERVICE_SETTINGS):
        # The count leaves out what parallel workers read.
        alone = {**settings, "max_parallel_workers_per_gather": "0"}
        async with super().transaction(alone) as connection:
            before = await _reads_so_far(connection)
            yield connection
            self.reads += await _reads_so_far(connection) - before


async def _reads_so_far(connection):
    return Counter(dict((await connection.execute(_READS)).all()))


async def excess_reads(database, loops):
    """By name, the reads of each loop's second pass, if they are too many."""
    excess = {}
    for name, (run_pass, limit) in loops.items():
        await run_pass()
        async with database.transaction():
            pass  # Meanwhile, a worker's tries end.
        database.reads = Counter()
        await run_pass()
        if database.reads.total() > limit:
            excess[name] = database.reads.most_common(3)
    return excess
