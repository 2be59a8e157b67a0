"""Collects the rows of each bet, wherever in the table they are.

The whole table is read before any bet is passed on, because its last row may be a leg of its first
bet. The rows wait in a temporary database.
"""

import pickle
import re
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter

from cashout_contracts.errors import CashoutError
from cashout_operator.files.cells import read_id_cell
from cashout_operator.files.columns import Column, Kind, is_header
from cashout_operator.files.entries import BadEntry
from cashout_operator.files.model import Cell, Row, Table, quoted
from cashout_operator.files.numbers import Numbers
from cashout_operator.terminal import counted

_TOTALS = re.compile(r"(grand |sub-?)?(totals?|sum)(:|\s|$)", re.IGNORECASE)
_LAST_ROW_OF_A_SHEET = 2**20
_RUNS_AT_ONCE = 2000
_NO_BET = ""

_FIND_SPLIT = """
    CREATE TABLE split AS
    SELECT bet_id, min(number) AS first FROM runs WHERE bet_id > '' GROUP BY 1 HAVING count(*) > 1
"""
_IN_ORDER = """
    SELECT bet_id, rows FROM runs LEFT JOIN split USING (bet_id)
    ORDER BY coalesce(first, number), number
"""


class Grouping:
    """A row that it gives out has one cell for each of `columns`, in that order."""

    def __init__(self, table: Table, columns: list[Column], database: sqlite3.Connection) -> None:
        self.totals_rows = 0
        self.runs = 0
        """How many runs of adjacent rows there are. Nearly always, a bet is one run."""
        self._table, self._columns, self._database = table, columns, database
        self._positions = {c.field.name: c.position for c in columns if not c.is_misspelled}
        self._bet_positions = [c.position for c in columns if not c.field.is_of_leg]
        self._held: dict[str, int] = {}
        """Bet ids and account ids, each with an unreadable row that may belong to it."""

    def load(self, numbers: Numbers) -> None:
        """Read the table to its end, and show `numbers` every amount and all the odds."""
        self._database.execute("CREATE TABLE runs (bet_id TEXT, number INTEGER, rows BLOB)")
        runs = self._runs()
        while part := list(islice(runs, _RUNS_AT_ONCE)):
            self.runs += len(part)
            self._database.executemany(
                "INSERT INTO runs VALUES (?, ?, ?)",
                [(bet_id, number, pickle.dumps(rows)) for bet_id, number, rows in part],
            )
            cells = [row[1] for _, _, rows in part if isinstance(rows, list) for row in rows]
            for index, column in enumerate(self._columns):
                is_amount = column.field.kind is Kind.NUMBER and not column.field.is_of_leg
                if (is_amount or column.field.kind is Kind.ODDS) and not column.is_misspelled:
                    numbers.observe(column.field.kind, set(map(itemgetter(index), cells)))
        self._database.execute(_FIND_SPLIT)

    def bets(self) -> Iterator[tuple[str, list[Row]] | BadEntry]:
        """Yield each bet's id and rows, in the order of their first rows."""
        for bet_id, runs in groupby(self._database.execute(_IN_ORDER), itemgetter(0)):
            if bet_id == _NO_BET:
                yield from (pickle.loads(stored) for _, stored in runs)
                continue
            rows = [row for _, stored in runs for row in pickle.loads(stored)]
            if self._held and (number := self._held_by(bet_id, rows)):
                why = f"is left out, because row {number} is bad and may be one of its legs"
                yield BadEntry(f"row {rows[0][0]}", f"bet {bet_id} {why}", bet_id)
            else:
                yield bet_id, rows

    def _runs(self) -> Iterator[tuple[str, int, list[Row] | BadEntry]]:
        pick = itemgetter(*(column.position for column in self._columns))
        above, run, last_number = _NO_BET, list[Row](), 0
        for number, cells in self._table.rows:
            if self._is_skipped(number, cells):
                continue
            last_number = number
            found = self._bet_of(number, cells, above)
            if run and found != above:
                yield above, run[0][0], run
                run = []
            if isinstance(found, str):
                above = found
                run.append((number, pick(cells)))
            else:
                above = _NO_BET
                yield _NO_BET, number, found
        if last_number == _LAST_ROW_OF_A_SHEET:
            raise CashoutError(
                f"the table ends at row {last_number:,}, where a spreadsheet cuts a longer one. "
                "Export it straight to CSV. If it is whole, add an empty row at the top"
            )
        if run:
            yield above, run[0][0], run

    def _is_skipped(self, number: int, cells: Sequence[Cell]) -> bool:
        """Whether the row is empty, a repeat of the header, or a row of totals."""
        header = self._table.header[1]
        if header[self._positions["bet_id"]] in cells and is_header(cells):
            if [str(cell).lstrip("\ufeff") for cell in cells] != header:
                raise CashoutError(f"row {number} is another header. Give each table its own file")
            return True
        if self._cell(cells, "market_id") and self._cell(cells, "selection_id"):
            return False
        if not (label := next(filter(None, cells), "")):
            return True
        is_totals = (
            _TOTALS.match(str(label)) is not None
            and not self._cell(cells, "market_id")
            and self._cell(cells, "selection_id") != label
            and all(self._cell(cells, name) in ("", label) for name in ("account_id", "type"))
        )
        self.totals_rows += is_totals
        return is_totals

    def _bet_of(self, number: int, cells: Sequence[Cell], above: str) -> str | BadEntry:
        """Return the id of the row's bet. A bad row holds back every bet that it may be of."""
        id_cell, width = self._cell(cells, "bet_id"), len(self._table.header[1])
        if len(cells) != width:
            # Its cells may have moved, so any of them may be the id. Or it continues the bet above.
            ids = [str(cell).lstrip("=").strip('"') for cell in cells]
            if not all(cells[: self._positions["bet_id"] + 1]) or above.startswith(str(id_cell)):
                ids.append(above)
            self._held |= dict.fromkeys(filter(None, ids), number)
            why = f"has {counted(len(cells), 'cell')}, but the header has {width}"
            return BadEntry(f"row {number}", f"{why}. Look for a separator too many or too few")
        if id_cell:
            try:
                return read_id_cell(id_cell)
            except ValueError as error:
                why = f"bet_id: {quoted(id_cell)} {error}"
        elif any(cells[position] for position in self._bet_positions):
            why = "bet_id: is empty, in a row that has other fields of a bet. Fill it in"
        elif above:
            return above
        else:
            return BadEntry(f"row {number}", "bet_id: is empty, and no bet is above it. Fill it in")
        if account := self._cell(cells, "account_id"):
            self._held[str(account)] = number
        elif self._cell(cells, "market_id") or self._cell(cells, "selection_id"):
            raise CashoutError(f"row {number}: {why}. It may be a leg of any bet, so none was read")
        return BadEntry(f"row {number}", why)

    def _cell(self, cells: Sequence[Cell], name: str) -> Cell:
        position = self._positions.get(name, len(cells))
        return cells[position] if position < len(cells) else ""

    def _held_by(self, bet_id: str, rows: list[Row]) -> int | None:
        names = [column.field.name for column in self._columns]
        at = names.index("account_id" if "account_id" in names else "bet_id")
        ids = (bet_id, *(str(cells[at]) for _, cells in rows))
        return next((self._held[each] for each in ids if each in self._held), None)
