"""Writes a report as an Excel workbook."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from io import BytesIO
from typing import Any
from zoneinfo import ZoneInfo

from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from cashout_contracts.report import Report, ReportRow
from cashout_report.columns import figures_of
from cashout_report.pacing import Pacer

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_BOLD = Font(name="Calibri", size=11, bold=True)
_KEY_WIDTHS = {"group": 32, "currency": 12}
# A workbook writes a character that XML lacks as _xFFFF_, so text like that needs an escape too.
_NEEDS_ESCAPE = re.compile(r"[\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


async def write_workbook(report: Report, pacer: Pacer) -> bytes:
    book, file = Workbook(write_only=True), BytesIO()
    names = [report.by.value, "currency", *figures_of(report.margin)]
    try:
        await _add_table(book.create_sheet("Rows"), names, report.rows, pacer)
        await _add_table(book.create_sheet("Totals"), names[1:], report.totals, pacer)
        _add_notes(book.create_sheet("About"), names, report)
    finally:
        await asyncio.to_thread(book.save, file)  # Saving also deletes the sheets' temporary files.
    return file.getvalue()


async def _add_table(
    sheet: Any, names: Sequence[str], rows: Iterable[ReportRow], pacer: Pacer
) -> None:
    for number, name in enumerate(names, 1):
        width = _KEY_WIDTHS.get(name, max(len(name) + 2, 18))
        sheet.column_dimensions[get_column_letter(number)].width = width
    sheet.freeze_panes = f"{get_column_letter(names.index('currency') + 2)}2"
    sheet.append([_heading(sheet, name) for name in names])
    for row in rows:
        sheet.append([_cell(sheet, getattr(row, name)) for name in names])
        await pacer.pause_if_due()


def _add_notes(sheet: Any, names: Sequence[str], report: Report) -> None:
    """Say what the report was asked for, and what its columns mean. Times are in its time zone."""
    for letter, width in zip("ABC", (28, 24, 90), strict=True):
        sheet.column_dimensions[letter].width = width
    for name, field in Report.model_fields.items():
        value = getattr(report, name)
        if isinstance(value, datetime):
            value = value.astimezone(ZoneInfo(report.tz)).replace(tzinfo=None)
        shown = None if isinstance(value, tuple) else _cell(sheet, value)
        sheet.append([_heading(sheet, name), shown, field.description])
    sheet.append([])
    for name in names:
        sheet.append([_heading(sheet, name), None, ReportRow.model_fields[name].description])


def _heading(sheet: Any, name: str) -> Cell:
    cell = WriteOnlyCell(sheet, name)
    cell.font = _BOLD
    return cell


def _cell(sheet: Any, value: Any) -> Cell:
    match value:
        case str():
            cell = WriteOnlyCell(sheet, _NEEDS_ESCAPE.sub(lambda c: f"_x{ord(c[0]):04X}_", value))
            cell.data_type, cell.number_format = "s", "@"  # Or =1+1 would be a formula.
        case Decimal():
            # Given as text, because openpyxl would turn a Decimal into a float.
            cell = WriteOnlyCell(sheet, digits := f"{value:f}")
            places = len(digits.partition(".")[2])
            cell.data_type, cell.number_format = "n", f"#,##0.{'0' * places}".rstrip(".")
        case _:
            cell = WriteOnlyCell(sheet, value)
            if isinstance(value, int):
                cell.number_format = "#,##0"
    return cell
