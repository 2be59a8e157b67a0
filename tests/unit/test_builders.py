"""Bet builders, from their markets' records through to the offer."""

from dataclasses import replace
from decimal import Decimal

import pytest

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import validate
from cashout_contracts.reasons import Cause
from cashout_contracts.topics import Topic
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import UNTIL_LIFTED, MarketSnapshot
from cashout_domain.policies import Policy
from cashout_pricing.price import is_decided, price
from cashout_pricing.terms import Terms
from tests.support import messages
from tests.support.pricing import PLACED_AT
from tests.support.records import LOST, UNREADABLE, WON, Feed, at

VOID = {"result": {"won": False, "void_factor": 1}}
PARTS = [{"market_id": name, "selection_id": "0"} for name in ("result", "goals")]


class Match:
    """Each update is a second after the last. 10.00 on the builder at 6.00 fetches 19.00."""

    def __init__(self):
        self.second, self.feeds = 0, {}
        self.send("result", "2", event_id="e1").send("goals", "2")
        self.send("builder", "3", depends_on=PARTS).send("other", "2", event_id="e2")

    def send(self, market_id, *prices, **fields):
        feed = self.feeds.setdefault(market_id, Feed())
        feed.second, self.second = self.second, self.second + 1
        feed.send(self.second, *prices, market_id=market_id, winners=0, **fields)
        return self

    def snapshot(self, **fields):
        markets = {name: feed.market for name, feed in self.feeds.items()}
        return MarketSnapshot(at(self.second), markets, **fields)

    def bet(self, *market_ids, **fields):
        legs = tuple(Leg(name, "0", Decimal(6)) for name in ("builder", *market_ids))
        return Bet("b", "a", "EUR", 2, 1000, legs, placed_at=PLACED_AT, **fields)

    def price(self, *market_ids, system=(), **fields):
        return price(self.bet(*market_ids, system=system), 1000, self.snapshot(**fields), Terms())

    def offer(self, *market_ids, **fields):
        found = self.price(*market_ids, **fields)
        return found if isinstance(found, Cause) else f"{found.amount_minor / 100:.2f}"


def test_it_is_priced_on_its_own_market_alone_and_in_an_accumulator():
    match = Match().send("result", "1.2").send("goals", WON, status="closed")
    assert (match.offer(), match.offer("other")) == ("19.00", "54.15")


@pytest.mark.parametrize("others", [(), ("other",)])
@pytest.mark.parametrize(
    ("prices", "fields", "cause"),
    [
        (["2"], {"status": "suspended"}, "market_suspended"),
        (["2"], {"status": "closed"}, "market_closed"),
        ([{"odds": "2", "active": False}], {}, "market_suspended"),
        (["2"], UNREADABLE, "market_suspended"),
        (["2"], {"starts_at": at(0)}, "price_stale"),
        (["40"], {}, "price_missing"),
        ([], {}, "price_missing"),
        (["2"], {"depends_on": [{"market_id": "other", "selection_id": "0"}]}, "price_missing"),
        ([LOST], {}, "bet_lost"),
    ],
)
def test_it_has_no_offer_while_a_part_has_none(others, prices, fields, cause):
    assert Match().send("goals", *prices, **fields).offer(*others) == cause


def test_it_waits_for_a_part_that_is_not_known_and_keeps_its_parts_until_they_are_cleared():
    match = Match().send("builder", "3", depends_on=[{"market_id": "new", "selection_id": "0"}])
    assert match.send("builder", "3").offer() == "market_unknown"
    assert match.send("builder", "3", depends_on=[]).offer() == "19.00"


def test_parts_that_could_not_be_read_are_waited_for():
    match = Match().send("builder", "3", depends_on=[{"market_id": "goals"}])
    assert match.send("builder", "3").offer() == "market_suspended"
    assert match.send("builder", "3", depends_on=PARTS).offer() == "19.00"


@pytest.mark.parametrize("covered", [("market", "goals"), ("group", "event:e1")])
def test_a_stop_on_a_part_covers_it_and_a_policy_does_not(covered):
    assert Match().offer(held_until={covered: UNTIL_LIFTED}) == "disabled"
    assert Match().offer(policies={covered: Policy(*covered, 1, Decimal(0))}) == "19.00"


def test_it_is_in_play_once_a_part_is_and_its_own_price_must_then_be_fresh():
    match = Match().send("builder", "3", starts_at=at(6))
    assert match.send("goals", "2", delay_seconds=5).offer() == "price_stale"
    assert match.send("builder", "3").price().delay_seconds == 5
    match.second += 20
    assert match.send("goals", "2", delay_seconds=5).offer() == "price_stale"


