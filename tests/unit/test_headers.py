"""Standard headers, as other programs write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cashout_domain.quoted_keys import other_spellings, unquoted
from cashout_notifier.webhooks.sender import retry_after_seconds
from cashout_runtime.trace_context import http_headers, kafka_headers, read_trace

PARENT = f"00-{'ab' * 16}-{'cd' * 8}-01"
NOON = "Mon, 01 Jan 2001 12:00:00 GMT"


def entries(count, value="x"):
    return ",".join(f"k{number}={value}" for number in range(count))


def received(*states, parent=PARENT):
    return read_trace(
        [*(("tracestate", each) for each in states), ("traceparent", parent.encode())]
    )


@pytest.mark.parametrize(
    ("states", "passed_on"),
    [
        ([b"rojo=00f0,33@nr=0-0 x;y"], "rojo=00f0,33@nr=0-0 x;y"),
        ([b"a=1 ,\t,", b" b= 2"], "a=1,b= 2"),
        ([b"a=1,UPPER=2"], None),
        ([b"a=1,b=\xff"], None),
        ([b"a=1\r\nx: y"], None),
        ([entries(32).encode()], entries(32)),
        ([entries(33).encode()], None),
        ([entries(6, "x" * 100).encode()], None),
        ([b"", None, b" , "], None),
        ([], None),
    ],
)
def test_a_tracestate_is_passed_on_if_it_is_valid_and_short(states, passed_on):
    expected = {"traceparent": PARENT} | ({"tracestate": passed_on} if passed_on else {})
    assert http_headers(received(*states)) == expected


@pytest.mark.parametrize("parent", ["", "00-abc", f"{PARENT} a=1", f"00-{'0' * 32}-{'cd' * 8}-01"])
def test_a_tracestate_is_dropped_with_an_invalid_traceparent(parent):
    assert received(b"a=1", parent=parent) is None


@given(st.lists(st.binary() | st.text("a1=, \t\n\0é").map(str.encode)))
def test_any_tracestate_can_be_stored_and_does_not_change_at_the_next_hop(states):
    trace = received(*states)
    assert trace.isascii()
    assert trace.isprintable()
    assert read_trace(kafka_headers(trace)) == trace


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"Retry-After": "1.5"}, 1.5),
        ({"Retry-After": "9" * 400}, 3600),
        ({"Retry-After": "Mon, 01 Jan 2001 12:01:30 GMT", "Date": NOON}, 90),
        ({"Retry-After": "Monday, 01-Jan-01 12:01:30 GMT", "Date": NOON}, 90),
        ({"Retry-After": "Mon Jan  1 12:01:30 2001", "Date": NOON}, 90),
        ({"Retry-After": "Fri, 01 Jan 2999 12:00:00 GMT"}, 3600),
        ({"Retry-After": NOON}, 0),
        ({"Retry-After": "-5"}, 0),
        ({"Retry-After": "nan"}, 0),
        ({}, 0),
    ],
    ids=lambda value: str(value)[:60],
)
def test_retry_after_is_seconds_or_a_date_and_at_most_an_hour(headers, seconds):
    assert retry_after_seconds(headers) == seconds


@given(st.text('k"\\ é', min_size=1))
def test_each_spelling_of_a_key_leads_to_the_other(key):
    quoted = other_spellings(key)[0]
    assert unquoted(quoted) == key
    assert key in other_spellings(quoted)
