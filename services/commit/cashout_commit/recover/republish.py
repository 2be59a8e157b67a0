"""Publishing the stored events of a period again, after Kafka has lost them."""

from collections.abc import AsyncIterator
from datetime import datetime

from sqlalchemy import text

from cashout_commit.batch.bundles import OutboxRow
from cashout_commit.batch.messages import event_row
from cashout_commit.rules.replies import Origin
from cashout_commit.rules.state import Change
from cashout_domain.events import STORED_EVENT, evolve
from cashout_runtime.settings import Settings
from cashout_runtime.tracing import new_traceparent
from cashout_store.bulk import insert_rows
from cashout_store.database import MAINTENANCE_SETTINGS, Database
from cashout_store.schema import commit as tables

_ROWS_PER_PAGE = 500

# An event's message includes the bet's state, so rebuild each bet from its first event.
_HISTORIES = text("""
    SELECT version, CAST(fact AS text), correlation_id, occurred_at FROM bet_events
    WHERE bet_id IN (
        SELECT bet_id FROM bet_events WHERE occurred_at >= :since AND occurred_at < :until
    )
    ORDER BY bet_id, version
""")


async def run_republish(settings: Settings, since: datetime, until: datetime) -> int:
    """Put the events in the outbox, and return how many there were. Commit's relay sends them."""
    count = 0
    url = settings.database_url.get_secret_value()
    async with Database(url, timeout_seconds=None, primary_only=True) as database:
        async for rows in _pages(database, since, until):
            async with database.transaction(MAINTENANCE_SETTINGS) as connection:
                await insert_rows(connection, tables.outbox, rows)
            count += len(rows)
    return count


async def _pages(
    database: Database, since: datetime, until: datetime
) -> AsyncIterator[list[OutboxRow]]:
    page: list[OutboxRow] = []
    bet = None
    async with (
        database.transaction(MAINTENANCE_SETTINGS, snapshot=True) as connection,
        connection.stream(_HISTORIES, {"since": since, "until": until}) as rows,
    ):
        async for version, stored, correlation_id, at in rows:
            event, before = STORED_EVENT.validate_json(stored), bet if version > 1 else None
            bet = evolve(before, event, at)
            if since <= at < until:
                origin = Origin(correlation_id, new_traceparent())
                page.append(event_row(Change.of(before, event, bet, origin, at)))
            if len(page) == _ROWS_PER_PAGE:
                yield page
                page = []
    yield page
