"""What a report is asked for, read from the text of the command's options or of a query."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import TypeAdapter

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Margin
from cashout_contracts.report import ReportBy
from cashout_contracts.times import read_time

Value = TypeVar("Value")

_ONE_DAY = timedelta(days=1)
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", re.ASCII)
_ZONE = re.compile(r"[\w+-]{1,32}(/[\w+-]{1,32}){0,2}", re.ASCII)
_MARGIN: TypeAdapter[Decimal] = TypeAdapter(Margin)


@dataclass(frozen=True)
class GamingDays:
    """Each day ends at the instant when the next one starts, however the clocks change."""

    zone: ZoneInfo
    starts: time

    def start_of(self, day: date) -> datetime:
        """A time that the clocks skip or repeat is read with the offset from before the change."""
        return datetime.combine(day, self.starts, self.zone).astimezone(UTC)

    def end_of(self, day: date) -> datetime:
        return self.start_of(day + _ONE_DAY)

    def day_of(self, instant: datetime) -> date:
        # Clocks that go back over midnight show yesterday's date after today has started.
        day = instant.astimezone(self.zone).date() + _ONE_DAY
        while self.start_of(day) > instant:
            day -= _ONE_DAY
        return day


@dataclass(frozen=True)
class Options:
    start: datetime | None
    end: datetime | None
    """The first instant after the period."""
    days: GamingDays
    by: ReportBy
    margin: Decimal | None


def read_options(
    *, start: str | None, end: str | None, tz: str, day_starts: str, by: str, margin: str | None
) -> Options:
    """Raises an `InvalidMessageError` that names the option as a query does."""
    days = GamingDays(_read("tz", _zone, tz), _read("day_starts", _clock, day_starts))
    options = Options(
        None if start is None else _read("from", lambda text: _instant(text, days.start_of), start),
        None if end is None else _read("to", lambda text: _instant(text, days.end_of), end),
        days,
        _read("by", _by, by),
        None if margin is None else _read("margin", _margin, margin),
    )
    if options.start and options.end and options.start >= options.end:
        raise InvalidMessageError("from", "must be before the end of the period")
    return options


def _read(name: str, read: Callable[[str], Value], text: str) -> Value:
    try:
        return read(text.strip())
    except ValueError as error:
        raise InvalidMessageError(name, str(error)) from None


def _instant(text: str, edge_of: Callable[[date], datetime]) -> datetime:
    with suppress(ValueError):
        if not _DATE.fullmatch(text):
            return read_time(text)
        if 1970 <= (day := date.fromisoformat(text)).year <= 9998:
            return edge_of(day)
    raise ValueError(
        "must be a date such as 2026-12-25, or a time with an offset such as "
        "2026-12-25T12:00:00Z, in the years 1970 to 9998"
    )


def _zone(name: str) -> ZoneInfo:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if _ZONE.fullmatch(name):
            return ZoneInfo(name)
    raise ValueError("must be the name of a time zone, such as Europe/London or UTC")


def _clock(text: str) -> time:
    if not (parts := _CLOCK.fullmatch(text)):
        raise ValueError("must be a time of day from 00:00 to 23:59, such as 06:00")
    return time(int(parts[1]), int(parts[2]))


def _by(text: str) -> ReportBy:
    if text not in list(ReportBy):
        raise ValueError("must be day, group or legs")
    return ReportBy(text)


def _margin(text: str) -> Decimal:
    try:
        return _MARGIN.validate_python(text)
    except ValueError:
        raise ValueError("must be at least 0 and below 1, such as 0.05 for 5%") from None
