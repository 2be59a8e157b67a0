"""What a bet is offered after Sportradar's messages."""

import pytest

from cashout_feed.common.changes import from_ms
from tests.support.providers.uof import (
    LIVE,
    PREMATCH,
    described,
    element,
    fixture,
    likely,
    market,
    message,
    odds_change,
    outcome,
    settlement,
    system,
)
from tests.support.providers.uof_offers import (
    FIXTURE_PATH,
    HOUR,
    LOST_1,
    MINUTE,
    ONE,
    OPEN,
    OTHER,
    SCORERS,
    SECOND,
    START_MS,
    SUSPENDED,
    VOID,
    WON,
    Feed,
    before_the_match,
    cancel,
    rollback_cancel,
    scorer_is,
)


@pytest.fixture
def feed():
    return Feed()


def test_a_cancel_voids_only_the_bets_placed_before_it(feed):
    feed(odds_change(likely()), cancel())
    after = {"placed_ms": feed.now_ms + 1}
    feed(odds_change(likely()))
    assert (feed.double(), feed.double(**after)) == (VOID, OPEN)
    feed(LOST_1)
    assert (feed.double(), feed.double(**after)) == (VOID, "bet_lost")


def test_a_cancel_with_a_window_leaves_the_other_bets_their_price_and_their_result(feed):
    window = {"start_time": START_MS - 30 * SECOND, "end_time": START_MS}
    outside = {"placed_ms": START_MS - MINUTE}
    feed(odds_change(likely()), cancel(**window))
    assert (feed.double(), feed.double(**outside)) == (VOID, OPEN)
    feed(settlement())
    assert (feed.double(), feed.double(**outside)) == (VOID, WON)
    assert feed(rollback_cancel(**window)).double() == WON


def test_a_window_with_no_end_closes_when_the_cancel_is_sent(feed):
    feed(cancel(start_time=START_MS), odds_change(likely()))
    placed = START_MS - 1, START_MS, feed.now_ms
    assert [feed.double(placed_ms=ms) for ms in placed] == [OPEN, VOID, OPEN]


@pytest.mark.parametrize("window", [{}, {"end_time": START_MS}])
def test_a_rollback_undoes_only_its_own_cancel_even_after_a_failover(feed, window):
    earlier = {"start_time": 1, "end_time": 2}
    feed(odds_change(likely()), cancel(**window), cancel(**earlier)).take_over()
    assert feed(odds_change(likely())).double() == VOID
    feed(rollback_cancel(**window), odds_change(likely()))
    assert (feed.double(), feed.double(placed_ms=1)) == (OPEN, VOID)


def test_a_cancel_outlasts_the_adapters_memory_of_its_market(feed):
    feed(odds_change(likely(status=0)), cancel())
    feed.translator.state.forget_halted(feed.now_ms + 7 * HOUR)
    assert feed(odds_change(likely())).double() == VOID
    assert feed(cancel(start_time=1, end_time=2)).double() == VOID


def test_a_cancel_that_the_last_release_noted_is_published_with_the_markets_next_change(feed):
    feed.notes["cancel:sr:match:42/1"] = [[START_MS, None]]
    feed.take_over()(odds_change(likely()))
    assert (feed.double(), feed.double(placed_ms=START_MS - 1)) == (VOID, OPEN)


def test_a_cancelled_status_voids_the_bets_so_far_unless_a_window_explains_it(feed):
    assert feed(odds_change(market(status=-4))).double() == VOID
    feed = Feed()(cancel(end_time=5), odds_change(market(status=-4)))
    assert feed.double() == "market_closed"


@pytest.mark.parametrize("unreadable", [cancel(start_time="noon"), "<bet_cancel <"])
def test_after_a_cancel_that_cannot_be_read_only_later_bets_get_an_offer(feed, unreadable):
    feed(odds_change(likely()), unreadable, odds_change(likely()))
    assert (feed.single(), feed.single(placed_ms=feed.now_ms)) == ("price_missing", OPEN)
    assert len(feed.unreadable) == 1


