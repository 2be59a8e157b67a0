"""Putting given-up webhooks back in the notifier's queue, with all their tries before them."""

from collections.abc import AsyncIterator

from sqlalchemy import text

from cashout_store.database import LONG, Database
from cashout_tools.redrive.model import Choice, Item

# The pages move on by id, so one that is given up again during the run is not met twice.
_GIVEN_UP = text("""
    SELECT event_id, bet_id, last_error FROM deliveries
    WHERE state = 'given_up' AND event_id > :after
        AND (:everything OR event_id = ANY(:ids) OR bet_id = ANY(:ids))
    ORDER BY event_id LIMIT 1000
""")
_REQUEUE = text("""
    UPDATE deliveries SET state = 'waiting', tries = 0, next_try_at = now()
    WHERE event_id = ANY(:ids) AND state = 'given_up'
""")


async def redrive(database: Database, choice: Choice) -> AsyncIterator[Item]:
    values = {"after": "", "everything": not choice.ids, "ids": list(choice.ids)}
    while True:
        async with database.transaction(LONG) as connection:
            page = [Item(*row) for row in await connection.execute(_GIVEN_UP, values)]
            if not page:
                return
            if not choice.dry_run:
                await connection.execute(_REQUEUE, {"ids": [item.id for item in page]})
        for item in page:
            yield item
        values["after"] = page[-1].id
