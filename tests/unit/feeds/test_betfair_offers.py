"""What a bet is offered after Betfair's messages. The stake is 100.00 and the margin is 0.05."""

import pytest

from tests.support.providers.betfair import change, delta
from tests.support.providers.betfair_offers import Feed, at, leg, text

BET = leg("1.1", "4.00")
"""It fetches 190.00 at odds of 2.00."""


def runners(*others):
    """Runner 1 is active, and these follow it."""
    return [{"id": n, "status": "ACTIVE"} | each for n, each in enumerate([{}, *others], start=1)]


def removed(second, factor=None):
    return {"status": "REMOVED", "removalDate": text(second), "adjustmentFactor": factor}


def race(*others, market_id="1.1", **definition):
    """A race that is due off at second 600."""
    usual = {"eventTypeId": "7", "eventId": "90", "marketTime": text(600), "numberOfWinners": 1}
    usual |= {"inPlay": False, "runners": runners({}, *others)}
    return change(market_id, **usual | definition)


def ladder(**ladders):
    return change() | {"rc": [{"id": 1, **ladders}]}


# Prices


@pytest.mark.parametrize(
    "ladders",
    [
        {"bdatl": [[0, 1.02, 1], [1, 9.0, 500]]},
        {"batl": [[1, 9.0, 49], [0, 1.02, 1], [2, 20, 500]]},
        {"atl": [[20, 500], [9.0, 49], [1.02, 1]]},
        {"batl": [[0, 20, 500]], "bdatl": [[0, 9.0, 500]]},
    ],
)
def test_the_price_is_the_one_at_which_the_depth_can_be_matched(ladders):
    assert Feed().send(ladder(**ladders)).offer(leg("1.1", "8.0"), stake="1000.00") == "844.44"


@pytest.mark.parametrize(("depth", "offer"), [(0, "190.00"), (30, "95.00"), (50, "price_missing")])
def test_the_depth_is_a_setting_and_a_thinner_book_has_no_price(depth, offer):
    assert Feed(depth).send(ladder(bdatl=[[0, 2, 20], [1, 4, 29.99]])).offer(BET) == offer


def test_an_empty_list_changes_no_level_and_a_size_of_0_removes_one():
    feed = Feed().send(change())
    assert feed.send({"id": "1.1", "rc": [{"id": 1, "bdatl": []}]}).offer(BET) == "190.00"
    feed.send({"id": "1.1", "rc": [{"id": 1, "bdatl": [[0, 0, 0]]}]})
    assert feed.offer(BET) == "price_missing"


# Kinds of market


def test_draw_no_bet_can_be_refunded_so_its_odds_give_no_offer():
    feed = Feed().send(change(marketType="DRAW_NO_BET"), change("1.2", marketType="MATCH_ODDS"))
    assert (feed.offer(BET), feed.offer(leg("1.2", "4.00"))) == ("price_missing", "190.00")
    assert [market.can_refund for market in feed.markets.values()] == [True, False]


def handicap(*lines, status="ACTIVE", **definition):
    sides = [{"id": n, "hc": sign * hc} for hc in lines for n, sign in ((1, 1), (2, -1))]
    listed = [side | {"status": status if side["id"] == 1 else "ACTIVE"} for side in sides]
    definition |= {"bettingType": "ASIAN_HANDICAP_DOUBLE_LINE", "numberOfWinners": 1}
    prices = [side | {"bdatl": [[0, 2, 50]]} for side in sides]
    return change(runners=listed, **definition) | {"rc": prices}


def test_of_a_handicaps_lines_only_those_that_cannot_be_refunded_give_an_offer():
    feed = Feed().send(handicap(-1.5, -1, -0.25, 0, 0.5))
    offers = [
        feed.offer(leg("1.1", 4, id_)) for id_ in ("1:-1.5", "1:+0.5", "1:-1", "1:-0.25", "1")
    ]
    assert offers == ["190.00"] * 2 + ["price_missing"] * 3
    assert (feed.markets["1.1"].winners, feed.markets["1.1"].can_refund) == (0, False)
    assert feed.send(handicap(-1, 0.75)).markets["1.1"].can_refund


def test_the_winners_of_several_lines_are_no_dead_heat():
    feed = Feed().send(handicap(0.5, 1.5, status="WINNER"), change("1.2"))
    assert feed.offer(leg("1.1", 3, "1:+0.5"), leg("1.2", 2)) == "285.00"


def test_a_line_that_is_void_deducts_nothing_from_the_others():
    lines = handicap(0.5, 1)
    lines["marketDefinition"]["runners"][2] |= removed(0)
    assert Feed().send(lines).offer(leg("1.1", 4, "1:+0.5")) == "190.00"


