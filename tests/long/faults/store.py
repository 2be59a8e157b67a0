"""The campaign's PostgreSQL: a primary, and room for one copy of it.

The two take turns on two ports, which the services' URL names both of.
"""

import asyncio
import shutil
import time

import asyncpg

from cashout_local.stack import Postgres, StackError
from cashout_local.stack.ports import port_for
from tests.long.faults.waiting import must
from tests.support.standby import clone, promote

_SETTINGS = {
    "shared_buffers": "512MB",
    "max_wal_size": "2GB",
    "wal_keep_size": "256MB",
    "wal_retrieve_retry_interval": "200ms",
}
_STANDBY_STATE = "SELECT FROM pg_stat_replication WHERE state = 'streaming' AND sync_state = $1"


class Store:
    def __init__(self, directory):
        self._directories = [directory / "store_a", directory / "store_b"]
        self.ports = [port_for(each, "postgres") for each in self._directories]
        self.primary = Postgres(self._directories[0], _SETTINGS)
        self.copy = None
        """A standby or a backup."""

    async def back_up(self, *, standby=False):
        (free,) = (each for each in self._directories if each != self.primary.directory)
        if (old := free / "postgres").exists():
            # Deleting takes seconds, and nothing needs to wait for it.
            doomed = old.rename(free / f"deleted-{time.time_ns()}")
            asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, doomed)
        self.copy = await asyncio.to_thread(clone, self.primary, free, standby=standby)
        if self.copy.port not in self.ports:
            raise StackError(f"another program has taken one of the ports {self.ports}")

    async def add_standby(self):
        """It catches up first, so that no COMMIT has to wait for that."""
        await self.back_up(standby=True)
        await asyncio.to_thread(self.copy.start)
        await self._wait_for_standby("async")
        await self._set_synchronous("*")
        await self._wait_for_standby("sync")
        # This COMMIT returns once the standby has all that came before it.
        await fetch(self.primary.url, "SELECT pg_logical_emit_message(true, 'campaign', '')")

    async def stop_standby(self):
        """The primary goes on alone. The copy keeps what it had."""
        await self._set_synchronous("")
        await asyncio.to_thread(self.copy.stop)

    async def drop_standby(self):
        if self.copy:
            await self.stop_standby()
            self.copy = None

    async def switch_to_copy(self):
        """Kill the primary for good, and let the copy take writes. Returns when it was killed."""
        await asyncio.to_thread(self.primary.kill)
        killed_at = time.time()
        self.primary, self.copy = self.copy, None
        if not self.primary.running:
            await asyncio.to_thread(self.primary.start)
        if (self.primary.directory / "postgres/standby.signal").exists():
            await asyncio.to_thread(promote, self.primary)
        return killed_at

    def close(self):
        for server in filter(None, (self.copy, self.primary)):
            server.stop()

    async def _set_synchronous(self, names):
        await fetch(self.primary.url, f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
        await fetch(self.primary.url, "SELECT pg_reload_conf()")

    async def _wait_for_standby(self, state):
        await must(lambda: fetch(self.primary.url, _STANDBY_STATE, state), f"no standby is {state}")


async def fetch(url, statement, *arguments):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetch(statement, *arguments)
    finally:
        await connection.close()
