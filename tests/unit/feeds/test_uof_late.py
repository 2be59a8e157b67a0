"""Sportradar's messages that come late, or around a failover or an upgrade."""

import pytest

from cashout_contracts.markets import MarketUpdated
from cashout_feed.common.changes import from_ms
from tests.support.providers.uof import (
    EVENT,
    PREMATCH,
    fixture,
    likely,
    market,
    message,
    odds_change,
    outcome,
    probabilities,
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

WITHDRAWN = market(1, status=0, cashout_status=1)


@pytest.fixture
def feed():
    return Feed()


def with_state(xml, status):
    return xml.replace('sport_event_status status="0"', f'sport_event_status status="{status}"')


@pytest.mark.parametrize("live", [odds_change(likely(18)), message("bet_stop"), LOST_1])
def test_a_live_message_does_not_wait_for_the_prematch_recovery(feed, live):
    feed(before_the_match()).sends_all = False
    feed(system("alive", PREMATCH, subscribed=0), live).wait(20 * SECOND).sends_all = True
    assert feed.take_over().single() in (SUSPENDED, "bet_lost")


@pytest.mark.parametrize("status", [1, 6, 8])
def test_the_start_suspends_prematch_prices_whatever_prematch_said_of_the_match(feed, status):
    prices = with_state(before_the_match(), status)
    assert feed(prices, odds_change(likely(18))).single() == SUSPENDED
    assert feed(prices).single() == SUSPENDED


def test_a_postponed_match_goes_back_to_prematch(feed):
    postponed = with_state(odds_change(market(status=0), started=False), 8)
    feed(odds_change(likely(), likely(166, status=-1)), postponed, before_the_match())
    assert (feed.single(), feed["1"].delay_seconds) == (OPEN, 0)
    assert feed.take_over()(before_the_match(likely(18))).single("18") == OPEN


def test_a_start_that_is_put_back_counts_although_the_fixture_is_cached(feed):
    cached = fixture(start_time=from_ms(START_MS + MINUTE).isoformat())
    feed(before_the_match()).learn(cached, FIXTURE_PATH)
    feed(message("fixture_change", product=PREMATCH, change_type=2, start_time=START_MS + HOUR))
    assert feed.learn(cached, FIXTURE_PATH).wait(2 * MINUTE).single() == OPEN


def test_a_seasons_outright_has_no_start(feed):
    season = {"product": PREMATCH, "event_id": "sr:season:1"}
    feed(message("fixture_change", start_time=5, **season), odds_change(started=False, **season))
    assert feed.updates["sr:season:1/1"].starts_at is None


def test_an_old_change_of_coverage_leaves_newer_prices(feed):
    old = message("fixture_change", change_type=5, timestamp=START_MS)
    assert feed(before_the_match(), old).single() == OPEN


def test_a_cancel_that_the_last_release_stored_as_results_can_be_rolled_back(feed):
    void = [{"selection_id": id_, "result": {"won": False, "void_factor": 1}} for id_ in "13"]
    stored = {"market_id": f"{EVENT}/1", "as_of": from_ms(feed.now_ms), "source": "uof:1"}
    feed.publish([MarketUpdated(**stored, sequence=0, status="closed", selections=void)])
    assert feed.take_over()(rollback_cancel(), odds_change(likely())).double() == OPEN


def test_a_window_that_comes_after_the_cancelled_status_explains_it_too(feed):
    assert feed(odds_change(market(status=-4)), cancel(end_time=5), LOST_1).double() == "bet_lost"
    assert Feed()(cancel(), odds_change(market(status=-4)), cancel(end_time=5)).double() == VOID


def test_a_cancel_that_a_recovery_repeats_voids_no_more_bets(feed):
    placed_ms = feed(cancel(), LOST_1).now_ms
    assert feed(cancel(request_id=1)).double(placed_ms=placed_ms) == "bet_lost"


@pytest.mark.parametrize("correction", [LOST_1, message("rollback_bet_settlement", market())])
def test_a_result_that_is_replayed_after_a_failover_does_not_undo_its_correction(feed, correction):
    scouted = settlement(certainty=1, timestamp=feed(odds_change(likely())).now_ms)
    assert feed(scouted).double() == WON
    assert feed.wait(MINUTE)(correction).take_over()(scouted).double() != WON


def test_a_scouts_result_is_withdrawn_if_an_earlier_confirmed_one_contradicts_it(feed):
    confirmed = settlement(outcome(1, result=0), product=PREMATCH, timestamp=START_MS)
    assert feed(settlement(certainty=1), confirmed).double() == "market_closed"


def test_a_paused_cashout_is_not_reopened_by_a_bare_status_after_a_failover(feed):
    feed(odds_change(likely(cashout_status=-1))).take_over()
    assert feed(odds_change(market(status=1))).single() == SUSPENDED


def test_the_next_days_cancel_or_correction_leaves_the_other_results(feed):
    feed(odds_change(likely(), likely(40, outcomes=SCORERS[:2])), cancel(), settlement())
    later = {"placed_ms": feed(scorer_is(ONE, 1), scorer_is(OTHER, 1)).now_ms}
    assert feed.wait(7 * HOUR).translator.state.events == {}
    feed(odds_change(market(status=-3)), cancel(start_time=1, end_time=2), scorer_is(ONE, 0))
    assert (feed.double(), feed.double(**later)) == (VOID, WON)
    assert (feed.double("40", ONE), feed.double("40", OTHER)) == ("bet_lost", WON)


def test_a_window_whose_note_was_lost_keeps_its_start(feed):
    window = {"start_time": START_MS + 1, "end_time": START_MS + 2}
    feed(odds_change(likely()), cancel(**window))
    del feed.notes[f"cancel:{EVENT}/1"]
    feed.take_over()(LOST_1)
    assert (feed.double(), feed.double(placed_ms=START_MS + 1)) == ("bet_lost", VOID)
    assert feed(rollback_cancel(**window)).double(placed_ms=START_MS + 1) == "bet_lost"


def test_a_withdrawn_market_is_still_priced_after_one_scorer_is_settled(feed):
    feed(odds_change(market(40, status=0, cashout_status=1)), scorer_is(ONE, 1))
    feed.answer(probabilities(likely(40, outcomes=SCORERS, status=0, cashout_status=1)))
    assert (feed.double("40", ONE), feed.double("40", OTHER)) == (WON, OPEN)


@pytest.mark.parametrize("halt", [None, odds_change(market(18, status=-1))])
def test_an_answer_from_before_a_line_was_suspended_does_not_reopen_it(feed, halt):
    feed(odds_change(WITHDRAWN, likely(18)))
    frozen = probabilities(likely(status=0, cashout_status=1), timestamp=feed.now_ms)
    feed.answer(frozen)
    if halt:
        feed(halt, odds_change(likely(18)))
    else:
        feed.wait(SECOND).answer(None)
    feed.answer(frozen)
    assert feed.single() == SUSPENDED
