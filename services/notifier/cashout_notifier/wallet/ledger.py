"""Turns ledger entries into transfers.

A trigger puts each new entry in `ledger_queue`. It stays there until its event has been published,
because `cashout recover` can bring back only what Kafka has. If an entry were paid sooner, a
restore could lose it, and its `event_id` would then be used for another payment.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from prometheus_client import Gauge
from sqlalchemy import Row, text

from cashout_contracts.money import from_minor
from cashout_notifier.wallet import transfers
from cashout_notifier.wallet.transfers import Transfer
from cashout_runtime.tracing import new_traceparent
from cashout_store.database import SERVICE_SETTINGS, Connection, Database
from cashout_store.errors import RaceLostError
from cashout_store.queue_head import QueueHead
from cashout_store.states import outbox_row_is_ready

_BATCH_SIZE = 1000
# Read the queue in the order of its index, even if the statistics say that it is short.
_SETTINGS = {**SERVICE_SETTINGS, "enable_sort": "off"}

# Only one replica runs a pass at a time, and `wallet_start` cannot change during it.
_LOCK = text("LOCK TABLE wallet_start IN SHARE ROW EXCLUSIVE MODE")

# When the start is new or has moved back, queue the entries since then, a page at a time.
_BACKFILL = text("""
    WITH page AS MATERIALIZED (
        SELECT queued_from AS until, greatest(pay_from, (
            SELECT posted_at FROM ledger_view WHERE posted_at < queued_from
            ORDER BY posted_at DESC OFFSET :limit LIMIT 1
        )) AS since
        FROM wallet_start WHERE only_row AND queued_from <> pay_from
    ), queued AS (
        INSERT INTO ledger_queue (bet_id, source)
        SELECT bet_id, source FROM awaiting_transfer_view
        WHERE posted_at >= (SELECT since FROM page) AND posted_at < (SELECT until FROM page)
    )
    UPDATE wallet_start SET queued_from = since FROM page WHERE only_row
""")

_FIND_OLDEST = text("""
    SELECT oldest.id, (SELECT id FROM ledger_queue WHERE id >= oldest.id ORDER BY id DESC LIMIT 1),
        (SELECT extract(epoch FROM now() - queued_at) FROM wallet_start WHERE pay_from <= now())
    FROM (SELECT) AS always LEFT JOIN (
        SELECT id, queued_at FROM ledger_queue WHERE id >= :head ORDER BY id LIMIT 1
    ) AS oldest ON true
""")

# Store the outbox's last id with each new entry. An entry and its event are committed together, so
# the event's id is no higher than that.
_MARK_SEEN = text("""
    UPDATE ledger_queue SET outbox_id = (SELECT coalesce(max(id), 0) FROM outbox_view)
    WHERE id = ANY(ARRAY(
        SELECT id FROM ledger_queue WHERE outbox_id IS NULL AND id >= :head
        ORDER BY outbox_id, id LIMIT :limit
    ))
""")

# Take the entries whose events are published. Every outbox row before `next_to_publish` has been
# published, unless Kafka refused a row of the same bet. Also return each bet's earlier entries, so
# that its transfers are made in order. Entries from before `pay_from` are dropped.
_TAKE_PUBLISHED = text(f"""
    WITH next_to_publish AS (
        SELECT id FROM outbox_view AS row
        WHERE {outbox_row_is_ready("outbox_view", "refused_until IS NOT NULL")}
        ORDER BY id LIMIT 1
    ), taken AS (
        DELETE FROM ledger_queue WHERE id = ANY(ARRAY(
            SELECT id FROM ledger_queue AS queued
            WHERE outbox_id < coalesce((SELECT id FROM next_to_publish), 9223372036854775807)
                AND NOT EXISTS (
                    SELECT FROM outbox_view AS refused
                    WHERE refused.refused_until IS NOT NULL AND refused.topic = 'events'
                        AND refused.key = convert_to(queued.bet_id, 'UTF8')
                        AND refused.id <= queued.outbox_id
                )
                AND id >= :head
            ORDER BY outbox_id, id LIMIT :limit
        ))
        RETURNING bet_id, source
    ), latest AS (
        SELECT bet_id, max((
            SELECT bet_version FROM ledger_view
            WHERE bet_id = taken.bet_id AND source = taken.source
        )) AS bet_version
        FROM taken GROUP BY bet_id
    )
    SELECT entry.* FROM latest LEFT JOIN LATERAL (
        SELECT awaiting.*, groups, metadata
        FROM awaiting_transfer_view AS awaiting LEFT JOIN bet_view USING (bet_id)
        WHERE bet_id = latest.bet_id AND bet_version <= latest.bet_version ORDER BY bet_version
    ) AS entry ON true
""")

_AGE = Gauge("cashout_ledger_queue_age_seconds", "How long an entry has waited for its transfer")


def new_head() -> QueueHead:
    return QueueHead(first=0, margin=_BATCH_SIZE)


async def make_transfers(
    database: Database, head: QueueHead, on_stored: Callable[[], None]
) -> bool:
    """Make one batch of transfers, unless another replica is. Return whether there may be more."""
    with suppress(RaceLostError):
        async with database.transaction(_SETTINGS) as connection:
            await connection.execute(_LOCK)
            backfilled = (await connection.execute(_BACKFILL, {"limit": _BATCH_SIZE})).rowcount
            oldest, *_ = await head.find(connection, _FIND_OLDEST)
            if oldest is None:
                return bool(backfilled)
            values = {"head": oldest, "limit": _BATCH_SIZE}
            seen = (await connection.execute(_MARK_SEEN, values)).rowcount
            taken = (await connection.execute(_TAKE_PUBLISHED, values)).all()
            new_transfers = [_transfer(entry) for entry in taken if entry.event_id]
            await transfers.QUEUE.enqueue(connection, new_transfers)
        if new_transfers:
            on_stored()
        return bool(backfilled) or max(seen, len(taken)) >= _BATCH_SIZE
    return False


async def update_metrics(connection: Connection, head: QueueHead) -> None:
    *_, age_seconds = await head.find(connection, _FIND_OLDEST)
    _AGE.set(age_seconds or 0)


def _transfer(entry: Row[Any]) -> Transfer:
    return Transfer(
        entry.event_id,
        entry.bet_id,
        entry.bet_version,
        entry.account_id,
        from_minor(entry.amount_minor, entry.exponent),
        entry.currency,
        entry.correlation_id,
        entry.traceparent or new_traceparent(),
        json.dumps(entry.groups or []),
        entry.metadata,
    )
