"""Puts given-up webhooks and refused transfers back in the notifier's queues."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from sqlalchemy import text

from cashout_operator.redrive.model import Item, RedriveOptions
from cashout_store.database import MAINTENANCE_SETTINGS, Database


class Queue(NamedTuple):
    table: str
    failed_condition: str
    cause: str
    """SQL for why a row failed."""
    reset: str
    """The SQL assignments that queue a row again."""

    async def redrive(self, database: Database, options: RedriveOptions) -> AsyncIterator[Item]:
        # Paging by id means that a row which fails again during this run is not retried twice.
        find = text(f"""
            SELECT event_id, bet_id, {self.cause} FROM {self.table}
            WHERE {self.failed_condition} AND event_id > :after
                AND (:everything OR event_id = ANY(:ids) OR bet_id = ANY(:ids))
            ORDER BY event_id LIMIT 1000
        """)
        requeue = text(f"""
            UPDATE {self.table} SET {self.reset}, tries = 0, next_try_at = now()
            WHERE event_id = ANY(:ids) AND {self.failed_condition}
        """)
        values = {"after": "", "everything": not options.ids, "ids": list(options.ids)}
        while True:
            async with database.transaction(MAINTENANCE_SETTINGS) as connection:
                page = [Item(*row) for row in await connection.execute(find, values)]
                if not page:
                    return
                if not options.dry_run:
                    await connection.execute(requeue, {"ids": [item.id for item in page]})
            for item in page:
                yield item
            values["after"] = page[-1].id


_WEBHOOKS = Queue("deliveries", "state = 'given_up'", "last_error", "state = 'waiting'")
# A transfer keeps its key, so a wallet that has applied it meanwhile pays nothing more.
TRANSFERS = Queue(
    "transfers",
    "state = 'refused'",
    "'refused by the wallet'",
    "state = 'new', ended_at = NULL, unannounced = false, difference = NULL",
)


async def redrive_webhooks(database: Database, options: RedriveOptions) -> AsyncIterator[Item]:
    """Queue the webhooks again. First end any pause, or nothing would be sent after a 410."""
    if not options.dry_run:
        async with database.transaction(MAINTENANCE_SETTINGS) as connection:
            await connection.execute(text("DELETE FROM webhook_pauses"))
    async for item in _WEBHOOKS.redrive(database, options):
        yield item
