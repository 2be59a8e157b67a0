"""Reads the ledger, and the payments in it that the wallet has not confirmed."""

from typing import Any

from sqlalchemy import (
    ColumnElement,
    Date,
    RowMapping,
    Select,
    case,
    cast,
    column,
    func,
    select,
    text,
)

from cashout_contracts.back_office import LedgerEntry, LedgerPage, LedgerTotal
from cashout_contracts.console import (
    DayTotal,
    DayTotals,
    UnconfirmedPage,
    UnconfirmedTotal,
    UnconfirmedTransfer,
)
from cashout_contracts.money import from_minor
from cashout_domain.events import HOUSE_CASHOUTS
from cashout_gateway.staff.reads.paging import PageQuery, sortable_text
from cashout_store.database import Connection
from cashout_store.schema.commit import ledger_view
from cashout_store.schema.notifier import unconfirmed_transfer_view

_entry = ledger_view.c
_PAID_MINOR = case((_entry.credit == "customer", _entry.amount_minor), else_=-_entry.amount_minor)
_IS_CASHOUT = (_entry.debit == HOUSE_CASHOUTS) | (_entry.credit == HOUSE_CASHOUTS)

# The notifier's unconfirmed transfers, and the ledger entries that it has not read yet.
# `LIMIT 1` makes the planner start from the queue, and not from the whole ledger.
_UNCONFIRMED = (
    text("""
        SELECT event_id, bet_id, account_id, amount, currency, state, created_at
        FROM unconfirmed_transfer_view
        UNION ALL
        SELECT entry.* FROM ledger_queue_view AS queued, LATERAL (
            SELECT event_id, bet_id, account_id, amount_minor * CAST('1e-' || exponent AS numeric),
                currency, 'queued', posted_at
            FROM awaiting_transfer_view
            WHERE (bet_id, source) = (queued.bet_id, queued.source) LIMIT 1
        ) AS entry
        WHERE queued.id > 0
    """)
    .columns(*(column(each.name, each.type) for each in unconfirmed_transfer_view.c))
    .subquery("unconfirmed")
)


async def read_ledger(connection: Connection, page: PageQuery) -> LedgerPage:
    key = (_entry.posted_at, _entry.bet_id, sortable_text(_entry.bet_version))
    rows, next_cursor = await page.read(connection, select(ledger_view), key)
    entries = tuple(
        LedgerEntry.model_validate(
            {**row, "amount": from_minor(row["amount_minor"], row["exponent"])}
        )
        for row in rows
    )
    totals = None
    if not page.after:
        sums = (await connection.execute(_sums(page))).mappings()
        totals = tuple(LedgerTotal(**_total(row)) for row in sums)
    return LedgerPage(entries=entries, totals=totals, next_cursor=next_cursor)


async def read_day_totals(connection: Connection, page: PageQuery) -> DayTotals:
    day = cast(_entry.posted_at, Date).label("day")
    sums = (await connection.execute(_sums(page, day))).mappings()
    return DayTotals(days=tuple(DayTotal(day=row["day"], **_total(row)) for row in sums))


def _sums(page: PageQuery, *group_by: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    """Build the query that adds up the period's entries, by `group_by` and then by currency."""
    groups = (*group_by, _entry.currency, _entry.exponent)
    sums = (
        func.count().label("entries"),
        func.sum(_PAID_MINOR).filter(_IS_CASHOUT).label("cashouts_minor"),
        func.sum(_PAID_MINOR).label("net_minor"),
    )
    in_period = page.in_period(_entry.posted_at)
    return select(*groups, *sums).where(in_period).group_by(*groups).order_by(*groups)


def _total(row: RowMapping) -> dict[str, Any]:
    cashouts_minor, net_minor = int(row["cashouts_minor"] or 0), int(row["net_minor"])
    return {
        "currency": row["currency"],
        "entries": row["entries"],
        "cashouts": from_minor(cashouts_minor, row["exponent"]),
        "settlements": from_minor(net_minor - cashouts_minor, row["exponent"]),
        "net": from_minor(net_minor, row["exponent"]),
    }


async def read_unconfirmed(connection: Connection, page: PageQuery) -> UnconfirmedPage:
    transfer = _UNCONFIRMED.c
    key = (transfer.created_at, transfer.bet_id, transfer.event_id)
    query = select(_UNCONFIRMED, transfer.created_at.label("at"))
    rows, next_cursor = await page.read(connection, query, key)
    transfers = tuple(UnconfirmedTransfer.model_validate(dict(row)) for row in rows)
    totals = None if page.after else await _read_unconfirmed_totals(connection, page)
    return UnconfirmedPage(transfers=transfers, totals=totals, next_cursor=next_cursor)


async def _read_unconfirmed_totals(
    connection: Connection, page: PageQuery
) -> tuple[UnconfirmedTotal, ...]:
    amount, currency, created_at = _UNCONFIRMED.c["amount", "currency", "created_at"]
    zero = amount - amount  # It has the currency's decimal places.
    query = select(
        currency,
        func.count().label("transfers"),
        func.sum(func.greatest(amount, zero)).label("owed"),
        func.sum(func.greatest(-amount, zero)).label("to_take_back"),
    ).where(page.in_period(created_at))
    rows = await connection.execute(query.group_by(currency).order_by(currency))
    return tuple(UnconfirmedTotal.model_validate(dict(row)) for row in rows.mappings())
