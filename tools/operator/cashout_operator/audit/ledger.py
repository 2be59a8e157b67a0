"""Checks that the ledger agrees with the events and with the bets.

One row has both sides of an entry, so comparing debits with credits would prove nothing. These
rules work out what each row should be, in SQL that shares no code with the service that writes it.
"""

from collections.abc import AsyncIterator

from cashout_domain.events import event_id
from cashout_operator.audit.model import EVENTS, TO_CUSTOMER, AuditContext, Breach, Check, sql_rule
from cashout_operator.snapshot import stream

_PAID_MINOR = "CAST(cashout_paid_minor AS numeric) + settlement_paid_minor - paid_elsewhere_minor"

ENTRIES = sql_rule(
    "ledger_matches_events",
    f"""
    WITH moved AS (
        SELECT bet_id, version,
            CASE WHEN revision IS NOT NULL THEN 'settlement:' || revision
                WHEN type = 'reversed' THEN 'reversal:' || cashout_id
                ELSE CASE WHEN order_id IS NULL THEN 'cashout:' ELSE 'step:' END || idempotency_key
                END AS source,
            CASE WHEN revision IS NULL THEN 'house:cashouts' ELSE 'house:settlements' END AS house,
            CASE WHEN type = 'cashed_out' THEN amount_minor
                WHEN type = 'paid_elsewhere' THEN -moved_minor
                WHEN paid_elsewhere OR type = 'amended' THEN 0
                ELSE payout_minor - lag(payout_minor, 1, 0) OVER payouts - coalesce(amount_minor, 0)
                END AS delta_minor
        FROM ({EVENTS} WHERE version > 1) AS events
        WHERE type IN ('cashed_out', 'settled', 'paid_elsewhere', 'reversed')
            OR type = 'amended' AND payout_minor IS NOT NULL
        WINDOW payouts AS (
            PARTITION BY bet_id, type IN ('cashed_out', 'paid_elsewhere') ORDER BY version
        )
    ), expected AS (
        SELECT bet_id, source, version, abs(delta_minor) AS amount_minor,
            CASE WHEN delta_minor > 0 THEN house ELSE 'customer' END AS debit,
            CASE WHEN delta_minor > 0 THEN 'customer' ELSE house END AS credit
        FROM moved WHERE delta_minor <> 0
    )
    SELECT bet_id, CASE
        WHEN ledger.debit IS NULL THEN format('event %s has no entry for %s', version, source)
        WHEN expected.debit IS NULL THEN format('no event calls for entry %s', source)
        ELSE format(
            'entry %s moves %s minor units from %s to %s at version %s, not %s from %s to %s at %s',
            source, ledger.amount_minor, ledger.debit, ledger.credit, bet_version,
            expected.amount_minor, expected.debit, expected.credit, version)
        END
    FROM expected FULL JOIN ledger USING (bet_id, source)
    WHERE (expected.version, expected.amount_minor, expected.debit, expected.credit)
        IS DISTINCT FROM (bet_version, ledger.amount_minor, ledger.debit, ledger.credit)
    """,
)

BALANCES = sql_rule(
    "ledger_balances",
    f"""
    SELECT bet_id, CASE WHEN mismatched > 0
        THEN 'an entry is for another account or currency than the bet'
        ELSE format('its entries come to %s minor units, and its row says %s were paid',
            coalesce(net_minor, 0), paid_minor) END
    FROM (
        SELECT bet_id, {_PAID_MINOR} AS paid_minor,
            sum({TO_CUSTOMER}) AS net_minor,
            count(*) FILTER (WHERE (ledger.account_id, ledger.currency, ledger.exponent)
                <> (bets.account_id, bets.currency, bets.exponent)) AS mismatched
        FROM bets LEFT JOIN ledger USING (bet_id)
        GROUP BY bet_id, paid_minor
    ) AS balances
    WHERE mismatched > 0 OR coalesce(net_minor, 0) <> paid_minor
    """,
)

TOTALS = sql_rule(
    "currency_totals",
    f"""
    SELECT currency, format('the ledger has paid %s minor units, and the bets say %s',
        sum(posted_minor), sum(paid_minor))
    FROM (
        SELECT currency, exponent, {TO_CUSTOMER} AS posted_minor, 0 AS paid_minor FROM ledger
        UNION ALL
        SELECT currency, exponent, 0, {_PAID_MINOR} FROM bets
    ) AS amounts
    GROUP BY currency, exponent HAVING sum(posted_minor) <> sum(paid_minor)
    """,
    about="currency",
)


async def _wrong_event_ids(context: AuditContext) -> AsyncIterator[Breach]:
    """Check each entry's event id. This is in Python because PostgreSQL lacks the id's hash."""
    query = "SELECT bet_id, source, bet_version, event_id FROM ledger"
    async for bet_id, source, version, stored_id in stream(context.connection, query):
        if stored_id != event_id(bet_id, version):
            yield Breach(ENTRIES.name, f"bet {bet_id}", f"entry {source} has the wrong event id")


EVENT_IDS = Check("event ids", _wrong_event_ids)
