"""Storing policies, and every version of them."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from pydantic_core import to_json
from sqlalchemy import text

from cashout_contracts.policies import SetPolicy
from cashout_quote.intake.changes import OfferChange, note_changes
from cashout_quote.intake.controls import report_ignored
from cashout_runtime.kafka.records import Record, record_time
from cashout_store import schema
from cashout_store.bulk import unnest, values_of
from cashout_store.database import Database, retry_races


class PolicyRow(NamedTuple):
    scope: str
    id: str
    sequence: int
    margin: Decimal | None
    price_tolerance: Decimal | None
    max_amount: str | None
    """As JSON."""
    overround: str | None
    actor: str | None
    sent_at: datetime

    @classmethod
    def of(cls, sent: SetPolicy, record: Record) -> "PolicyRow":
        amounts = {currency: f"{amount:f}" for currency, amount in (sent.max_amount or {}).items()}
        terms = sent.margin, sent.price_tolerance, to_json(amounts).decode() if amounts else None
        version = sent.scope, str(sent.id), sent.sequence
        return cls(*version, *terms, sent.overround, sent.actor, record_time(record))


_COLUMNS = ", ".join(PolicyRow._fields)
_VERSION = "scope, id, sequence, margin, price_tolerance, max_amount, overround, actor"
_WITH_SENT = f"""
    WITH sent ({_COLUMNS}, number) AS (
        SELECT *, row_number() OVER () FROM ({unnest(schema.policies, PolicyRow._fields)}) AS rows
    )
"""

# The highest sequence wins, and on a tie the first. A policy that is removed keeps its row, with
# no terms, so that an older one cannot come back.
_SAVE_WINNERS = text(f"""
    {_WITH_SENT}
    INSERT INTO policies ({_COLUMNS})
    SELECT DISTINCT ON (scope, id) {_COLUMNS} FROM sent ORDER BY scope, id, sequence DESC, number
    ON CONFLICT (scope, id) DO UPDATE
    SET sequence = excluded.sequence, margin = excluded.margin, max_amount = excluded.max_amount,
        price_tolerance = excluded.price_tolerance, overround = excluded.overround,
        actor = excluded.actor, sent_at = excluded.sent_at, set_at = now()
    WHERE excluded.sequence > policies.sequence
""")
# It runs before the winners are saved, so that one which was never in force is left out.
_SAVE_HISTORY = text(f"""
    {_WITH_SENT}
    INSERT INTO policy_history ({_VERSION})
    SELECT {_VERSION} FROM sent
    WHERE sequence > ALL(SELECT sequence FROM policies WHERE (scope, id) = (sent.scope, sent.id))
    ORDER BY scope, id, sequence, number
    ON CONFLICT DO NOTHING
""")
# Sent after the policy in force and against it. Older ones, such as those read again, are not.
_FIND_IGNORED = text(f"""
    {_WITH_SENT}
    SELECT scope, sent.sequence, policies.sequence AS stored_sequence
    FROM sent JOIN policies USING (scope, id)
    WHERE sent.sent_at > policies.sent_at
        AND (sent.margin, sent.price_tolerance, sent.max_amount, sent.overround) IS DISTINCT FROM
            (policies.margin, policies.price_tolerance, policies.max_amount, policies.overround)
""")


@retry_races
async def store_policies(database: Database, rows: Sequence[PolicyRow]) -> None:
    if not rows:
        return
    values = values_of(schema.policies, rows)
    async with database.transaction() as connection:
        await connection.execute(_SAVE_HISTORY, values)
        await connection.execute(_SAVE_WINNERS, values)
        await note_changes(connection, [OfferChange(row.scope, row.id) for row in rows])
        ignored = (await connection.execute(_FIND_IGNORED, values)).mappings().all()
    report_ignored("policy", ignored)