@pytest.mark.parametrize("status", ["WINNER", "LOSER"])
@pytest.mark.parametrize(
    "kind",
    [{"bettingType": "LINE"}, {"bettingType": "RANGE"}, {"marketType": "EACH_WAY"}],
    ids=str,
)
def test_a_line_or_each_way_market_has_no_odds_and_no_result(kind, status):
    feed = Feed().send(change(numberOfWinners=2, **kind), change("1.2"))
    feed.send(change(status="CLOSED", runners=[{"id": 1, "status": status}], **kind))
    assert feed.offer(BET, leg("1.2", 2)) == "market_closed"
    assert Feed().send(change(numberOfWinners=2, **kind)).offer(BET) == "price_missing"


# Non-runners


@pytest.mark.parametrize("factor", [None, 0])
@pytest.mark.parametrize("status", ["REMOVED", "REMOVED_VACANT"])
def test_a_withdrawn_greyhound_ends_the_offers_on_bets_from_before(status, factor):
    feed = Feed().send(race({}, eventTypeId="4339", lay=4.0))
    assert feed.offer(BET) == "95.00"
    feed.send(race(removed(10, factor) | {"status": status}, eventTypeId="4339"), second=12)
    assert (feed.offer(BET, placed=9), feed.offer(BET, placed=11)) == ("price_missing", "190.00")


def test_outside_racing_a_withdrawal_with_no_factor_deducts_nothing():
    assert Feed().send(race(removed(0), eventTypeId="3")).offer(BET) == "190.00"


def test_a_non_runner_with_no_date_ends_the_offers_on_bets_from_before_it_was_seen():
    undated = race({"status": "REMOVED", "adjustmentFactor": 25})
    feed = Feed().send(undated, second=10).send(undated, second=20)
    assert (feed.offer(BET, placed=9), feed.offer(BET, placed=11)) == ("price_missing", "190.00")


def test_a_leg_on_the_withdrawn_greyhound_itself_is_void():
    feed = Feed().send(race(removed(0), eventTypeId="4339"), change("1.2"))
    assert feed.offer(leg("1.1", 9, "3"), leg("1.2", 4)) == "190.00"


def test_a_runner_that_is_put_back_deducts_nothing():
    assert Feed().send(race(removed(0))).send(race({})).offer(BET) == "190.00"


@pytest.mark.parametrize(
    ("second_removal", "offers"),
    [(20, ["127.30", "180.50", "237.50"]), (10, ["127.30", "237.50", "237.50"])],
)
def test_reduction_factors_are_compounded_for_every_bet(second_removal, offers):
    """Odds of 5 become 1 + 4 x 0.6 x 0.7 before both, and 1 + 4 x 0.7 between them."""
    feed = Feed().send(race(removed(second_removal, 30), removed(10, 40)), second=30)
    assert [feed.offer(leg("1.1", 5), placed=second) for second in (5, 15, 25)] == offers


def test_many_factors_stay_within_the_engines_decimal_places():
    feed = Feed().send(race(*(removed(-n, 1.237) for n in range(40))))
    assert feed.offer(leg("1.1", 5)) == "162.98"  # 1 + 4 x 0.98763 ^ 40


def won_after_a_late_removal(feed):
    result = race(removed(800, 25), status="CLOSED", inPlay=True)
    result["marketDefinition"]["runners"][0]["status"] = "WINNER"
    return feed.send(result, second=810)


def double(feed, placed, **first_leg):
    return feed.offer(leg("1.1", 5, **first_leg), leg("1.2", 2), stake="10.00", placed=placed)


@pytest.mark.parametrize("status", ["SUSPENDED", "CLOSED"])
def test_a_non_runner_that_is_removed_after_the_off_is_dated_at_the_off(status):
    feed = Feed().send(race({}), change("1.2")).send(race({}, inPlay=True), second=700)
    won_after_a_late_removal(feed.send(race({}, inPlay=True, status=status), second=790))
    assert (double(feed, placed=710), double(feed, placed=690)) == ("47.50", "38.00")
    assert double(feed, placed=0, odds_fixed_at=at(720)) == "38.00", "a starting price is cut too"


@pytest.mark.parametrize("missed_by", ["a cut", "a restart"])
def test_if_the_off_was_missed_a_late_removal_ends_the_offers_that_it_may_affect(missed_by):
    feed = Feed().send(race({})).cut() if missed_by == "a cut" else Feed()
    won_after_a_late_removal(feed.send(race({}, inPlay=True), change("1.2"), second=750))
    assert (double(feed, placed=760), double(feed, placed=710)) == ("47.50", "price_missing")


# The start


def test_a_race_that_is_late_keeps_its_offers_behind_a_delay():
    feed = Feed().send(race(), second=599)
    assert (feed.markets["1.1"].starts_at, feed.markets["1.1"].delay_seconds) == (at(600), 0)
    feed.send(ct="HEARTBEAT", second=600)
    assert (feed.offer(BET), feed.markets["1.1"].delay_seconds) == ("190.00", 5)


