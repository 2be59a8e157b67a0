"""Reads the rows of a CSV file."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TextIO

from cashout_contracts.errors import CashoutError
from cashout_operator.files.columns import MAX_TITLE_ROWS, is_header, with_titles_above
from cashout_operator.files.model import Row, Table

SEPARATORS = ",;\t|"
_MAX_LINE_CHARACTERS = 1_000_000


class Layout(NamedTuple):
    separator: str
    title_lines: int
    """The lines above the header. Excel's `sep=` line is one of them."""
    above: list[str]
    """The cells of the last of those lines."""


def find_layout(start: str) -> Layout | None:
    """Find the separator that makes a header of one of the file's first lines."""
    lines = list(islice(io.StringIO(start, newline=""), MAX_TITLE_ROWS))
    for number, line in enumerate(lines):
        for separator in (each for each in SEPARATORS if each in line):
            with suppress(csv.Error):
                rows = csv.reader(
                    lines[number:], delimiter=separator, skipinitialspace=True, strict=True
                )
                if is_header(next(rows)):
                    above = lines[number - 1].split(separator) if number else []
                    return Layout(separator, number, [cell.strip('" \r\n') for cell in above])
    return None


def read_csv(text: TextIO, layout: Layout) -> Table:
    rows = _rows(text, layout)
    number, header = next(rows)
    return Table((number, with_titles_above(header, layout.above)[: len(header)]), rows)


def _rows(text: TextIO, layout: Layout) -> Iterator[Row]:
    separator, number, _ = layout
    lines = islice(_lines(text), number, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    lines_read = 0
    try:
        for cells in reader:
            if reader.line_num > lines_read + 1 and _has_rows_inside(cells, separator):
                raise csv.Error("a quoted cell has other rows inside it")
            number, lines_read = number + 1, reader.line_num
            yield number, list(map(str.strip, cells))
    except csv.Error as error:
        raise CashoutError(
            f"row {number + 1} is not CSV: {error}. Look for a stray quote or a very long cell"
        ) from None


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(_MAX_LINE_CHARACTERS):
        if len(line) == _MAX_LINE_CHARACTERS:
            raise csv.Error("the line is far too long")
        yield line


def _has_rows_inside(cells: list[str], separator: str) -> bool:
    """Two stray quotes in one column turn the rows between them into one valid cell."""
    spanning = (cell for cell in cells if "\n" in cell or "\r" in cell)
    return any(
        cell.count(separator) >= len(cells) - 1 and not cell.startswith(("{", "["))
        for cell in spanning
    )
