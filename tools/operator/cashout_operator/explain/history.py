"""Finds the bets that an id refers to, and reads all that is stored about a bet."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import text

from cashout_domain.bets import Bet
from cashout_domain.events import event_id
from cashout_operator.snapshot import stream
from cashout_pricing.scopes import covering
from cashout_store.database import Connection
from cashout_store.views import read_market_snapshot

# This scans the tables. An index on keys and correlation ids would slow down every command.
_FIND = text("""
    SELECT bet_id, count(*) OVER () FROM (
        SELECT bet_id FROM bets WHERE bet_id = :id
        UNION SELECT bet_id FROM bet_events WHERE bet_id = :id OR correlation_id = :id
        UNION SELECT bet_id FROM ledger WHERE bet_id = :id
        UNION SELECT bet_id FROM operations
            WHERE bet_id = :id OR correlation_id = :id
                OR (kind IN ('cashout', 'place', 'cancel') AND key = :id)
        UNION SELECT bet_id FROM attempts
            WHERE bet_id = :id OR correlation_id = :id
                OR (kind IN ('cashout', 'place', 'cancel') AND key = :id)
    ) AS found
    ORDER BY bet_id <> :id, bet_id LIMIT :limit
""")
_VERSIONS = text("SELECT version FROM bet_events WHERE bet_id = :id")

# The rows of one batch share a timestamp. `rank` and `place` order them: each ledger entry after
# its event, and answers after the events.
_HISTORY = """
    SELECT source, at, CAST(row AS json) FROM (
        SELECT 'event' AS source, occurred_at AS at, 1 AS rank, 2 * version AS place,
            to_json(bet_events) AS row
        FROM bet_events WHERE bet_id = :id
        UNION ALL
        SELECT 'stop', hold.set_at, 0, number, to_json(control_history)
        FROM unnest(CAST(:scopes AS text[]), CAST(:ids AS text[])) AS covering (scope, id)
        JOIN order_hold_view AS hold USING (scope, id) JOIN control_history USING (number)
        WHERE off_until > (SELECT min(placed_at) FROM orders WHERE bet_id = :id)
        UNION ALL
        SELECT 'ledger', posted_at, 1, 2 * bet_version + 1, to_json(ledger)
        FROM ledger WHERE bet_id = :id
        UNION ALL
        SELECT 'parked', created_at, 0, 0, to_json(operations) FROM operations
        WHERE bet_id = :id AND kind IN ('settle', 'amend')
            AND created_at IS DISTINCT FROM decided_at
        UNION ALL
        SELECT 'refusal', decided_at, 2, 0, to_json(operations) FROM operations
        WHERE bet_id = :id AND status IN ('rejected', 'invalid')
        UNION ALL
        SELECT 'offer', at, 0, 0, answer FROM offers
        WHERE account_id = (SELECT account_id FROM bets WHERE bet_id = :id) AND bet_id = :id
        UNION ALL
        SELECT 'attempt', attempted_at, 3, id, to_json(attempts) FROM attempts WHERE bet_id = :id
        UNION ALL
        SELECT 'webhook', created_at, 4, version, json_build_object('version', version,
            'event_id', event_id, 'state', state, 'tries', tries, 'last_error', last_error)
        FROM deliveries JOIN unnest(CAST(:event_ids AS text[]), CAST(:versions AS bigint[]))
            AS events (event_id, version) USING (event_id)
        UNION ALL
        SELECT 'transfer', created_at, 4, bet_version, to_json(transfers)
        FROM transfers WHERE bet_id = :id
        UNION ALL
        SELECT 'outbox', created_at, 5, id, json_build_object('id', id, 'topic', topic,
            'type', type, 'refused', refused_until IS NOT NULL)
        FROM outbox
        WHERE (key = convert_to(:id, 'UTF8') OR :id = ANY(bet_ids)) AND topic <> 'journal'
    ) AS history
    ORDER BY at, rank, place
"""


class HistoryEntry(NamedTuple):
    source: str
    at: datetime
    row: dict[str, Any]


async def find_bets(connection: Connection, id_: str, limit: int) -> tuple[list[str], int]:
    """Return up to `limit` matching bet ids, registered or not, and the number of matches."""
    rows = (await connection.execute(_FIND, {"id": id_, "limit": limit})).all()
    return [bet_id for bet_id, _ in rows], rows[0][1] if rows else 0


async def read_history(
    connection: Connection, bet_id: str, bet: Bet | None
) -> AsyncIterator[HistoryEntry]:
    covered = set()
    if bet:
        covered = set(covering(bet, bet.priced_legs, await read_market_snapshot(connection, [bet])))
    stops = {"scopes": [scope for scope, _ in covered], "ids": [id_ for _, id_ in covered]}
    versions: list[int] = list(await connection.scalars(_VERSIONS, {"id": bet_id}))
    event_ids = [event_id(bet_id, version) for version in versions]
    async for row in stream(
        connection, _HISTORY, id=bet_id, versions=versions, event_ids=event_ids, **stops
    ):
        yield HistoryEntry(*row)
