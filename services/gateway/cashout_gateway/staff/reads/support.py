"""Finds an account, and reads what it was offered and which cashouts and orders it tried."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import RowMapping, Text, column, select, text

from cashout_contracts.back_office import Attempt, AttemptPage, LoggedOffer, OfferPage, StepAttempt
from cashout_contracts.console import Match, Matches
from cashout_contracts.reasons import PRICED_REASONS
from cashout_domain.events import CashoutCommitted, CashoutRejected, event_id
from cashout_domain.paid_cashouts import paid_cashouts
from cashout_gateway.staff.reads.paging import PageQuery
from cashout_reversals.preview import reversal_of
from cashout_store import views
from cashout_store.database import Connection
from cashout_store.schema.base import Timestamp
from cashout_store.schema.notifier import offer_view

# The three parts are the first request with each key, the requests that stored nothing under their
# key (such as repeats), and, if `:steps` is true, the decided steps of standing orders.
_ATTEMPTS = text("""
    SELECT found.*, transfer.state AS transfer FROM (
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
""")
_SEARCH = text("""
    (SELECT 'account' AS kind, account_id, NULL AS bet_id FROM bet_view
        WHERE account_id = :id LIMIT 1)
    UNION (SELECT 'account', account_id, NULL FROM offer_view WHERE account_id = :id LIMIT 1)
    UNION (SELECT 'account', account_id, NULL FROM attempt_view WHERE account_id = :id LIMIT 1)
    UNION (SELECT 'bet', account_id, bet_id FROM bet_view WHERE bet_id = :id)
    UNION (SELECT 'key', account_id, bet_id FROM operation_view JOIN bet_view USING (bet_id)
        WHERE kind IN ('cashout', 'place') AND key = :id LIMIT 20)
    UNION (SELECT 'correlation_id', * FROM (
        SELECT account_id, bet_id FROM operation_view JOIN bet_view USING (bet_id)
        WHERE kind IN ('cashout', 'place') AND correlation_id = :id
        UNION ALL
        SELECT account_id, bet_id FROM attempt_view
        WHERE correlation_id = :id AND account_id IS NOT NULL
        UNION ALL
        SELECT account_id, bet_id FROM offer_view WHERE correlation_id = :id
    ) AS request LIMIT 20)
    ORDER BY kind, account_id, bet_id
""")

_Fields = dict[str, Any]
_Decisions = dict[tuple[str, str | None], list[_Fields]]
"""How each cashout was decided, by bet id and order id. The order id is None for a tap."""


async def search(connection: Connection, id_: str) -> Matches:
    """Find the account and the bet that an id belongs to."""
    rows = (await connection.execute(_SEARCH, {"id": id_})).mappings()
    return Matches(matches=tuple(Match.model_validate(dict(row)) for row in rows))


async def read_offers(
    connection: Connection, account_id: str, bet_id: str | None, page: PageQuery
) -> OfferPage:
    offer = offer_view.c
    query = select(offer.at, offer.answer).where(offer.account_id == account_id)
    if bet_id is not None:
        query = query.where(offer.bet_id == bet_id)
    key = (offer.at, offer.bet_id, offer.record_id)
    rows, next_cursor = await page.read(connection, query, key)
    offers = tuple(LoggedOffer.model_validate(row["answer"] | {"at": row["at"]}) for row in rows)
    return OfferPage(offers=offers, next_cursor=next_cursor)


async def read_attempts(
    connection: Connection, account_id: str, bet_id: str | None, page: PageQuery, *, steps: bool
) -> AttemptPage:
    key = (column("at", Timestamp), column("bet_id", Text), column("tiebreak", Text))
    found = _ATTEMPTS.bindparams(account_id=account_id, bet_id=bet_id, steps=steps)
    query = select(text("attempt.*")).select_from(found.columns().subquery("attempt"))
    rows, next_cursor = await page.read(connection, query, key)
    decisions = await _read_decisions(connection, {r["bet_id"] for r in rows if r["decided_at"]})
    attempts = tuple(_attempt(row, decisions) for row in rows)
    return AttemptPage(attempts=attempts, next_cursor=next_cursor)


async def _read_decisions(connection: Connection, bet_ids: Collection[str]) -> _Decisions:
    decisions: _Decisions = defaultdict(list)
    histories = await views.read_events(connection, bet_ids, ("cashed_out", "refused", "reversed"))
    for bet_id, events in histories.items():
        paid = paid_cashouts(bet_id, events)
        for event, version, at in events:
            decision: _Fields
            if isinstance(event, CashoutCommitted):
                reversal = reversal_of(paid[event_id(bet_id, version)])
                decision = {"status": "committed", "reversal": reversal}
            elif isinstance(event, CashoutRejected):
                decision = {"status": "rejected", "reason": event.reason, "cause": event.cause}
            else:
                continue
            decision |= {"key": event.idempotency_key, "decided_at": at, "pricing": event.evidence}
            decisions[bet_id, event.order_id].append(decision)
    return decisions


def _attempt(row: RowMapping, decisions: _Decisions) -> Attempt:
    """Add the decision to the first attempt with each key. A repeat has no `decided_at`."""
    fields = dict(row)
    if row["decided_at"] and row["kind"] == "cashout":
        taps = decisions[row["bet_id"], None]
        tap = next((each for each in taps if each["key"] == row["key"]), {})
        fields = _explain_missing_pricing(fields | tap)
    elif row["kind"] == "step":
        # A step's key is ORDER/N. A step that was rejected is tried again with the same key.
        steps = decisions[row["bet_id"], row["key"].rpartition("/")[0]]
        names = ("key", "status", "decided_at")
        step = next(each for each in steps if all(each[name] == row[name] for name in names))
        fields = _explain_missing_pricing(fields | step)
    elif row["decided_at"] and row["kind"] == "place":
        steps = decisions[row["bet_id"], row["key"]]
        fields["steps"] = tuple(StepAttempt(**_explain_missing_pricing(s)) for s in steps) or None
    return Attempt.model_validate(fields)


def _explain_missing_pricing(fields: _Fields) -> _Fields:
    if fields["pricing"]:
        return fields
    was_priced = fields["status"] == "committed" or fields["reason"] in PRICED_REASONS
    return fields | {"no_pricing": "earlier_release" if was_priced else "not_priced"}
