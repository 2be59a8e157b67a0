"""What a bet is offered after a feed's mistakes, from its records through intake to the price."""

from itertools import permutations

import pytest

from tests.support.records import LOST, UNREADABLE, WON, Feed, at


def test_winners_is_not_remembered_from_part_of_a_market():
    double_chance = "1.20", "1.30", "1.90"
    feed = Feed().send(1, *double_chance).send(2, "1.20", "1.30", {"active": False})
    assert feed.send(3, *double_chance).single("1.20") == "95.00"


def test_winners_is_not_remembered_from_a_result_that_may_be_corrected():
    feed = Feed().send(1, "6.5", "1.5", "4.2", WON).send(2, "6.5", "1.5", "4.2", LOST)
    assert feed.single("6.5") == "83.65"


@pytest.mark.parametrize("said", [{"winners": 1}, {}])
def test_two_sides_that_are_both_all_but_certain_are_an_impossible_book(said):
    feed = Feed().send(1, "9.00", "1.07", **said)
    assert feed.single("9.00") == "65.15"
    assert feed.send(2, "1.01", "1.01").single("9.00") == "price_missing"


def test_a_jump_that_makes_the_book_look_partial_does_not_raise_the_other_offers():
    feed = Feed().send(1, "21", "1.12", "9.0", winners=1)
    assert feed.single("21") == "66.33"
    assert feed.send(2, "21", "112", "9.0").single("21") == "price_missing"


def test_odds_of_1_on_an_inactive_selection_do_not_stop_the_others():
    withdrawn = {"odds": "1.00", "active": False}
    assert Feed().send(1, "1.90", "1.90", withdrawn, winners=1).single("4.00") == "190.00"


@pytest.mark.parametrize(
    ("earlier", "later", "offer"),
    [
        ({"starts_at": at(7200)}, {"starts_at": at(1)}, "price_stale"),
        ({"starts_at": at(1)}, {"starts_at": at(7200)}, "69.74"),
        ({"can_refund": False}, {"can_refund": True}, "price_missing"),
        ({"winners": 1}, {"winners": 0}, "95.00"),
        ({"winners": 0}, {}, "95.00"),
    ],
)
def test_a_field_that_is_left_out_comes_from_the_last_update_that_gave_it(earlier, later, offer):
    for order in permutations(enumerate([earlier, later, {}])):
        feed = Feed()
        for sequence, fields in order:
            feed.send(sequence, "2", "2", "2.5", as_of=0, **fields)
        assert feed.single("2") == offer, order


@pytest.mark.parametrize(
    ("result", "correction", "repeat"),
    [
        pytest.param((1, 0), (1, 10), (1, 5), id="a late update with the same sequence"),
        pytest.param((5, 60), (6, 70), (5, 60), id="a duplicate from a fast clock"),
    ],
)
def test_an_old_update_does_not_lift_the_doubt_of_an_unreadable_one(result, correction, repeat):
    feed = Feed().send(result[0], WON, as_of=result[1], status="closed")
    feed.send(correction[0], LOST, as_of=correction[1], wait=10, status="closed", **UNREADABLE)
    assert feed.send(repeat[0], WON, as_of=repeat[1], status="closed").double() == (
        "market_suspended"
    )
    feed.send(correction[0], LOST, as_of=correction[1], status="closed")
    assert feed.double() == "bet_lost"
    assert feed.market.missed_update is None


@pytest.mark.parametrize("fault", [{"sequence": 1}, {"sequence": 9, **UNREADABLE}])
def test_an_older_update_from_a_fast_clock_does_not_lift_the_doubt(fault):
    feed = Feed().send(5, WON, as_of=20, status="closed")
    more = {name: value for name, value in fault.items() if name != "sequence"}
    feed.send(fault["sequence"], LOST, as_of=22, status="closed", **more)
    in_doubt = feed.double()
    assert in_doubt in ("price_stale", "market_suspended")
    assert feed.send(6, WON, as_of=21, status="closed").double() == in_doubt
    assert feed.send(9, LOST, as_of=22, status="closed").double() == "bet_lost"
    assert feed.market.missed_update is None


def test_a_fast_clock_neither_hides_a_lost_update_nor_makes_a_late_one_look_lost():
    feed = Feed().send(5, WON, as_of=20, status="closed")
    assert feed.send(4, "2", as_of=19).double() == "1045.00"
    feed = Feed().send(5, WON, as_of=20, status="closed")
    assert feed.send(1, LOST, as_of=21, wait=0, status="closed").double() == "price_stale"


def test_a_fast_clock_does_not_make_an_unreadable_update_look_late():
    feed = Feed().send(5, WON, as_of=20, status="closed")
    feed.send(1, LOST, as_of=21, wait=0, status="closed", **UNREADABLE)
    assert feed.double() == "market_suspended"


def test_a_time_far_ahead_does_not_make_the_doubt_last():
    feed = Feed().send(5, WON, status="closed").send(1, LOST, as_of=10**6, status="closed")
    assert feed.double() == "price_stale"
    assert feed.send(6, LOST, status="closed").double() == "bet_lost"
    assert feed.market.missed_update is None


def test_an_unreadable_update_that_would_have_lost_raises_no_doubt():
    feed = Feed().send(10, WON, status="closed").send(3, "2", as_of=0, **UNREADABLE)
    assert feed.double() == "1045.00"


def test_deductions_that_could_not_be_read_are_waited_for():
    non_runner = {"deductions": [{"at": at(0), "fraction": "0.45"}]}
    feed = Feed().send(1, "6.00").send(2, "3.50", **non_runner, **UNREADABLE)
    assert feed.send(3, "3.50").single("6.00") == "market_suspended"
    assert feed.send(4, "3.50", **non_runner).single("6.00") == "101.78"


def test_an_unset_dead_heat_factor_does_no_harm_to_a_loss():
    feed = Feed().send(1, WON, {"result": {"won": False, "dead_heat_factor": 0}}, status="closed")
    assert feed.double() == "1045.00"
