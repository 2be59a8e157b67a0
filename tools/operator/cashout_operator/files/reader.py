"""Opens a file of bets. The format is told from the content, and never from the file's name."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast
from zoneinfo import available_timezones

from rich.progress import Progress

from cashout_contracts.errors import CashoutError
from cashout_contracts.topics import MAX_COMMAND_BYTES
from cashout_operator.files.cells import cell_readers
from cashout_operator.files.columns import NO_HEADER, match_header
from cashout_operator.files.commands import CommandMaker
from cashout_operator.files.csv_rows import SEPARATORS, find_layout, read_csv
from cashout_operator.files.entries import BadEntry, Entry
from cashout_operator.files.grouping import Grouping
from cashout_operator.files.json_values import may_be_json, read_entry, read_values
from cashout_operator.files.model import Options, Table
from cashout_operator.files.numbers import Numbers
from cashout_operator.scratch import scratch_database

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class BetFile(NamedTuple):
    entries: Iterator[Entry | BadEntry]
    columns: frozenset[str] | None = None
    """The usual names of a table's columns. None for JSON, which can give any field."""
    totals_rows: int = 0
    """How many rows were skipped because they add up the others."""


@contextmanager
def open_bets(path: Path, options: Options, progress: Progress) -> Iterator[BetFile]:
    """Raise `CashoutError` if the file as a whole cannot be read."""
    if options.tz and options.tz not in available_timezones():
        raise CashoutError(f"--tz {options.tz!r} is not a time zone such as Europe/London or UTC")
    with path.open("rb", buffering=MAX_COMMAND_BYTES) as file:
        head = cast(io.BufferedReader, file).peek()
        if head.startswith(_OLD_EXCEL):
            raise CashoutError("the file is xls, or has a password. Save it as plain xlsx or CSV")
        if head.startswith(_ZIP):
            from cashout_operator.files.workbook import read_workbook  # openpyxl is slow to load.

            table = read_workbook(file, options.sheet, progress)
        else:
            encoding, start = _decode_start(head, options.encoding)
            watched: BinaryIO = progress.wrap_file(file, path.stat().st_size, description="Reading")
            if not (layout := find_layout(start)):
                yield _json_file(watched, encoding, start, options)
                return
            table = read_csv(io.TextIOWrapper(watched, encoding, "replace", newline=""), layout)
        with _table_file(table, options, progress) as bets:
            yield bets


def _decode_start(head: bytes, named: str | None) -> tuple[str, str]:
    """Return the encoding, and the text that the file starts with."""
    # Windows PowerShell and Excel's "Unicode text" write UTF-16, with a byte order mark.
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    else:
        encoding = named if named and not head.startswith(codecs.BOM_UTF8) else "utf-8-sig"
    try:
        start = io.TextIOWrapper(io.BytesIO(head), encoding, "replace", newline="").read()
    except (LookupError, UnicodeError):
        raise CashoutError(f"the file cannot be read with --encoding {encoding!r}") from None
    if "\0" in start.partition("\n")[0]:
        raise CashoutError("the file is not UTF-8 text. Save it so, or name its --encoding")
    return encoding, start


def _json_file(file: BinaryIO, encoding: str, start: str, options: Options) -> BetFile:
    if not start.strip():
        raise CashoutError("the file has no commands")  # A failed export is not an empty list.
    if not may_be_json(start) and any(each in start for each in SEPARATORS):
        raise CashoutError(NO_HEADER)
    # Either way, a byte that cannot be decoded makes its own command invalid.
    errors = "backslashreplace" if encoding.startswith("utf-16") else "surrogateescape"
    values = read_values(io.TextIOWrapper(file, encoding, errors), start)
    return BetFile(read_entry(value, options.reads_amount) for value in values)


@contextmanager
def _table_file(table: Table, options: Options, progress: Progress) -> Iterator[BetFile]:
    columns, ignored = match_header(table.header[1], options.reads_amount)
    numbers = Numbers(options.decimal)
    maker = CommandMaker(columns, ignored, cell_readers(numbers, options))

    def entries(grouping: Grouping) -> Iterator[Entry | BadEntry]:
        for bet in progress.track(grouping.bets(), grouping.runs, description="Bets"):
            yield from [bet] if isinstance(bet, BadEntry) else maker.entries(*bet)

    with scratch_database() as database:
        grouping = Grouping(table, columns, database)
        grouping.load(numbers)
        names = frozenset(column.field.name for column in columns if not column.is_misspelled)
        yield BetFile(entries(grouping), names, grouping.totals_rows)
