"""Gaming days lose and double no instant when the clocks change."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from cashout_report.options import GamingDays


@pytest.mark.parametrize(
    ("zone", "starts", "day", "start", "hours"),
    [
        ("Europe/London", "06:00", "2026-03-28", "2026-03-28T06:00Z", 23),
        ("Europe/London", "06:00", "2026-10-24", "2026-10-24T05:00Z", 25),
        ("Europe/London", "01:30", "2026-03-29", "2026-03-29T01:30Z", 23),  # It is skipped.
        ("Europe/London", "01:30", "2026-10-25", "2026-10-25T00:30Z", 25),  # It is repeated.
        ("America/Santiago", "00:00", "2026-09-06", "2026-09-06T04:00Z", 23),
        ("America/St_Johns", "00:00", "2006-10-29", "2006-10-29T02:30Z", 25),  # 00:01 became 23:01.
        ("Australia/Lord_Howe", "00:00", "2026-10-04", "2026-10-03T13:30Z", 23.5),
        ("Pacific/Apia", "06:00", "2011-12-30", "2011-12-30T16:00Z", 0),  # It had no such date.
    ],
)
def test_each_instant_is_in_the_one_day_that_spans_it(zone, starts, day, start, hours):
    days, day = GamingDays(ZoneInfo(zone), time.fromisoformat(starts)), date.fromisoformat(day)
    start = datetime.fromisoformat(start)
    end = start + timedelta(hours=hours)
    assert (days.start_of(day), days.end_of(day)) == (start, end)
    for minutes in range(-120, 28 * 60, 10):
        found = days.day_of(instant := start + timedelta(minutes=minutes))
        assert (found == day) == (start <= instant < end)
        assert days.start_of(found) <= instant < days.end_of(found)
