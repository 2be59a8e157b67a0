"""The queue of wallet transfers, and its metrics. A transfer is stored before it is first sent."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from prometheus_client import Counter, Gauge
from sqlalchemy import text

from cashout_contracts.metadata import read_metadata
from cashout_notifier.common.jobs import JobQueue
from cashout_store.database import Connection
from cashout_store.queue_head import QueueHead
from cashout_store.schema import notifier as tables

_MEASURE = text("""
    SELECT (
        SELECT created_at FROM transfers
        WHERE state <> 'confirmed' AND ended_at IS NULL AND created_at >= :head ORDER BY 1 LIMIT 1
    ), now(), count(*) FILTER (WHERE state = 'refused'), count(difference)
    FROM transfers WHERE (state = 'refused' OR difference IS NOT NULL) IS TRUE
""")

_TRIES = Counter("cashout_transfer_tries", "Wallet tries, by the state that they led to", ["state"])
_REFUSED = Gauge("cashout_transfers_refused", "Transfers that the wallet has refused")
_DIFFERENCES = Gauge("cashout_wallet_differences", "Transfers whose status in the wallet differs")
_AGE = Gauge("cashout_transfer_age_seconds", "Age of the oldest transfer with no outcome")


class Transfer(NamedTuple):
    event_id: str
    bet_id: str
    bet_version: int
    account_id: str
    amount: Decimal
    currency: str
    correlation_id: str
    traceparent: str
    groups: str = "[]"
    """As JSON, like `metadata`."""
    metadata: str | None = None
    state: str = "new"
    tries: int = 0


def message_fields(row: Mapping[Any, Any]) -> dict[str, Any]:
    """A transfer's columns as a message's fields, with the JSON in them read."""
    return {**row, "groups": json.loads(row["groups"]), "metadata": read_metadata(row["metadata"])}


QUEUE = JobQueue[Transfer](
    tables.transfers,
    Transfer,
    _TRIES,
    is_unfinished="job.ended_at IS NULL",
    # A bet's transfers go in order: a payout must be applied before it can be taken back.
    # These are aggregates because PostgreSQL may turn NOT EXISTS into a scan of the whole table.
    is_ready="""
        (
            SELECT bool_and(earlier.state = 'confirmed') FROM transfers AS earlier
            WHERE earlier.bet_id = job.bet_id AND earlier.bet_version < job.bet_version
        ) IS NOT FALSE AND (
            SELECT count(*) FROM awaiting_transfer_view AS earlier
            WHERE earlier.bet_id = job.bet_id AND earlier.bet_version < job.bet_version
        ) = 0
    """,
    # Stored before the call, so that after a crash the transfer is looked up and not just resent.
    set_on_claim=["state = CASE job.state WHEN 'new' THEN 'unknown' ELSE job.state END"],
    set_on_result=[
        "ended_at = CASE WHEN result.retry_seconds IS NULL THEN now() END",
        "unannounced = result.retry_seconds IS NULL",
    ],
    # Reschedule the bet's later transfers too, or every claim would have to skip over them.
    # IS TRUE keeps PostgreSQL from scanning the index of all unconfirmed transfers.
    after_results="""
        UPDATE transfers AS later
        SET next_try_at = CASE recorded.state WHEN 'confirmed' THEN now()
            WHEN 'refused' THEN now() + interval '1 day' ELSE recorded.next_try_at END
        FROM recorded
        WHERE later.bet_id = ANY(ARRAY(SELECT bet_id FROM recorded))
            AND later.bet_id = recorded.bet_id AND later.bet_version > recorded.bet_version
            AND (later.state = 'new') IS TRUE
    """,
)


async def update_metrics(connection: Connection, head: QueueHead) -> None:
    oldest, now, refused, differences = await head.find(connection, _MEASURE)
    _REFUSED.set(refused)
    _DIFFERENCES.set(differences)
    _AGE.set((now - (oldest or now)).total_seconds())
