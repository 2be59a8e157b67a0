"""Reads a period's cashouts from the store, a page of the ledger at a time.

Each page has its own short transaction, so a report holds no snapshot and delays no vacuum.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple

from sqlalchemy import text

from cashout_contracts.report import ReportBy
from cashout_domain.events import HOUSE_CASHOUTS
from cashout_report.options import Options
from cashout_store.database import Connection, read_clock
from cashout_store.errors import TooSlowError

Transaction = Callable[[], AbstractAsyncContextManager[Connection]]
State = Literal["settled", "unsettled", "unknown_return", "reversed"]

ENTRIES_PER_PAGE = 2000
_FEWEST_ENTRIES = 50
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)

_LATEST_ENTRY = text("SELECT max(posted_at) FROM ledger_view")
_PAGE_TIMES = text("""
    SELECT min(posted_at), max(posted_at) FROM (
        SELECT posted_at FROM ledger_view WHERE posted_at >= :start AND posted_at < :end
        ORDER BY posted_at LIMIT :entries
    ) AS page
""")

# The ledger finds the cashouts, but a settlement or a reversal may have no entry in it.
# `LIMIT 1` makes the planner start from the page, and `OFFSET 0` makes it read each event once.
_PAGE = text(f"""
    SELECT currency, exponent, groups, legs, CASE
            WHEN is_reversed THEN 'reversed'
            WHEN coalesce(outcome, 'reopened') = 'reopened' THEN 'unsettled'
            WHEN full_return IS NULL THEN 'unknown_return'
            ELSE 'settled'
        END AS state,
        count(*), sum(stake), sum(paid),
        coalesce(sum(div(CAST(full_return AS numeric) * stake, whole_stake)), 0),
        coalesce(array_agg((paid, evidence)) FILTER (WHERE evidence IS NOT NULL), '{{}}')
    FROM (
        SELECT entry.currency, entry.exponent, entry.amount_minor AS paid, bet.*,
            CAST(cashout.fact->>'stake_minor' AS bigint) AS stake,
            CASE WHEN :with_evidence THEN cashout.fact->>'evidence' END AS evidence,
            CASE WHEN bet.outcome = 'lost' THEN 0 WHEN bet.outcome IN ('won', 'void') THEN (
                SELECT CAST(fact->>'full_return_minor' AS bigint) FROM history_view
                WHERE bet_id = entry.bet_id AND fact->>'type' = 'settled'
                ORDER BY version DESC LIMIT 1
            ) END AS full_return,
            (
                SELECT status = 'applied' FROM operation_view
                WHERE (bet_id, kind, key) = (entry.bet_id, 'reverse', entry.event_id)
            ) AS is_reversed
        FROM ledger_view AS entry, LATERAL (
            SELECT stake_minor AS whole_stake, outcome,
                CASE WHEN :by_group THEN groups END AS groups,
                CASE WHEN :by_legs THEN json_array_length(legs) END AS legs
            FROM bet_view WHERE bet_id = entry.bet_id LIMIT 1
        ) AS bet, LATERAL (
            SELECT fact FROM history_view
            WHERE (bet_id, version) = (entry.bet_id, entry.bet_version) LIMIT 1
        ) AS cashout
        WHERE posted_at >= :start AND posted_at < :end AND debit = '{HOUSE_CASHOUTS}'
        OFFSET 0
    ) AS cashouts
    GROUP BY currency, exponent, groups, legs, state
""")


class Cashouts(NamedTuple):
    """The sum of a page's cashouts that belong in the same rows and columns."""

    currency: str
    exponent: int
    groups: list[str] | None
    """None unless the report is by group. The same goes for `legs`."""
    legs: int | None
    state: State
    cashouts: int
    stake_minor: Decimal
    paid_minor: Decimal
    return_minor: Decimal
    with_evidence: list[tuple[int, str]]
    """For a report with a margin: what each one that has evidence paid, and that JSON."""


class Page(NamedTuple):
    day: date
    """A page never spans two gaming days."""
    sums: list[Cashouts]


class PageReader:
    def __init__(self, transaction: Transaction, options: Options) -> None:
        self._transaction = transaction
        self._options = options
        self._start = self._end = options.start or _EARLIEST
        self._entries = ENTRIES_PER_PAGE

    async def begin(self) -> datetime:
        """Return the time now. Later entries are left out, so that a busy book's report ends."""
        async with self._transaction() as connection:
            if latest := await connection.scalar(_LATEST_ENTRY):
                self._end = min(latest + _TICK, self._options.end or latest + _TICK)
            return await read_clock(connection)

    async def next_page(self) -> Page | None:
        while True:
            try:
                async with self._transaction() as connection:
                    page, end = await self._read(connection)
            except TooSlowError:  # Old rows may have to come from a slow disk.
                self._entries //= 4
                if self._entries < _FEWEST_ENTRIES:
                    raise
            else:
                self._start = end
                return page

    async def _read(self, connection: Connection) -> tuple[Page | None, datetime]:
        options = self._options
        rest = {"start": self._start, "end": self._end, "entries": self._entries}
        first, last = (await connection.execute(_PAGE_TIMES, rest)).one()
        if first is None:
            return None, self._end
        # A batch's entries have the same time, so a page takes all that have its last time.
        day = options.days.day_of(first)
        end = min(last + _TICK, options.days.end_of(day))
        values = {
            "start": first,
            "end": end,
            "by_group": options.by is ReportBy.GROUP,
            "by_legs": options.by is ReportBy.LEGS,
            "with_evidence": options.margin is not None,
        }
        rows = await connection.execute(_PAGE, values)
        return Page(day, list(map(Cashouts._make, rows))), end
