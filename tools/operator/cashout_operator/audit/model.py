"""The types and the SQL that the audit's checks share."""

from collections.abc import AsyncIterator, Callable
from datetime import timedelta
from typing import NamedTuple

from cashout_operator.snapshot import stream
from cashout_store.database import Connection


class Breach(NamedTuple):
    rule: str
    subject: str
    """Such as `bet 42`, or `currency EUR` for a total."""
    detail: str


class AuditContext(NamedTuple):
    connection: Connection
    grace: timedelta
    """How late something may be before that is a breach."""
    advance: Callable[[], None]
    """A check that walks the bets calls this for each, to move the progress bar."""


class Check(NamedTuple):
    name: str
    find: Callable[[AuditContext], AsyncIterator[Breach]]


def sql_rule(rule: str, *queries: str, about: str = "bet") -> Check:
    """Make a check from queries that select an id and a text for each breach, given `:grace`."""

    async def find(context: AuditContext) -> AsyncIterator[Breach]:
        for query in queries:
            async for id_, detail in stream(context.connection, query, grace=context.grace):
                yield Breach(rule, f"{about} {id_}", detail)

    return Check(rule, find)


def sql_number(expression: str) -> str:
    """Return SQL that casts text to a number, or else NULL: damaged JSON must not stop an audit."""
    is_number = f"{expression} ~ '^-?[0-9]+([.][0-9]+)?$'"
    return f"CASE WHEN {is_number} THEN CAST({expression} AS numeric) END"


TO_CUSTOMER = "CASE credit WHEN 'customer' THEN amount_minor ELSE -amount_minor END"

EVENTS = f"""
    SELECT bet_id, version, f.type, f.idempotency_key, f.revision, f.order_id, f.cashout_id,
        {sql_number("f.amount_minor")} AS amount_minor,
        {sql_number("f.payout_minor")} AS payout_minor,
        {sql_number("f.moved_minor")} AS moved_minor, f.paid_elsewhere = 'true' AS paid_elsewhere
    FROM bet_events, json_to_record(CASE json_typeof(fact) WHEN 'object' THEN fact END)
        AS f (type text, idempotency_key text, revision text, order_id text, cashout_id text,
            amount_minor text, payout_minor text, moved_minor text, paid_elsewhere text)
"""
"""SQL for the stored events, with JSON fields as columns. The replay reports unreadable events."""