@pytest.mark.parametrize(
    ("prices", "fields"),
    [
        ([VOID], {}),
        ([{"result": {"won": True, "void_factor": "0.5"}}], {}),
        ([{"result": {"won": False, "void_factor": "0.5"}}], {}),
        ([{"result": {"won": True, "dead_heat_factor": "0.5"}}], {}),
        (["2"], {"deductions": [{"at": at(0), "fraction": "0.2"}]}),
    ],
)
def test_after_a_part_is_void_or_cut_only_a_new_price_brings_offers_back(prices, fields):
    match = Match().send("builder", "2.5").send("goals", *prices, **fields)
    assert match.offer() == "price_missing"
    assert match.send("builder", "2.4", as_of=match.second - 0.5).offer() == "price_missing"
    assert match.send("builder", "2.4").offer() == "price_missing"
    assert match.send("builder", "2").offer() == "28.50"
    assert match.send("goals", *prices, "7", **fields).offer() == "28.50"


@pytest.mark.parametrize("meanwhile", [[], [{"odds": "1", "active": False}]])
def test_a_suspension_does_not_make_the_old_price_a_new_one(meanwhile):
    match = Match().send("goals", VOID).send("builder", *meanwhile, status="suspended")
    assert match.send("builder", "3").offer() == "price_missing"


@pytest.mark.parametrize(
    ("prices", "fields"),
    [([], {"status": "suspended"}), ([{"odds": "2", "active": False}], {})],
)
def test_it_needs_an_update_once_a_part_reopens_at_another_price(prices, fields):
    match = Match().send("goals", *prices, **fields)
    assert match.send("goals", "2").offer() == "19.00"
    assert match.send("goals", *prices, **fields).send("goals", "12").offer() == "price_stale"
    assert match.send("builder", "19").offer() == "3.00"


def test_it_needs_an_update_once_a_parts_win_is_taken_back():
    match = Match().send("goals", WON).send("builder", "1.5")
    assert match.send("goals", "2").offer() == "price_stale"
    assert match.send("builder", "3").offer() == "19.00"


def test_it_has_no_grace_while_a_part_has_moved_and_it_has_not():
    grace = {"policies": {("all", "all"): Policy("all", "all", 1, grace_seconds=7200)}}
    match = Match().send("builder", "6")
    assert match.offer(**grace) == "10.00"
    assert match.send("goals", "15").offer(**grace) == "9.50"


def test_dropping_the_void_part_brings_offers_back_too():
    assert Match().send("goals", VOID).send("builder", "3", depends_on=PARTS[:1]).offer() == "19.00"


def test_a_bet_in_a_parts_void_period_gets_no_offer_at_the_price_for_other_bets():
    match = Match().send("goals", "2", voids=[{"to": PLACED_AT}]).send("builder", "2")
    assert match.offer() == "price_missing"
    assert match.send("goals", "2", voids=[{"from": at(0)}]).offer() == "28.50"


def test_an_old_price_is_not_offered_once_every_part_has_won():
    match = Match().send("goals", WON).send("result", WON)
    assert match.offer("other") == "price_missing"
    assert match.send("builder", WON).offer("other") == "171.00"


def test_a_lost_builder_leaves_the_other_lines_and_comes_back_if_the_result_is_corrected():
    match = Match().send("goals", LOST).send("result", "2", status="suspended")
    assert is_decided(match.bet(), match.snapshot())
    assert match.offer("other", system=(1,)) == "14.25"
    assert match.send("goals", LOST, **UNREADABLE).offer("other", system=(1,)) == "market_suspended"
    assert match.send("goals", "2").send("result", "2").send("builder", "3").offer() == "19.00"


def test_its_own_result_counts_first_unless_it_won_with_a_lost_part():
    match = Match().send("goals", LOST)
    assert match.send("builder", VOID).offer("other") == "28.50"
    assert match.send("builder", WON).offer("other") == "price_missing"


def test_it_is_related_to_a_leg_on_a_parts_event_or_on_a_part():
    match = Match().send("corners", "2", event_id="e1").send("second", "3", depends_on=PARTS[1:])
    assert {match.offer(name) for name in ("corners", "goals", "second")} == {"related_legs"}


def test_a_snapshot_does_not_change_the_markets_that_it_is_given():
    match = Match().send("goals", "2", delay_seconds=5)
    assert replace(match.snapshot()) == match.snapshot()
    assert match.feeds["builder"].market.delay_seconds == 0


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"depends_on": [{"market_id": "m", "selection_id": "home"}]}, "depends_on"),
        ({"depends_on": ["goals"]}, "depends_on.0"),
        ({"depend_on": PARTS}, "depend_on"),
    ],
)
def test_a_mistake_in_its_parts_is_refused(fields, named):
    with pytest.raises(InvalidMessageError) as refusal:
        validate(Topic.MARKETS, messages.market("m", **fields))
    assert refusal.value.field == named