@pytest.mark.parametrize(
    "start",
    [
        [odds_change(likely(18))],
        [odds_change(likely(18), product=PREMATCH)],
        [odds_change(likely(18)), before_the_match()],
        [odds_change(likely(18)), odds_change(likely(18), started=False)],
    ],
    ids=["no handover", "prematch says so", "a late price", "taken back"],
)
def test_a_price_from_before_the_match_is_suspended_when_it_starts(feed, start):
    assert feed(before_the_match()).single() == OPEN
    feed(*start).wait(30 * MINUTE)
    assert (feed.single(), feed.single("18")) == (SUSPENDED, OPEN)


def test_a_live_price_from_just_before_the_start_stands_and_gets_the_delay(feed):
    feed(odds_change(likely(), started=False), odds_change(likely(18)))
    assert (feed.single(), feed["1"].delay_seconds) == (OPEN, 5)


def test_dropped_coverage_suspends_the_prices_and_keeps_the_results(feed):
    feed(odds_change(likely(1), likely(18)), settlement())
    feed(message("fixture_change", change_type=5)).wait(30 * MINUTE)
    assert (feed.single("18"), feed.double()) == (SUSPENDED, WON)


def test_a_price_ends_at_the_fixtures_start_if_nothing_says_that_play_has_begun(feed):
    start = from_ms(START_MS + MINUTE)
    feed(before_the_match()).learn(fixture(start_time=start.isoformat()), FIXTURE_PATH)
    assert (feed["1"].starts_at, feed.single()) == (start, OPEN)
    assert feed.wait(MINUTE).single() == "price_stale"


def test_a_start_that_is_brought_forward_counts_before_the_fixture_shows_it(feed):
    later = fixture(scheduled=from_ms(START_MS + HOUR).isoformat())
    feed(before_the_match()).learn(later, FIXTURE_PATH)
    feed(message("fixture_change", change_type=2, start_time=START_MS, product=PREMATCH))
    assert feed.single() == "price_stale"
    assert feed.learn(later, FIXTURE_PATH).single() == "price_stale"


def test_a_snapshot_waits_to_be_published_and_gives_no_offer_until_it_is(feed):
    feed(before_the_match(), odds_change(likely(18), started=False))
    feed.sends_all, noted_ms = False, feed.notes["after:3"]
    feed(system("alive", PREMATCH, subscribed=0), before_the_match(likely(1, "0.25")))
    feed(settlement(market_id=18, product=PREMATCH)).complete_recoveries().wait(SECOND)
    assert (feed.single(), feed.double("18"), feed.notes["after:3"]) == (SUSPENDED, WON, noted_ms)
    assert list(feed.translator.problems()) == ["producer 3 has markets left to publish"]
    feed.publish(feed.translator.take_some_unsent())
    assert (feed.single(), feed.notes["after:3"] > noted_ms) == ("95.00", True)


def with_betstop(at_ms):
    return likely().replace(
        "<outcome", element("market_metadata", next_betstop=at_ms) + "<outcome", 1
    )


@pytest.mark.parametrize("fails_over", [False, True])
def test_a_market_is_suspended_from_its_next_betstop(feed, fails_over):
    feed(before_the_match(with_betstop(START_MS + MINUTE))).wait(50 * SECOND)
    if fails_over:
        feed.take_over()
    assert feed.single() == OPEN
    assert feed.wait(10 * SECOND).single() == SUSPENDED
    assert feed.take_over()(before_the_match(market(status=1))).single() != OPEN
    assert [key for key in feed.notes if "betstop" in key] == []


