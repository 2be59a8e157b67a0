"""Storing policies, and every version of them."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic_core import to_json
from sqlalchemy import text

from cashout_contracts.controls import SetStatus
from cashout_contracts.policies import PolicyTerms, SetPolicy
from cashout_contracts.reasons import Reason
from cashout_quote.intake.changes import OfferChange, note_changes
from cashout_quote.intake.control_answers import Outcome
from cashout_store.bulk import unnest, values_of
from cashout_store.database import Connection
from cashout_store.schema import controls as tables


class _PolicyRow(NamedTuple):
    scope: str
    id: str
    sequence: int
    margin: Decimal | None
    price_tolerance: Decimal | None
    max_amount: str | None
    """As JSON."""
    overround: str | None
    shadow: bool | None
    grace_seconds: float | None
    extra_delay_seconds: float | None
    actor: str | None

    @classmethod
    def of(cls, sent: SetPolicy) -> "_PolicyRow":
        amounts = {currency: f"{amount:f}" for currency, amount in (sent.max_amount or {}).items()}
        max_amount = to_json(amounts).decode() if amounts else None
        terms = sent.margin, sent.price_tolerance, max_amount, sent.overround, sent.shadow
        seconds = sent.grace_seconds, sent.extra_delay_seconds
        return cls(sent.scope, str(sent.id), sent.sequence, *terms, *seconds, sent.actor)


_COLUMNS = ", ".join(_PolicyRow._fields)
_TERMS = list(PolicyTerms.model_fields)


def _terms_of(row: str) -> str:
    return ", ".join(f"{row}.{term}" for term in _TERMS)


_WITH_SENT = f"""
    WITH sent ({_COLUMNS}, number) AS (
        SELECT *, row_number() OVER () FROM ({unnest(tables.policies, _PolicyRow._fields)}) AS rows
    )
"""
# A policy applies only if its sequence is above every earlier one. Only those are kept.
_SAVE_HISTORY = text(f"""
    {_WITH_SENT}
    INSERT INTO policy_history ({_COLUMNS})
    SELECT {_COLUMNS} FROM (
        SELECT *, max(sequence) OVER (
            PARTITION BY scope, id ORDER BY number ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW
        ) AS highest_before
        FROM sent
    ) AS sent
    WHERE sequence > coalesce(highest_before, -1) AND sequence > ALL(
        SELECT sequence FROM policies WHERE (scope, id) = (sent.scope, sent.id)
    )
    RETURNING scope, id, sequence
""")
# A policy that is removed keeps its row, with no terms, so that an older one cannot come back.
_SAVE_WINNERS = text(f"""
    {_WITH_SENT}
    INSERT INTO policies ({_COLUMNS})
    SELECT DISTINCT ON (scope, id) {_COLUMNS} FROM sent ORDER BY scope, id, sequence DESC, number
    ON CONFLICT (scope, id) DO UPDATE
    SET ({", ".join(_TERMS)}) = ({_terms_of("excluded")}), sequence = excluded.sequence,
        actor = excluded.actor, set_at = now()
    WHERE excluded.sequence > policies.sequence
""")
_SET_AT = text(f"""
    {_WITH_SENT}
    SELECT (
        SELECT set_at FROM policy_history AS stored
        WHERE (scope, id, sequence) = (sent.scope, sent.id, sent.sequence)
            AND ({_terms_of("stored")}) IS NOT DISTINCT FROM ({_terms_of("sent")})
    )
    FROM sent ORDER BY number
""")


async def store_policies(connection: Connection, sent: Sequence[SetPolicy]) -> list[Outcome]:
    """Return an outcome for each policy. Their scopes and ids must be locked."""
    if not sent:
        return []
    rows = list(map(_PolicyRow.of, sent))
    values = values_of(tables.policies, rows)
    new = set(map(tuple, await connection.execute(_SAVE_HISTORY, values)))
    await connection.execute(_SAVE_WINNERS, values)
    await note_changes(connection, [OfferChange(scope, id_) for scope, id_, _ in new])
    times = await connection.scalars(_SET_AT, values)
    return [_outcome(row, set_at, new) for row, set_at in zip(rows, times, strict=True)]


def _outcome(row: _PolicyRow, set_at: datetime | None, new: set[Any]) -> Outcome:
    answer = {"scope": row.scope, "id": row.id, "sequence": row.sequence}
    if set_at is None:
        return Outcome(answer | {"status": SetStatus.REJECTED, "reason": Reason.POLICY_SUPERSEDED})
    replayed = row[:3] not in new
    new.discard(row[:3])  # A second one in this batch is a copy.
    answer |= {"replayed": replayed, "set_at": set_at, "status": SetStatus.APPLIED}
    return Outcome(answer, needs_copy=True)