def test_a_starting_price_is_fixed_at_the_real_off():
    at_the_start = removed(650, 25)
    feed = Feed().send(race(at_the_start), second=651)
    feed.send(race(at_the_start, inPlay=True), second=700)
    assert feed.offer(leg("1.1", 4, odds_fixed_at=at(720))) == "190.00"


def test_a_market_that_was_put_in_play_by_mistake_is_not_off():
    feed = Feed().send(race({})).send(race({}, inPlay=True)).send(race(removed(20, 25)), second=21)
    assert (feed.markets["1.1"].starts_at, feed.offer(BET, placed=10)) == (at(600), "154.37")


def test_two_markets_of_one_race_are_related_even_if_their_start_times_differ():
    match_bet = race(market_id="1.2", marketTime=text(720), runners=runners({})[::-1])
    match_bet["marketDefinition"]["runners"][0]["id"] = 3
    next_race = race(
        market_id="1.3", marketTime=text(2400), runners=[{"id": 7, "status": "ACTIVE"}]
    )
    next_race["rc"][0]["id"] = 7
    feed = Feed().send(race({}), match_bet, next_race)
    assert feed.offer(BET, leg("1.2", 2)) == "related_legs"
    assert feed.offer(BET, leg("1.3", 2, "7")) == "180.50"


# Faults


def test_a_market_of_an_image_with_no_definition_waits_alone_and_keeps_its_prices():
    feed = Feed().send(delta("1.1") | {"img": True}, change("1.2", img=True))
    assert (feed.offer(BET), feed.offer(leg("1.2", 4))) == ("market_suspended", "190.00")
    assert feed.send(delta("1.1", 4.0)).offer(BET) == "market_suspended"
    assert feed.faults == [("market 1.1", "has no marketDefinition")]
    assert feed.send(change() | {"rc": []}).offer(BET) == "95.00"


@pytest.mark.parametrize(
    "fault",
    [
        change(status="PAUSED"),
        change(betDelay=10**6),
        change(runners=[{"status": "ACTIVE"}]),
        change(runners=runners() * 2),
        delta() | {"img": "perhaps"},
    ],
)
def test_a_market_that_cannot_be_read_is_suspended_alone_until_it_is_sent_again(fault):
    feed = Feed().send(change(), change("1.2")).send(fault, delta("1.2", 4.0)).send(delta())
    assert (feed.offer(BET), feed.offer(leg("1.2", 4))) == ("market_suspended", "95.00")
    assert [fault.where for fault in feed.faults] == ["market 1.1"]
    assert feed.stream.needs_image
    assert feed.send(change(img=True)).offer(BET) == "190.00"
    assert not feed.stream.needs_image


@pytest.mark.parametrize("level", [[0, "NaN", 5], [0, 0.5, 5], [0, 3, -1], [0, 3], "x"])
def test_a_runner_whose_prices_cannot_be_read_has_none_until_its_levels_are_sent_again(level):
    def levels(runner, *sent):
        return {"id": "1.1", "rc": [{"id": runner, "bdatl": sent}]}

    feed = Feed().send(change()).send(levels(2, [0, 2, 50])).send(levels(1, level))
    assert (feed.offer(BET), feed.offer(leg("1.1", 4, "2"))) == ("price_missing", "190.00")
    assert [fault.where for fault in feed.faults] == ["market 1.1, runner 1"]
    assert feed.send(levels(1, [1, 4, 50])).offer(BET) == "price_missing"
    assert feed.send(levels(1, [0, 3, 10])).offer(BET) == "95.00"


@pytest.mark.parametrize(
    ("runner", "offer"),
    [
        ({"status": "RESTING"}, "190.00"),
        ({"adjustmentFactor": "much"}, "190.00"),
        (removed(0, 250), "price_missing"),
        (removed(0, 25) | {"status": "SCRATCHED"}, "price_missing"),
    ],
)
def test_a_runner_that_cannot_be_read_costs_the_others_only_if_it_may_be_a_non_runner(
    runner, offer
):
    feed = Feed().send(race(runner) | {"rc": [{"id": n, "bdatl": [[0, 2, 50]]} for n in (1, 3)]})
    assert (feed.offer(BET), feed.offer(leg("1.1", 4, "3"))) == (offer, "price_missing")
    assert [fault.where for fault in feed.faults] == ["market 1.1, runner 3"]


def test_a_winner_has_no_result_while_a_runner_that_may_have_tied_cannot_be_read():
    closed = race(status="CLOSED", runners=[{"id": 1, "status": "WINNER"}, {"id": 2, "status": 1}])
    assert Feed().send(closed, change("1.2")).offer(BET, leg("1.2", 2)) == "market_closed"


def test_a_change_with_no_id_costs_nothing_in_an_image_but_may_be_to_any_market_later():
    feed = Feed().send(change(), {"img": True})
    assert feed.offer(BET) == "190.00"
    assert feed.send({"rc": []}).offer(BET) == "market_suspended"
    assert len(feed.faults) == 2
