"""The queue of webhook deliveries, and its metrics."""

from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from prometheus_client import Counter, Gauge
from sqlalchemy import text

from cashout_notifier.common.jobs import JobQueue
from cashout_store.database import Connection
from cashout_store.queue_head import QueueHead
from cashout_store.schema import notifier as tables

_MEASURE = text("""
    SELECT (
        SELECT next_try_at FROM deliveries
        WHERE next_try_at BETWEEN :head AND now() ORDER BY 1 LIMIT 1
    ), now(), (SELECT count(*) FROM deliveries WHERE state = 'given_up')
""")

_TRIES = Counter("cashout_webhook_tries", "Webhook calls, by the state that they led to", ["state"])
_GIVEN_UP = Gauge("cashout_webhooks_given_up", "Webhooks that wait for a redrive")
_OVERDUE = Gauge("cashout_webhook_overdue_seconds", "How long the most overdue try has waited")


class Delivery(NamedTuple):
    event_id: str
    bet_id: str
    account_id: str
    body: bytes
    traceparent: str
    tries: int = 0


QUEUE = JobQueue[Delivery](
    tables.deliveries, Delivery, _TRIES, is_unfinished="job.state = 'waiting'"
)


def queue_for(url: str) -> JobQueue[Delivery]:
    """Return the queue for sending to `url`. It is closed while that receiver asks to pause."""
    url_hash = sha256(url.encode()).hexdigest()
    return replace(
        QUEUE,
        is_open=f"""NOT EXISTS (
            SELECT FROM webhook_pauses WHERE url_hash = '{url_hash}' AND ends_at > now()
        )""",
        after_results=f"""
            INSERT INTO webhook_pauses AS old (url_hash, ends_at)
            SELECT '{url_hash}', CASE pause_seconds WHEN 'Infinity' THEN 'infinity'
                ELSE now() + make_interval(secs => pause_seconds) END
            FROM recorded WHERE pause_seconds > 0 ORDER BY pause_seconds DESC LIMIT 1
            ON CONFLICT (url_hash) DO UPDATE SET ends_at = greatest(old.ends_at, excluded.ends_at)
        """,
    )


async def update_metrics(connection: Connection, head: QueueHead) -> None:
    oldest, now, given_up = await head.find(connection, _MEASURE)
    _GIVEN_UP.set(given_up)
    _OVERDUE.set((now - (oldest or now)).total_seconds())
