"""Turns a cell into its field's value, or raises a `ValueError` that says how to mend the cell."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial

from cashout_contracts.decoding import read_object
from cashout_operator.files.columns import Kind
from cashout_operator.files.model import Cell, Date, Number, Options, Unreadable
from cashout_operator.files.numbers import Numbers
from cashout_operator.files.times import read_time_cell

Reader = Callable[[Cell], object]

_AS_TEXT = "Format the column as text, and export it again"
_NOT_DECODED = "has bytes that are not text in this encoding. Name it, as in --encoding cp1252"
_SPECIAL_TEXT = re.compile(
    r'(?P<rounded>\d(?:[.,]\d+)?[eE]\+\d+)|="(?P<quoted>[^"]+)"'
    r"|(?P<error>#(?:N/A|NV|[A-Z/0]+[!?]|#+)|NULL|\\N)"
)
_WRITTEN_AS_A_NUMBER = re.compile(r"\d+[.,]00?|\d{1,3}(,\d{3})+")
_PLAIN_FORMAT = re.compile(r"General|@|[0#,]+(\.0+)?(E\+0+)?", re.IGNORECASE)
_MAX_EXACT_ID = 10**15
# A spreadsheet writes true and false in its own language.
_TRUE = ("true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro")
_FALSE = ("false", "f", "no", "n", "0", "falsch", "faux", "falso", "onwaar")
_FLAGS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_RESULTS = {"won": True, "true": True, "lost": False, "false": False}


def cell_readers(numbers: Numbers, options: Options) -> dict[Kind, Reader]:
    readers: dict[Kind, Reader] = {
        Kind.NUMBER: numbers.read_number,
        Kind.ODDS: numbers.read_odds,
        Kind.FLAG: _read_flag,
        Kind.RESULT: _read_result,
        Kind.TIME: partial(read_time_cell, options=options),
        Kind.TEXTS: partial(_read_list, r"[,;|\n]"),
        Kind.NUMBERS: partial(_read_list, r"[,;|\s]"),
        Kind.JSON: _read_json,
    }
    # A book repeats most of its values.
    cached = {kind: lru_cache(4096)(partial(_read_with, read)) for kind, read in readers.items()}
    return {Kind.ID: lru_cache(4096)(read_id_cell), Kind.TEXT: lru_cache(4096)(read_text), **cached}


def _read_with(read: Reader, cell: Cell) -> object:
    if isinstance(cell, Unreadable):
        raise ValueError(cell.why)
    if "\ufffd" in str(cell):
        raise ValueError(_NOT_DECODED)
    return read(cell)


def read_text(cell: Cell) -> str:
    """Read an id or a keyword. One that a spreadsheet has changed would name something else."""
    if not isinstance(cell, str):
        return _typed_as_text(cell)
    if special := _SPECIAL_TEXT.fullmatch(cell):
        if special["rounded"]:
            raise ValueError(f"has been rounded by a spreadsheet. {_AS_TEXT}")
        if special["error"]:
            raise ValueError("stands for a missing value. Fill it in, or leave the cell empty")
        return read_text(special["quoted"])
    if not cell.isprintable():
        raise ValueError("has an invisible character. Remove it")
    if cell.startswith("'"):
        raise ValueError(
            "starts with an apostrophe, which a spreadsheet puts before text. Remove it"
        )
    if "\ufffd" in cell:
        raise ValueError(_NOT_DECODED)
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def read_id_cell(cell: Cell) -> str:
    """Read the id of a bet or an account. A guess here could register one bet twice."""
    if isinstance(cell, str) and not unicodedata.is_normalized("NFC", cell):
        raise ValueError(
            "has an accent as a separate character, so it looks like another id. "
            "Type it again, or use JSON if the id really is written so"
        )
    if _WRITTEN_AS_A_NUMBER.fullmatch(text := read_text(cell)):
        raise ValueError(f"has been written as a number. {_AS_TEXT}, or use JSON")
    return text


def _typed_as_text(cell: Number | Date | Unreadable) -> str:
    if isinstance(cell, Unreadable):
        raise ValueError(cell.why)
    if isinstance(cell, Date):
        raise ValueError(f"has been made a date by a spreadsheet. {_AS_TEXT}")
    if abs(cell.value) >= _MAX_EXACT_ID or cell.value % 1:
        raise ValueError(f"is a number, so it may have lost digits. {_AS_TEXT}")
    if not _PLAIN_FORMAT.fullmatch(cell.format):
        raise ValueError(f"is a number that is shown as something else. {_AS_TEXT}")
    return str(cell).zfill(0 if cell.format.strip("0") else len(cell.format))


def _read_flag(cell: Cell) -> bool:
    if (flag := _FLAGS.get(str(cell).lower())) is None:
        raise ValueError("must be true or false")
    return flag


def _read_result(cell: Cell) -> bool:
    if (won := _RESULTS.get(str(cell).lower())) is None:
        raise ValueError("must be won, lost or empty. A void leg is lost with a void_factor of 1")
    return won


def _read_list(separators: str, cell: Cell) -> object:
    text = cell if isinstance(cell, str) else read_text(cell)
    if text.startswith("["):
        return _read_json(text)
    if text.startswith("{") and text.endswith("}"):  # As PostgreSQL writes an array.
        return _read_list(separators, text[1:-1].replace('"', ""))
    return [read_text(item) for part in re.split(separators, text) if (item := part.strip())]


def _read_json(cell: Cell) -> object:
    try:
        [value] = read_object(f'{{"value": {cell}}}'.encode()).values()
    except ValueError:
        raise ValueError('must be JSON, such as {"shop": 7} or ["a", "b"]') from None
    return value
