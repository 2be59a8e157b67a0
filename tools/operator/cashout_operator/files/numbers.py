"""Reads amounts and odds as people write them. What has two readings raises `ValueError`."""

import re
from collections.abc import Iterable

from cashout_operator.files.columns import Kind
from cashout_operator.files.model import Cell, Date, DecimalMark, Number

_USUAL = re.compile(r"\d+(\.\d\d?)?", re.ASCII)
_UNCLEAR = re.compile(r"[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_SPACES = "'\u2019 \xa0\u202f"
# Groups of two digits are for India's 1,00,000.
_WITH_MARK = {
    mark: re.compile(
        rf"\d*([{mark}]\d+)?([eE][+-]?\d{{1,2}})?"
        rf"|[1-9]\d{{0,2}}(?P<gap>[{other}{_SPACES}])(\d{{2,3}}(?P=gap))*\d{{3}}([{mark}]\d+)?",
        re.ASCII,
    )
    for mark, other in ((".", ","), (",", "."))
}
_WHOLE = re.compile(r"(\d{1,18})(?:[.,]0+)?", re.ASCII)
_DAY_NUMBERS = range(36_526, 50_000)
"""How a spreadsheet holds a date from the year 2000 to 2036."""
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d*|\d+[-/. ]+[^\W\d]{3,}\.?|[^\W\d]{3,}[-/. ]+\d+")


class Numbers:
    """Call `observe` with all of a file's numbers first. They decide how 1,234 is read."""

    def __init__(self, decimal: DecimalMark | None) -> None:
        self._given = {decimal.value} if decimal else set()
        # Amounts and odds are kept apart, because a book may write 1.000 euros at odds of 2.50.
        self._marks: dict[Kind, set[str]] = {Kind.NUMBER: set(), Kind.ODDS: set()}
        self._has_american_odds = self._has_fractional_odds = False

    def observe(self, kind: Kind, cells: Iterable[Cell]) -> None:
        for cell in cells:
            if isinstance(cell, str) and len(marks := _possible_marks(cell)) == 1:
                self._marks[kind].update(marks)
            if kind is Kind.ODDS and re.match(r"[-+−]\d{3}", str(cell)):
                self._has_american_odds = True
            elif kind is Kind.ODDS and re.fullmatch(r"\d+ ?/ ?\d+", str(cell)):
                self._has_fractional_odds = True

    def read_number(self, cell: Cell) -> str:
        if not isinstance(cell, str) or _USUAL.fullmatch(cell):
            return str(cell)
        marks = _possible_marks(cell)
        if _UNCLEAR.fullmatch(cell):
            marks = self._given or self._marks[Kind.NUMBER]
            if len(marks) != 1:
                raise ValueError(
                    f"may be {_plain(cell, '.')} or {_plain(cell, ',')}. "
                    "Name the decimal mark with --decimal . or --decimal ,"
                )
        return _plain(cell, min(marks)) if marks else cell

    def read_odds(self, cell: Cell) -> str:
        text = str(cell)
        whole = int(found[1]) if (found := _WHOLE.fullmatch(text)) else 0
        if isinstance(cell, Date) or _DATE.fullmatch(text) or whole in _DAY_NUMBERS:
            raise ValueError(
                "is a date, which a spreadsheet makes of odds such as 5/2. "
                "Format the column as text, and enter the odds again"
            )
        if isinstance(cell, Number):
            if "/" in cell.format:
                raise ValueError(
                    "is a number shown as a fraction, so it may be decimal or fractional odds. "
                    "Format the column as text, and enter the odds again"
                )
            if cell.value > 0 and re.match(r'[\\"]?\+', cell.format):
                return f"+{text}"
        elif unclear := _UNCLEAR.fullmatch(text):
            if {unclear[1]} != (self._given or self._marks[Kind.ODDS] or self._marks[Kind.NUMBER]):
                raise ValueError(
                    f"may have a thousands separator. Remove it, or pass --decimal {unclear[1]}"
                )
            return _plain(text, unclear[1])
        if self._has_american_odds and whole >= 100:
            raise ValueError(
                f"may be American odds without their sign. Write +{whole} or {whole - 1}/1 as text"
            )
        if self._has_fractional_odds and cell == str(whole):
            raise ValueError(f"may be a fraction that lost its /1. Write {whole}/1 or {whole}.00")
        return self.read_number(cell)


def _possible_marks(text: str) -> set[str]:
    """Return the decimal marks with which the text is a number."""
    if usual := _USUAL.fullmatch(text):  # Quicker than trying each mark.
        return {"."} if usual[1] else {".", ","}
    return {mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)}


def _plain(text: str, mark: str) -> str:
    """Write the number with a decimal point and no separators."""
    return re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", ".")
