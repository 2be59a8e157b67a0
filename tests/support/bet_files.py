"""Writing files of bets, and reading them as `cashout import` does."""

import io
import tempfile
from pathlib import Path

from openpyxl import Workbook
from rich.progress import Progress

from cashout_operator.files.entries import BadEntry, Entry
from cashout_operator.files.model import Options
from cashout_operator.files.reader import open_bets

HEADER = "bet_id,account_id,currency,stake,market_id,selection_id,odds"


def entries(content, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bets")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_bets(path, Options(**options), Progress(disable=True)) as bets:
            return list(bets.entries)


def read(content, **options):
    """The good commands, and a line for each bad one."""
    found = entries(content, **options)
    good = [each.command for each in found if isinstance(each, Entry)]
    return good, [f"{each.place}: {each.why}" for each in found if isinstance(each, BadEntry)]


def table(*rows, extra=""):
    """CSV with the required columns, and then the `extra` ones."""
    return "\n".join([f"{HEADER},{extra}".rstrip(","), *rows]) + "\n"


def workbook(*rows, formats=None, change=None):
    """The bytes of an xlsx file. `formats` is by cell, and `change` is called with the sheet."""
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    if change:
        change(book.active)
    book.save(file)
    return file.getvalue()
