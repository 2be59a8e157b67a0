"""Publishes each finished transfer's outcome to Kafka. The `transfers` table is the outbox."""

from sqlalchemy import text

from cashout_contracts.topics import Topic
from cashout_contracts.transfers import TransferConfirmed, TransferRefused
from cashout_kafka.publisher import PUBLISH_SECONDS, Publisher
from cashout_kafka.records import Outgoing, cloud_event
from cashout_notifier.wallet.transfers import message_fields
from cashout_store.database import SERVICE_SETTINGS, Database
from cashout_store.queue_head import QueueHead

_BATCH_SIZE = 500
_SETTINGS = {**SERVICE_SETTINGS, "idle_in_transaction_session_timeout": f"{PUBLISH_SECONDS + 2}s"}

_FIND_OLDEST = text("""
    SELECT (
        SELECT ended_at FROM transfers WHERE unannounced AND ended_at >= :head ORDER BY 1 LIMIT 1
    ), now()
""")
# This is rolled back unless Kafka acknowledges every record.
_MARK_PUBLISHED = text("""
    UPDATE transfers SET unannounced = false
    WHERE event_id = ANY(ARRAY(
        SELECT event_id FROM transfers WHERE unannounced AND ended_at >= :head
        ORDER BY ended_at LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING event_id, bet_id, bet_version, account_id, correlation_id, amount, currency,
        ended_at AS occurred_at, state, traceparent, groups, metadata
""")


async def publish_outcomes(database: Database, publisher: Publisher, head: QueueHead) -> bool:
    """Publish one batch. Return whether there may be more."""
    async with database.transaction(_SETTINGS) as connection:
        oldest, _ = await head.find(connection, _FIND_OLDEST)
        if oldest is None:
            return False
        values = {"head": oldest, "limit": _BATCH_SIZE}
        rows = (await connection.execute(_MARK_PUBLISHED, values)).mappings().all()
        records = []
        for row in sorted(rows, key=lambda row: row["occurred_at"]):
            model = TransferConfirmed if row["state"] == "confirmed" else TransferRefused
            outcome = model.model_validate(message_fields(row))
            message_id = f"{outcome.event_id}/{outcome.occurred_at.isoformat()}"
            headers = cloud_event("notifier", outcome.type, message_id, row["traceparent"])
            key = outcome.bet_id.encode()
            records.append(Outgoing(Topic.TRANSFERS, key, outcome.to_json(), headers))
        await publisher.publish(records)
    return len(rows) == _BATCH_SIZE
