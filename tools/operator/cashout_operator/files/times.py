"""Reads a time as people write it. What has two readings raises `ValueError`."""

import re
from contextlib import suppress
from datetime import date, datetime

from cashout_contracts.times import read_time
from cashout_operator.files.model import Cell, DateOrder, Options

_PARTS = re.compile(
    r"(?P<date>.{6,20}?)(?:T|,?\s\s?)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r"\s?(?P<half>[AP]M)?\s?(?P<offset>.*)",
    re.IGNORECASE,
)
_CLEAR_FORMS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y")
_FORMS_BY_ORDER = {
    DateOrder.DAY_FIRST: ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"),
    DateOrder.MONTH_FIRST: ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"),
}


def read_time_cell(cell: Cell, options: Options) -> datetime:
    text = str(cell)
    try:
        return read_time(text)
    except ValueError:
        parts = _PARTS.fullmatch(text)
    if not parts:
        raise ValueError("must be a date with a time of day, such as 2026-12-25T12:00:00Z")
    day, hour = _read_date(parts["date"], options.dates), int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].upper() == "PM" else 0)
    if not parts["offset"] and not options.tz:
        raise ValueError("has no offset. Name its time zone, as in --tz Europe/London")
    return read_time(f"{day}T{hour:02}{parts['rest']}{parts['offset'] or f'[{options.tz}]'}")


def _read_date(text: str, order: DateOrder | None) -> date:
    with suppress(ValueError):
        return date.fromisoformat(text)
    orders = [order] if order else list(DateOrder)
    days = set()
    for form in (*_CLEAR_FORMS, *(form for each in orders for form in _FORMS_BY_ORDER[each])):
        with suppress(ValueError):
            days.add(datetime.strptime(text, form).date())  # noqa: DTZ007
    if not days:
        hint = f" with --dates {order}" if order else ""
        raise ValueError(f"has a date that cannot be read{hint}. Write it as 2026-12-25")
    # With a year of two digits, even the year's place is a guess.
    if not order and (len(days) > 1 or not re.search(r"\d{4}", text)):
        raise ValueError(
            "may have the day or the month first. Pass --dates day-first or --dates month-first"
        )
    return days.pop()