def test_a_betstop_can_have_passed_and_can_be_moved_or_removed(feed):
    assert feed(before_the_match(with_betstop(START_MS))).single() == SUSPENDED
    for later in (with_betstop(START_MS + HOUR), likely()):
        feed(before_the_match(with_betstop(feed.now_ms + SECOND)), before_the_match(later))
        assert feed.wait(MINUTE).single() == OPEN


@pytest.mark.parametrize(
    "bad",
    [
        {"odds": "1.90", "probabilities": "NaN"},
        {"odds": "1.90", "probabilities": "1.2345678901234567E-20"},
        {"odds": "INF", "probabilities": "0.5"},
        {"odds": "-200", "probabilities": "0.5"},
        {"odds": "1.90", "probabilities": "0.5", "active": "yes"},
        {"odds": "1.90", "win_probabilities": "NaN", "lose_probabilities": "0.5"},
    ],
)
def test_an_outcome_that_cannot_be_read_is_the_only_one_without_a_price(feed, bad):
    good = outcome(1, odds="1.90", probabilities="0.5")
    feed(odds_change(likely()), odds_change(market(1, good, outcome(3, **bad))))
    assert (feed.single(), feed.single("1", "3")) == (OPEN, "price_missing")
    assert [each.where for each in feed.unreadable] == ["sr:match:42/1, outcome 3"]


def test_an_unreadable_probability_does_not_make_the_missing_ones_zero(feed):
    feed(odds_change(market(1, outcome(1, odds="2.00"), outcome(3, probabilities="NaN"))))
    assert feed.single() == OPEN


@pytest.mark.parametrize(
    "bad",
    [{"result": "won"}, {"result": 1, "void_factor": 2}, {"result": 1, "dead_heat_factor": 0}],
)
def test_a_result_that_cannot_be_read_costs_only_its_outcome(feed, bad):
    feed(odds_change(likely()), settlement(outcome(1, result=1), outcome(3, **bad)))
    assert (feed.double(), len(feed.unreadable)) == (WON, 1)
    assert feed.double("1", "3") in ("market_closed", "price_missing")


@pytest.mark.parametrize("bad", [likely(status="open"), likely(cashout_status="")])
def test_a_market_that_cannot_be_read_is_the_only_one_suspended(feed, bad):
    too_long = likely(specifiers="a=" + "x" * 300)
    feed(odds_change(likely(1), likely(166)), odds_change(bad, too_long, likely(18)))
    assert [feed.single(key) for key in ("1", "166", "18")] == [SUSPENDED, OPEN, OPEN]
    assert len(feed.unreadable) == 2


def test_settling_one_scorer_leaves_the_others_their_prices(feed):
    feed(odds_change(likely(40, outcomes=SCORERS)), scorer_is(ONE, 1))
    assert [feed.double("40", id_) for id_ in SCORERS] == [WON, OPEN, OPEN]


def test_rolling_one_scorer_back_leaves_the_others_their_results(feed):
    prices = odds_change(likely(40, outcomes=SCORERS))
    feed(prices, scorer_is(ONE, 1), scorer_is(OTHER, 1), prices)
    feed(message("rollback_bet_settlement", market(40, outcome(ONE))))
    assert [feed.double("40", id_) for id_ in SCORERS] == ["price_missing", WON, OPEN]
    assert feed(prices).double("40", ONE) == OPEN


def told(feed, name, specifiers="", outcomes=(1, 3)):
    """The update of a market of this kind. A `name` of None leaves it without a description."""
    if name:
        fixed = {id_: "any" for id_ in outcomes if isinstance(id_, int)}
        feed.learn(element("market_descriptions", described(5, name, fixed)))
    feed(odds_change(likely(5, outcomes=outcomes, specifiers=specifiers)))
    [update] = feed.updates.values()
    return update


