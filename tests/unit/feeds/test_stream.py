"""What each message of Betfair's live stream publishes."""

from decimal import Decimal

import pytest

from cashout_feed.betfair.messages import Message
from cashout_feed.betfair.stream import Stream
from tests.support.providers.betfair import change, delta


@pytest.fixture
def stream():
    stream = Stream(delay_seconds=5, depth=Decimal(50))
    image = [change("a", img=True), change("b", img=True)]
    assert send(stream, ct="SUB_IMAGE", mc=image, initialClk="i", clk="1")[-1] == "up"
    return stream


def send(stream, **fields):
    """Each heartbeat's status, and each update's market, status and first price."""
    message = Message.model_validate({"op": "mcm", "pt": 1000, **fields})
    return [
        (c.market_id, c.status, *(float(s.odds) for s in c.selections[:1] if s.odds))
        if c.type == "market.updated"
        else c.status
        for c in stream.on_change(message, now_ms=2000)
    ]


def test_nothing_is_published_or_vouched_for_until_the_last_segment(stream):
    assert send(stream, segmentType="SEG_START", mc=[delta("a", 3)], clk="2") == []
    assert send(stream, ct="HEARTBEAT") == []
    assert stream.clocks == {"initialClk": "i", "clk": "1"}
    last = send(stream, segmentType="SEG_END", mc=[delta("b", 4)], clk="3")
    assert last == [("a", "open", 3), ("b", "open", 4), "up"]
    assert stream.clocks["clk"] == "3"


def test_an_image_replaces_everything_and_keeps_a_markets_higher_version(stream):
    image = [change("a", 3, img=True, version=2), change("a", 4, img=True, version=1)]
    published = send(stream, ct="SUB_IMAGE", mc=image)
    assert (published[0], published[-2:]) == (("b", "suspended"), [("a", "open", 3), "up"])


def test_a_new_connection_is_down_until_its_subscription_is_answered(stream):
    stream.on_disconnect()
    assert send(stream, ct="HEARTBEAT") == []
    assert send(stream, ct="RESUB_DELTA", mc=[delta("a", 3)]) == [("a", "open", 3), "up"]


def test_prices_that_come_with_a_503_are_kept_but_not_vouched_for(stream):
    assert send(stream, status=503, mc=[delta("a", 3)]) == ["down", ("a", "open", 3)]
    assert send(stream, status=503, ct="HEARTBEAT") == []
    assert send(stream, ct="HEARTBEAT") == ["up"]


def test_a_delayed_key_gives_no_offers(stream):
    assert send(stream, ct="RESUB_DELTA", conflateMs=180_000) == ["down"]
    assert send(stream, ct="HEARTBEAT") == []
    assert "delayed" in stream.why_down


def test_a_merged_change_of_definition_counts_as_a_suspension(stream):
    merged = [change("a", con=True), delta("b") | {"con": True}]
    assert send(stream, mc=merged) == [("a", "suspended"), ("a", "open", 2), ("b", "open", 2), "up"]


def test_a_runner_that_a_definition_leaves_out_has_no_price(stream):
    only_the_other = change("a", runners=[{"id": 2, "status": "ACTIVE"}])
    assert send(stream, mc=[only_the_other]) == [("a", "open"), "up"]


def test_a_late_delta_does_not_reopen_a_closed_market(stream):
    assert send(stream, mc=[change("a", status="CLOSED")])[0][:2] == ("a", "closed")
    assert send(stream, mc=[delta("a")]) == ["up"]


def test_an_image_with_no_definition_leaves_a_closed_market_its_result(stream):
    send(stream, mc=[change("a", status="CLOSED")])
    assert send(stream, mc=[delta("a") | {"img": True}]) == ["up"]


def test_a_middle_segment_need_not_say_that_it_is_one(stream):
    for name, segment in (("a", "SEG_START"), ("b", None)):
        assert send(stream, ct="SUB_IMAGE", segmentType=segment, mc=[change(name)]) == []
    published = send(stream, ct="SUB_IMAGE", segmentType="SEG_END", mc=[change("c")])
    assert published == [*((name, "open", 2) for name in "abc"), "up"]


def test_a_new_version_in_an_image_counts_as_a_suspension(stream):
    image = [change("a", img=True, version=2), change("b", img=True)]
    published = send(stream, ct="SUB_IMAGE", mc=image)
    assert published == [("a", "suspended"), ("a", "open", 2), ("b", "open", 2), "up"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_market_waits_if_its_two_copies_cannot_be_told_apart(stream, order):
    copies = [change("a", img=True, version=2), delta("a", 4) | {"img": True}][::order]
    message = Message.model_validate({"op": "mcm", "pt": 1000, "mc": copies})
    *_faults, update, _up = stream.on_change(message, now_ms=2000)
    assert (update.status, update.selections) == ("suspended", ())
