"""Reads the rows of an xlsx workbook.

This uses openpyxl's private sheet parser. The public one cannot tell an empty cell from a formula
that has no value, and keeps every row's height in memory.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from decimal import Decimal
from itertools import chain, islice, pairwise
from typing import IO, Any, BinaryIO
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from rich.progress import Progress

from cashout_contracts.errors import CashoutError
from cashout_operator.files.columns import MAX_TITLE_ROWS, NO_HEADER, is_header, with_titles_above
from cashout_operator.files.model import Cell, Date, Number, Row, Table, Unreadable

_MAX_UNPACKED_BYTES = 2**30
_MAX_PACKING_RATIO = 100
_SMALL_BYTES = 2**20
_MAX_CELL_CHARACTERS = 32_767  # Excel's own limit.
_MERGE = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]+\d+):[A-Z]+(\d+)[\"']")
_NO_VALUE = Unreadable("=", "is a formula with no saved value. Open the workbook and save it again")


def read_workbook(file: BinaryIO, sheet_name: str | None, progress: Progress) -> Table:
    rows = _rows(file, sheet_name, progress)
    return Table(next(rows), rows)


def _rows(file: BinaryIO, sheet_name: str | None, progress: Progress) -> Iterator[Row]:
    """Yield the header, and then the rows below it at the header's width."""
    with _plain_faults(), ZipFile(file) as archive:
        _refuse_oversize(archive)
        with closing(load_workbook(file, read_only=True, keep_links=False)) as book:
            sheet, header = _find_table(book, sheet_name)
            yield header
            top, width = header[0], len(header[1])
            part = archive.getinfo(sheet._worksheet_path)
            with archive.open(part) as source:
                merges = _merged_down(source)
            with archive.open(part) as source:
                watched = progress.wrap_file(source, part.file_size, description="Reading")  # type: ignore[arg-type]
                rows = (row for row in _sheet_rows(sheet, watched) if row[0] > top)
                yield from _filled(rows, merges, width)


@contextmanager
def _plain_faults() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and charts.
            yield
    except CashoutError:
        raise
    except Exception as error:  # openpyxl has no error class for a damaged file.
        raise CashoutError(
            f"the file is not a readable xlsx workbook ({type(error).__name__}). "
            "Save it again as xlsx or CSV"
        ) from None


def _refuse_oversize(archive: ZipFile) -> None:
    unpacked = sum(part.file_size for part in archive.infolist())
    if unpacked > _MAX_UNPACKED_BYTES or any(
        part.file_size > _SMALL_BYTES + _MAX_PACKING_RATIO * part.compress_size
        for part in archive.infolist()
    ):
        raise CashoutError(
            f"the workbook unpacks to {unpacked:,} bytes, which is too many. Use CSV"
        )


def _find_table(book: Any, sheet_name: str | None) -> tuple[Any, Row]:
    sheets = [sheet for sheet in book.worksheets if sheet_name in (None, sheet.title)]
    if not sheets:
        raise CashoutError(f"--sheet must be one of {', '.join(map(repr, book.sheetnames))}")
    tables = []
    for sheet in sheets:
        with sheet._get_source() as source:
            first_rows = islice(_sheet_rows(sheet, source), MAX_TITLE_ROWS)
            for (_, above), (number, cells) in pairwise(chain([(0, [])], first_rows)):
                if is_header(cells):
                    tables.append((sheet, (number, with_titles_above(cells, above))))
                    break
    if not tables:
        raise CashoutError(NO_HEADER)
    if len(tables) > 1:
        names = " and ".join(repr(sheet.title) for sheet, _ in tables)
        raise CashoutError(f"the sheets {names} each have bets. Choose one with --sheet")
    return tables[0]


class _Parser(WorkSheetParser):
    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        is_blank = cell["value"] is None and cell["data_type"] != "str"
        if is_blank and element.find(FORMULA_TAG) is not None:
            cell["value"] = _NO_VALUE
        return cell


def _sheet_rows(sheet: Any, source: Any) -> Iterator[tuple[int, list[Cell]]]:
    book = sheet.parent
    parser = _Parser(
        source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
    )
    for number, found in parser.parse():
        parser.row_dimensions.clear()
        filled = {each["column"]: each for each in found if each["value"] is not None}
        cells: list[Cell] = [""] * max(filled, default=0)
        for column, each in filled.items():
            cells[column - 1] = _cell(ReadOnlyCell(sheet, **each))
        yield number, cells


def _cell(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, str):
        if len(value) > _MAX_CELL_CHARACTERS:
            raise CashoutError(f"cell {cell.coordinate} is longer than a spreadsheet allows")
        return value.strip()
    if isinstance(value, Unreadable):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        # A spreadsheet keeps 15 digits. Any after those are the noise of binary arithmetic.
        return Number(Decimal(f"{value:.15g}"), cell.number_format)
    shows_time = "h" in cell.number_format.lower()
    if isinstance(value, datetime) and value.time() == time() and not shows_time:
        value = value.date()
    return Date(str(value))


def _merged_down(source: IO[bytes]) -> dict[tuple[int, int], int]:
    """Map the row and column of each cell that is merged downwards to its last row.

    Merges are listed after the rows. A search finds them far sooner than a second parse would.
    """
    merges, text = {}, b""
    while part := source.read(2**20):
        text = text[-100:] + part
        for corner, last_row in _MERGE.findall(text):
            merges[coordinate_to_tuple(corner.decode())] = int(last_row)
    return merges


def _filled(
    rows: Iterator[tuple[int, list[Cell]]], merges: dict[tuple[int, int], int], width: int
) -> Iterator[Row]:
    """Bring each row to the width, and give a merged cell's value to each of its rows."""
    merged: dict[int, tuple[int, Cell]] = {}
    for number, found in rows:
        cells = (found + [""] * width)[:width]
        for position in range(width if merges else 0):
            last_row, value = merged.get(position, (0, ""))
            if number <= last_row:
                cells[position] = value
            elif last_row := merges.get((number, position + 1), 0):
                merged[position] = last_row, cells[position]
        yield number, cells