@pytest.mark.parametrize(
    ("kind", "can_refund"),
    [
        (("Draw no bet",), True),
        (("1st half - {$competitor1} no bet",), True),
        *((("Total", f"total={line}"), True) for line in ("2", "2.0", "2.25", "2.75")),
        *((("Handicap", f"hcp={line}"), True) for line in ("0", "-1", "-0.25", "odd")),
        ((None, "", (4, 5)), True),
        (("Winner", "", (4, 5)), False),
        (("Total", "total=2.5"), False),
        (("Handicap", "hcp=-1.50"), False),
        (("Handicap {hcp}", "hcp=0:1", (1, 2, 3)), False),
        (("Total (over-exact-under)", "total=2", (1, 2, 3)), False),
    ],
)
def test_a_market_that_can_refund_gives_no_offer_without_that_probability(feed, kind, can_refund):
    update = told(feed, *kind)
    offer = feed.single(update.market_id.partition("/")[2], update.selections[0].selection_id)
    assert (update.can_refund, offer) == (can_refund, "price_missing" if can_refund else OPEN)


@pytest.mark.parametrize(("refund", "lose", "offer"), [(0.2, 0.3, "209.00"), (None, 0.5, OPEN)])
def test_a_refund_is_priced_from_its_probability_even_after_a_failover(feed, refund, lose, offer):
    parts = {"win_probabilities": 0.5, "refund_probabilities": refund, "lose_probabilities": lose}
    feed(odds_change(market(11, outcome(4, **parts), outcome(5, probabilities=0.5))))
    feed.take_over()(odds_change(market(11, status=1)))
    assert (feed.single("11", "4"), feed.single("11", "5")) == (offer, "price_missing")


@pytest.mark.parametrize(
    ("kind", "winners"),
    [
        (("1x2", "", (1, 2, 3)), 1),
        (("Double chance", "", (9, 10, 11)), 2),
        (("Double chance & total", "total=2.5", range(6)), 2),
        (("Multigoals", "", range(9)), 0),
        (("Anytime goalscorer", "", SCORERS), 0),
        ((None, "", SCORERS), 0),
        (("Top {winners}", "winners=3", [f"sr:competitor:{n}" for n in range(6)]), 3),
        (("Winner", "", ["pre:outcometext:1", "pre:outcometext:2"]), None),
        ((None,), None),
    ],
)
def test_winners_is_sent_if_the_description_tells_it(feed, kind, winners):
    assert told(feed, *kind).winners == winners


def test_a_market_that_the_last_release_stored_is_told_that_it_can_refund(feed):
    feed(odds_change(likely(11, outcomes=(4, 5)), product=LIVE))
    feed.stored["sr:match:42/11"].can_refund = None
    assert feed.single("11", "4") == OPEN
    assert feed.take_over().single("11", "4") == "price_missing"


def test_a_flex_score_is_named_from_the_score_that_it_starts_at(feed):
    flex = element("attributes", element("attribute", name="is_flex_score"))
    scores = described(41, "Correct score", {1: "0:0", 2: "1:3", 3: "other"}, flex)
    feed.learn(element("market_descriptions", scores))
    feed(odds_change(likely(41, outcomes=(1, 2, 3), specifiers="score=2:1")))
    assert [each.name for each in feed["41/score=2:1"].selections] == ["2:1", "3:4", "other"]


def test_a_template_can_add_to_a_specifier(feed):
    name = "{!(inningnr+1)} inning, {(inningnr-1)} gone, {+(hcp-2)}"
    assert told(feed, name, "hcp=1.5|inningnr=2").name == "3rd inning, 1 gone, -0.5"


@pytest.mark.parametrize("tag", ["season", "tournament"])
def test_an_outright_is_named_from_its_tournament(feed, tag):
    ids = {"season": "sr:season:1", "tournament": "sr:tournament:1", tag: "sr:match:42"}
    tournament = element("tournament", id=ids["tournament"], name="The tournament")
    season = element("season", id=ids["season"], name="The season")
    feed(before_the_match()).learn(element("tournament_info", tournament, season), FIXTURE_PATH)
    assert feed["1"].event_name == f"The {tag}"
