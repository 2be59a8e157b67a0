"""Reads a time in any form that identifies one instant."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_EPOCH, _MAX_TIME = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
EARLIEST, LATEST = _EPOCH, datetime(9998, 1, 1, tzinfo=UTC)
"""The ends of a period that is given without them."""

_CLOCK = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?"
_OFFSET = r"Z|[+-]\d\d(?::?\d\d)?"
_USUAL = re.compile(rf"{_CLOCK}(?:{_OFFSET})", re.ASCII)
# RFC 9557 adds brackets: first a time zone, then tags such as a calendar, which are ignored.
_ANY = re.compile(
    rf"({_CLOCK}) ?({_OFFSET}|UTC)?(?:\[!?([\w/+:-]{{1,64}})\])?(?:\[[\w-]+=[\w-]+\])*",
    re.ASCII | re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{1,30}(\.\d{1,30})?", re.ASCII)


def read_time(value: object) -> datetime:
    if isinstance(value, str):
        time = datetime.fromisoformat(value) if _USUAL.fullmatch(value) else _from_text(value)
    elif isinstance(value, Decimal | int | float):
        time = _from_epoch(Decimal(value))
    elif isinstance(value, datetime) and value.tzinfo:
        time = value
    else:
        raise _not_a_time()
    if not _EPOCH <= time < _MAX_TIME:  # UTC bounds, so the converted time is valid too.
        raise ValueError("must be between the years 1970 and 9998")
    return time.astimezone(UTC)


def _from_epoch(number: Decimal) -> datetime:
    """Read 10 digits as seconds and 13 as milliseconds. Other numbers are unlikely to be times."""
    microseconds_each = {9: 10**6, 12: 10**3}.get(number.adjusted()) if number.is_finite() else None
    if microseconds_each is None or number <= 0:
        raise ValueError(
            "is a number, so it must be epoch seconds (10 digits) or milliseconds (13 digits)"
        )
    numerator, denominator = number.as_integer_ratio()
    return _EPOCH + timedelta(microseconds=numerator * microseconds_each // denominator)


def _from_text(text: str) -> datetime:
    if _NUMBER.fullmatch(text := text.strip()):
        return _from_epoch(Decimal(text))
    if not (parts := _ANY.fullmatch(text)):
        raise _not_a_time()
    clock, offset, zone_name = parts.groups(default="")
    offset, zone = offset.upper().replace("UTC", "Z"), _zone(zone_name)
    time = datetime.fromisoformat(clock.upper() + offset)
    if zone is None or offset == "Z":  # Z says nothing about the local time.
        if not offset:
            raise ValueError("has no offset, such as Z or +01:00, and no known time zone")
        return time
    # A zone has two offsets during the hour that a change of the clocks repeats or skips.
    zone_offsets = {time.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1)}
    if offset:
        if time.utcoffset() not in zone_offsets:
            raise ValueError("has an offset that its time zone does not have at that time")
        return time
    if len(zone_offsets) > 1:
        raise ValueError("needs an offset: its time zone repeats or skips that hour")
    return time.replace(tzinfo=zone)


def _zone(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _not_a_time() -> ValueError:
    return ValueError(
        "must be an RFC 3339 time with an offset, such as 2026-12-25T12:00:00Z, "
        "or epoch seconds or milliseconds"
    )
