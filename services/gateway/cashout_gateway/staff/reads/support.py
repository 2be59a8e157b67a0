"""What an account was offered and what it tried, for support."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import RowMapping, text

from cashout_contracts.back_office import (
    Attempt,
    AttemptPage,
    LoggedOffer,
    OfferPage,
    StepAttempt,
)
from cashout_contracts.reasons import PRICED_REASONS
from cashout_domain.events import STORED_EVENT, CashoutCommitted, CashoutRejected, CashoutReversed
from cashout_gateway.staff.reads.paging import PageQuery
from cashout_gateway.staff.reads.trading import reversal_of
from cashout_store.database import Connection

_ATTEMPTS = text("""
    SELECT found.*, found.bet_id AS subject, transfer.state AS transfer
    FROM (
        SELECT created_at AS at, bet_id, kind, key, correlation_id, status, false AS replayed,
            result->>'reason' AS reason, result->>'cause' AS cause, decided_at,
            result->'cashout' AS cashout, evidence AS pricing,
            '0' || md5(kind || ' ' || key) AS tiebreak
        FROM bet_view JOIN operation_view USING (bet_id)
        WHERE account_id = :account_id AND kind IN ('cashout', 'place', 'cancel')
            AND bet_id = coalesce(:bet_id, bet_id)
        UNION ALL
        SELECT attempted_at, bet_id, kind, key, correlation_id, status, replayed, reason,
            NULL, NULL, NULL, NULL, '1' || lpad(CAST(id AS text), 19, '0')
        FROM attempt_view
        WHERE account_id = :account_id AND kind IN ('cashout', 'place', 'cancel', 'unreadable')
            AND bet_id = coalesce(:bet_id, bet_id)
        UNION ALL
        SELECT occurred_at, bet_id, 'step', fact->>'idempotency_key', correlation_id,
            CASE fact->>'type' WHEN 'cashed_out' THEN 'committed' ELSE 'rejected' END, false,
            fact->>'reason', fact->>'cause', occurred_at, (
                SELECT json_build_object(
                    'cashout_id', event_id, 'currency', currency, 'committed_at', occurred_at,
                    'amount', CAST(amount_minor * unit AS text),
                    'cashout_stake', CAST(CAST(fact->>'stake_minor' AS bigint) * unit AS text))
                FROM ledger_view, CAST('1e-' || exponent AS numeric) AS unit
                WHERE bet_id = event.bet_id AND bet_version = event.version
            ), NULL, '2' || lpad(CAST(version AS text), 19, '0')
        FROM history_view AS event
        WHERE :steps AND bet_id = coalesce(:bet_id, bet_id) AND bet_id IN (
                SELECT bet_id FROM bet_view JOIN order_view USING (bet_id)
                WHERE account_id = :account_id
            )
            AND fact->>'order_id' IS NOT NULL AND fact->>'type' IN ('cashed_out', 'refused')
    ) AS found
    LEFT JOIN transfer_view AS transfer
        ON transfer.event_id = cashout->>'cashout_id' AND found.status = 'committed'
    WHERE at >= :start AND at < :end AND (at, found.bet_id, tiebreak) > (:at, :subject, :tiebreak)
    ORDER BY at, found.bet_id, tiebreak LIMIT :limit
""")
_EVENTS = text("""
    SELECT bet_id, CAST(fact AS text), occurred_at FROM history_view
    WHERE bet_id = ANY(:bet_ids) AND fact->>'type' IN ('cashed_out', 'refused', 'reversed')
    ORDER BY bet_id, version
""")
_OFFERS = text("""
    SELECT at, bet_id AS subject, record_id AS tiebreak, answer FROM offer_view
    WHERE account_id = :account_id AND at >= :at AND at >= :start AND at < :end
        AND bet_id = coalesce(:bet_id, bet_id)
        AND (at, bet_id, record_id) > (:at, :subject, :tiebreak)
    ORDER BY at, bet_id, record_id LIMIT :limit
""")

_Fields = dict[str, Any]
_Decisions = dict[tuple[str, str | None], list[_Fields]]
"""By bet and order, or None for the bet's taps: what each event that decided a cashout says."""


async def read_offers(
    connection: Connection, account_id: str, bet_id: str | None, page: PageQuery
) -> OfferPage:
    values = page.parameters() | {"account_id": account_id, "bet_id": bet_id}
    found = await connection.execute(_OFFERS, values)
    rows = found.mappings().all()
    offers = tuple(
        LoggedOffer.model_validate(row["answer"] | {"at": row["at"]}) for row in rows[: page.limit]
    )
    return OfferPage(offers=offers, next_cursor=page.next_cursor(rows))


async def read_attempts(
    connection: Connection, account_id: str, bet_id: str | None, page: PageQuery, *, steps: bool
) -> AttemptPage:
    values = page.parameters() | {"account_id": account_id, "bet_id": bet_id, "steps": steps}
    found = await connection.execute(_ATTEMPTS, values)
    rows = found.mappings().all()
    decisions = await _read_decisions(connection, {r["bet_id"] for r in rows if r["decided_at"]})
    attempts = tuple(_attempt(row, decisions) for row in rows[: page.limit])
    return AttemptPage(attempts=attempts, next_cursor=page.next_cursor(rows))


async def _read_decisions(connection: Connection, bet_ids: Collection[str]) -> _Decisions:
    decisions: _Decisions = defaultdict(list)
    for bet_id, stored, at in await connection.execute(_EVENTS, {"bet_ids": list(bet_ids)}):
        event = STORED_EVENT.validate_json(stored)
        assert isinstance(event, CashoutCommitted | CashoutRejected | CashoutReversed)
        earlier, key = decisions[bet_id, event.order_id], event.idempotency_key
        if isinstance(event, CashoutReversed):
            paid = next(each for each in reversed(earlier) if each["key"] == key)
            paid["reversal"] = reversal_of(event, at)
            continue
        outcome: _Fields = {"status": "committed"}
        if isinstance(event, CashoutRejected):
            outcome = {"status": "rejected", "reason": event.reason, "cause": event.cause}
        earlier.append(outcome | {"key": key, "decided_at": at, "pricing": event.evidence})
    return decisions


def _attempt(row: RowMapping, decisions: _Decisions) -> Attempt:
    """Only a key's first attempt has a `decided_at`, and only it shows what was decided."""
    fields = dict(row)
    if row["decided_at"] and row["kind"] == "cashout":
        taps = decisions[row["bet_id"], None]
        fields = _with_no_pricing(fields | next((t for t in taps if t["key"] == row["key"]), {}))
    elif row["kind"] == "step":
        tries = decisions[row["bet_id"], row["key"].rpartition("/")[0]]
        own = (
            t
            for t in tries
            if all(t[name] == row[name] for name in ("key", "status", "decided_at"))
        )
        fields = _with_no_pricing(fields | next(own))
    elif row["decided_at"] and row["kind"] == "place":
        steps = decisions[row["bet_id"], row["key"]]
        fields["steps"] = tuple(StepAttempt(**_with_no_pricing(step)) for step in steps) or None
    return Attempt.model_validate(fields)


def _with_no_pricing(fields: _Fields) -> _Fields:
    if fields["pricing"]:
        return fields
    was_priced = fields["status"] == "committed" or fields["reason"] in PRICED_REASONS
    return fields | {"no_pricing": "earlier_release" if was_priced else "not_priced"}
