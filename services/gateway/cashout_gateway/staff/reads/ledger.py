"""The ledger, for finance."""

from decimal import Decimal

from sqlalchemy import text

from cashout_contracts.back_office import LedgerEntry, LedgerPage, LedgerTotal
from cashout_contracts.console import DayTotal, DayTotals
from cashout_contracts.money import from_minor
from cashout_gateway.staff.reads.paging import PageQuery
from cashout_store.database import Connection

_ENTRIES = text("""
    SELECT *, posted_at AS at, bet_id AS subject,
        lpad(CAST(bet_version AS text), 19, '0') AS tiebreak
    FROM ledger_view
    WHERE posted_at >= :at AND posted_at >= :start AND posted_at < :end
        AND (posted_at, bet_id, lpad(CAST(bet_version AS text), 19, '0'))
            > (:at, :subject, :tiebreak)
    ORDER BY posted_at, bet_id, bet_version LIMIT :limit
""")
_SUMS = """
    SELECT {day}, currency, exponent, count(*),
        coalesce(sum(paid_minor) FILTER (WHERE 'house:cashouts' IN (debit, credit)), 0),
        sum(paid_minor)
    FROM ledger_view, LATERAL (
        SELECT CASE credit WHEN 'customer' THEN amount_minor ELSE -amount_minor END
    ) AS signed (paid_minor)
    WHERE posted_at >= :start AND posted_at < :end
    GROUP BY 1, currency, exponent ORDER BY 1, currency, exponent
"""
_TOTALS, _DAY_TOTALS = (text(_SUMS.format(day=d)) for d in ("NULL", "CAST(posted_at AS date)"))


async def read_ledger(connection: Connection, page: PageQuery) -> LedgerPage:
    rows = (await connection.execute(_ENTRIES, page.parameters())).mappings().all()
    entries = tuple(
        LedgerEntry.model_validate(
            {**row, "amount": from_minor(row["amount_minor"], row["exponent"])}
        )
        for row in rows[: page.limit]
    )
    totals = None if page.after else await _totals(connection, page)
    return LedgerPage(entries=entries, totals=totals, next_cursor=page.next_cursor(rows))


async def read_day_totals(connection: Connection, page: PageQuery) -> DayTotals:
    rows = await connection.execute(_DAY_TOTALS, page.parameters())
    return DayTotals(days=tuple(DayTotal(day=day, **dict(_total(*row))) for day, *row in rows))


async def _totals(connection: Connection, page: PageQuery) -> tuple[LedgerTotal, ...]:
    return tuple(_total(*row) for _, *row in await connection.execute(_TOTALS, page.parameters()))


def _total(
    currency: str, exponent: int, count: int, cashouts_minor: Decimal, net_minor: Decimal
) -> LedgerTotal:
    return LedgerTotal(
        currency=currency,
        entries=count,
        cashouts=from_minor(int(cashouts_minor), exponent),
        settlements=from_minor(int(net_minor) - int(cashouts_minor), exponent),
        net=from_minor(int(net_minor), exponent),
    )
