"""The queue of wallet transfers, and its metrics. A transfer is stored before it is first sent."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from prometheus_client import Counter, Gauge
from sqlalchemy import text

from cashout_contracts.metadata import read_metadata
from cashout_notifier.common.jobs import JobQueue
from cashout_store.database import Database
from cashout_store.schema import notifier as tables

_MEASURE = text("""
    SELECT count(*) FILTER (WHERE state = 'refused'), count(difference),
        coalesce(extract(epoch FROM now() - min(created_at) FILTER (WHERE ended_at IS NULL)), 0)
    FROM transfers WHERE state <> 'confirmed' OR difference IS NOT NULL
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


QUEUE = JobQueue(
    tables.transfers,
    Transfer,
    _TRIES,
    is_unfinished="job.ended_at IS NULL",
    # A bet's transfers go in order: a payout must be applied before it can be taken back.
    is_ready="""
        NOT EXISTS (
            SELECT FROM transfers AS earlier
            WHERE earlier.bet_id = job.bet_id AND earlier.bet_version < job.bet_version
                AND earlier.state <> 'confirmed'
        ) AND NOT EXISTS (
            SELECT FROM awaiting_transfer_view AS earlier
            WHERE earlier.bet_id = job.bet_id AND earlier.bet_version < job.bet_version
        )
    """,
    # Stored before the call, so that after a crash the transfer is looked up and not just resent.
    set_on_claim=["state = CASE job.state WHEN 'new' THEN 'unknown' ELSE job.state END"],
    set_on_result=[
        "ended_at = CASE WHEN result.retry_seconds IS NULL THEN now() END",
        "unannounced = result.retry_seconds IS NULL",
    ],
    # Reschedule the bet's later transfers too, or every claim would have to skip over them.
    after_results="""
        UPDATE transfers AS later
        SET next_try_at = CASE recorded.state WHEN 'confirmed' THEN now()
            WHEN 'refused' THEN now() + interval '1 day' ELSE recorded.next_try_at END
        FROM recorded
        WHERE later.bet_id = recorded.bet_id AND later.bet_version > recorded.bet_version
            AND later.state = 'new'
    """,
)


async def update_metrics(database: Database) -> None:
    async with database.transaction() as connection:
        refused, differences, age_seconds = (await connection.execute(_MEASURE)).one()
    _REFUSED.set(refused)
    _DIFFERENCES.set(differences)
    _AGE.set(age_seconds)
