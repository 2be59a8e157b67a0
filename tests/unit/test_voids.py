"""A market's `voids`, and deductions of unknown size, from the records through to the offer."""

import json
from datetime import timedelta
from decimal import Decimal
from itertools import permutations

import pytest

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.markets import MarketUpdated, Void
from cashout_contracts.parsing import parse
from cashout_contracts.topics import Topic
from cashout_domain.bets import Leg
from cashout_domain.markets import Result
from tests.support.pricing import PLACED_AT
from tests.support.records import LOST, UNREADABLE, WON, Feed, at

TICK = timedelta(microseconds=1)
EARLIER, LATER = PLACED_AT - TICK, PLACED_AT + TICK
VOID_DOUBLE, WON_DOUBLE = "95.00", "1045.00"


@pytest.mark.parametrize(
    ("voids", "offer"),
    [
        ([{"from": EARLIER, "to": LATER}], VOID_DOUBLE),
        ([{"from": PLACED_AT, "to": PLACED_AT}], VOID_DOUBLE),
        ([{"to": EARLIER}, {"from": EARLIER}], VOID_DOUBLE),
        ([{"to": LATER}], VOID_DOUBLE),
        ([{}], VOID_DOUBLE),
        ([{"to": EARLIER}, {"from": LATER}], WON_DOUBLE),
        ([], WON_DOUBLE),
    ],
)
def test_a_leg_is_void_if_its_bet_was_placed_in_one_of_the_periods(voids, offer):
    assert Feed().send(1, WON, status="closed", voids=voids).double() == offer


@pytest.mark.parametrize("selections", [(), ("2",), (LOST,)])
@pytest.mark.parametrize("status", ["open", "suspended", "closed"])
def test_a_void_leg_needs_neither_a_price_nor_an_open_market(selections, status):
    feed = Feed().send(1, *selections, status=status, starts_at=at(-1), voids=[{"to": LATER}])
    assert (feed.double(), feed.single("2")) == (VOID_DOUBLE, "bet_decided")


def test_a_result_that_came_with_the_bet_overrides_the_voids():
    feed = Feed().send(1, "2", voids=[{}])
    own = Leg("m", "0", Decimal(11), Result(won=True))
    assert feed.offer(own, Leg("n", "home", Decimal(2))) == WON_DOUBLE


@pytest.mark.parametrize(("last", "offer"), [({}, VOID_DOUBLE), ({"voids": []}, WON_DOUBLE)])
def test_voids_are_kept_until_an_update_gives_others_in_whatever_order_they_come(last, offer):
    for order in permutations(enumerate([{"voids": []}, {"voids": [{}]}, last, {}])):
        feed = Feed()
        for sequence, fields in order:
            feed.send(sequence, WON, as_of=0, status="closed", **fields)
        assert feed.double() == offer, order


@pytest.mark.parametrize(("before", "missed"), [([], [{}]), ([{}], [])])
def test_voids_that_could_not_be_read_are_waited_for(before, missed):
    feed = Feed().send(1, WON, voids=before).send(2, WON, voids=missed, **UNREADABLE)
    assert feed.double() == "market_suspended"
    assert feed.send(3, WON).double() == "market_suspended"
    assert feed.send(4, WON, voids=missed).double() == (VOID_DOUBLE if missed else WON_DOUBLE)


def _parsed(**fields):
    update = {"type": "market.updated", "market_id": "m", "sequence": 1, "as_of": at(0)}
    update |= {"status": "open", **fields}
    return parse(Topic.MARKETS, json.dumps(update, default=str).encode())


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"voids": [{"start": EARLIER, "end": LATER}]}, "voids.0.start"),
        ({"voids": [{"from": "yesterday"}]}, "voids.0.from"),
        ({"voids": [{"from": LATER, "to": EARLIER}]}, "voids.0"),
        ({"void": [{}]}, "void"),
        ({"deductions": [{"at": LATER, "fractoin": "0.2"}]}, "deductions.0.fractoin"),
    ],
)
def test_a_mistake_is_refused_and_is_not_read_as_an_open_end(fields, named):
    with pytest.raises(InvalidMessageError) as refusal:
        _parsed(**fields)
    assert refusal.value.field == named


def test_a_period_is_written_as_from_and_to():
    voids = (Void(from_=EARLIER),)
    update = MarketUpdated(market_id="m", sequence=1, as_of=at(0), status="open", voids=voids)
    assert [list(void) for void in json.loads(update.to_json())["voids"]] == [["from"]]
    assert MarketUpdated.model_validate_json(update.to_json()).voids == voids


@pytest.mark.parametrize(
    ("selection", "deducted_at", "offer"),
    [
        ("11", LATER, "price_missing"),
        (WON, LATER, "price_missing"),
        ({"result": {"won": False, "void_factor": 1}}, LATER, VOID_DOUBLE),
        (LOST, LATER, "bet_lost"),
        (WON, EARLIER, WON_DOUBLE),
    ],
)
def test_a_deduction_of_unknown_size_stops_the_earlier_bets_that_it_may_cut(
    selection, deducted_at, offer
):
    assert Feed().send(1, selection, deductions=[{"at": deducted_at}]).double() == offer
