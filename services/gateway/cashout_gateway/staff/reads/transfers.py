"""What the ledger says is owed, and the wallet has not confirmed, for finance."""

from sqlalchemy import text

from cashout_contracts.console import UnconfirmedPage, UnconfirmedTotal, UnconfirmedTransfer
from cashout_gateway.staff.reads.paging import PageQuery
from cashout_store.database import Connection

# `LIMIT 1` makes the planner start from the queue, and not from the whole ledger.
_UNCONFIRMED = """(
    SELECT event_id, bet_id, account_id, amount, currency, state, created_at AS at
    FROM unconfirmed_transfer_view
    UNION ALL
    SELECT entry.* FROM ledger_queue_view AS queued, LATERAL (
        SELECT event_id, bet_id, account_id, amount_minor * CAST('1e-' || exponent AS numeric),
            currency, 'queued', posted_at
        FROM awaiting_transfer_view WHERE (bet_id, source) = (queued.bet_id, queued.source) LIMIT 1
    ) AS entry
    WHERE queued.id > 0
) AS unconfirmed WHERE at >= :start AND at < :end"""
_PAGE = text(f"""
    SELECT *, bet_id AS subject, event_id AS tiebreak FROM {_UNCONFIRMED}
        AND (at, bet_id, event_id) > (:at, :subject, :tiebreak)
    ORDER BY at, bet_id, event_id LIMIT :limit
""")
_TOTALS = text(f"""
    SELECT currency, count(*) AS transfers, sum(greatest(amount, 0 * amount)) AS owed,
        sum(greatest(-amount, 0 * amount)) AS to_take_back
    FROM {_UNCONFIRMED} GROUP BY currency ORDER BY currency
""")


async def read_unconfirmed(connection: Connection, page: PageQuery) -> UnconfirmedPage:
    rows = (await connection.execute(_PAGE, page.parameters())).mappings().all()
    transfers = tuple(UnconfirmedTransfer.model_validate(dict(row)) for row in rows[: page.limit])
    totals = None
    if not page.after:
        found = (await connection.execute(_TOTALS, page.parameters())).mappings()
        totals = tuple(UnconfirmedTotal.model_validate(dict(row)) for row in found)
    return UnconfirmedPage(transfers=transfers, totals=totals, next_cursor=page.next_cursor(rows))
