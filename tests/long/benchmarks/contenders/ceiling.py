"""Our own batched SQL alone: the commit transaction, with no Kafka, no rules and no relay.

The real service decides every batch first, on a connection that notes each statement and
withholds the writes. Only sending those statements again is timed.
"""

import asyncio
import gc
import json
import sys
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import ANY

import uvloop

from cashout_commit.batch.records import Parsed
from cashout_commit.batch.transaction import Committer
from cashout_commit.rules.commands import command_for
from cashout_commit.rules.replies import Origin
from cashout_commit.settings import Settings
from cashout_contracts.cashouts import CommitCashout
from cashout_runtime import logs
from cashout_runtime.tracing import new_traceparent
from cashout_store.database import Database
from tests.long.benchmarks import book


class Rehearsal:
    """Stands in for the database, and for its connection."""

    def __init__(self, database):
        self._database = database
        self.transactions = []

    @asynccontextmanager
    async def transaction(self):
        self.transactions.append([])
        async with self._database.transaction() as self._connection:
            yield self

    async def execute(self, statement, values):
        self.transactions[-1].append((statement, values))
        if str(statement).lstrip().startswith(("SELECT", "WITH named")):
            return await self._connection.execute(statement, values)
        return SimpleNamespace(rowcount=ANY)

    async def scalars(self, statement, values):
        return (await self.execute(statement, values)).scalars()

    async def scalar(self, statement, values):
        return (await self.execute(statement, values)).scalar()


async def rehearse(database, settings, numbers):
    rehearsal, keyring = Rehearsal(database), settings.keyring()
    committer = Committer(rehearsal, settings, on_commit=lambda _: None)
    for first in range(0, len(numbers), settings.batch_size):
        batch = []
        for number in numbers[first : first + settings.batch_size]:
            command = CommitCashout(**book.tap(number, keyring, time.time() + 3600))
            origin = Origin(command.idempotency_key, new_traceparent())
            batch.append(Parsed(command_for(command, origin), record=None))
        await committer.run(batch)
    return rehearsal.transactions


async def perform(database, transactions, connections):
    queue = iter(transactions)

    async def work():
        for statements in queue:
            async with database.transaction() as connection:
                for statement, values in statements:
                    await connection.execute(statement, values)

    await asyncio.gather(*(work() for _ in range(connections)))


async def main(connections, numbers):
    settings = Settings.load()
    logs.configure("ceiling", "WARNING")
    database = Database(settings.database_url.get_secret_value())
    split = len(numbers) // 6  # The same warm-up as the other contenders get.
    warm_up = await rehearse(database, settings, numbers[:split])
    timed = await rehearse(database, settings, numbers[split:])
    gc.freeze()
    await perform(database, warm_up, connections)
    began = time.monotonic()
    await perform(database, timed, connections)
    print((len(numbers) - split) / (time.monotonic() - began))
    await database.close()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), json.load(sys.stdin)))
