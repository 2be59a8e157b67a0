"""What each Sportradar message does to the markets."""

from decimal import Decimal

import pytest

from cashout_contracts.markets import MarketUpdated, Result
from cashout_feed.common.changes import from_ms
from cashout_feed.uof.documents import MAX_DOCUMENT_BYTES
from cashout_feed.uof.recordings import read_changes
from tests.support.documented import ROOT
from tests.support.providers.uof import (
    EVENT,
    PREMATCH,
    described,
    element,
    fixture,
    market,
    message,
    odds_change,
    outcome,
    priced,
    settlement,
)
from tests.support.providers.uof_offers import START_MS, Feed

SAMPLES = ROOT.parent / "shared/data/uof"


@pytest.fixture
def feed():
    return Feed()


def odds(update):
    return {s.selection_id: str(s.odds) for s in update.selections if s.odds}


def results(update):
    return {s.selection_id: s.result for s in update.selections if s.result}


def test_a_market_is_its_event_type_and_sorted_specifiers(feed):
    feed(odds_change(priced(204, specifiers="total=9.5|setnr=1", extended_specifiers="a=1")))
    update = feed["204/setnr=1|total=9.5"]
    assert (update.source, update.event_id, update.delay_seconds) == ("uof:1", EVENT, 5)
    assert update.groups == (f"event:{EVENT}", "sport:sr:sport:1")


def test_an_omitted_market_is_unchanged_and_a_status_change_keeps_the_prices(feed):
    before = feed(odds_change(priced(1), priced(18)))["18"]
    feed(odds_change(priced(1, "3.00", status=-1)), odds_change(market(1, status=1)))
    assert feed["18"] is before
    assert (feed["1"].status, odds(feed["1"])["1"]) == ("open", "3.00")


@pytest.mark.parametrize(
    ("attributes", "status"),
    [
        ({"status": 1, "cashout_status": 1}, "open"),
        *(({"status": n, "cashout_status": 1}, "suspended") for n in (0, -1, -2, 99)),
        *(({"status": n}, "closed") for n in (-3, -4)),
        ({"cashout_status": -1}, "suspended"),
        ({"cashout_status": -2}, "closed"),
    ],
)
def test_only_an_active_market_with_cashout_available_is_open(feed, attributes, status):
    assert feed(odds_change(), odds_change(priced(**attributes)))["1"].status == status


def test_a_probability_that_is_left_out_is_next_to_nothing(feed):
    outcomes = outcome(1, odds=200, probabilities="7.2E-9"), outcome(2, odds=200, active=0)
    first, second = feed(odds_change(market(1, *outcomes)))["1"].selections
    assert (first.probability, second.probability, second.active) == (Decimal("7.2E-9"), 0, False)


def test_refund_probabilities_give_a_price_only_if_they_add_up(feed):
    parts = {"odds": 2, "probabilities": 0.5, "win_probabilities": 0.3, "refund_probabilities": 0.4}
    outcomes = outcome(1, **parts, lose_probabilities=0.3), outcome(2, **parts)
    whole, partial = feed(odds_change(market(1, *outcomes)))["1"].selections
    assert (whole.probabilities.win, whole.probabilities.refund) == (Decimal("0.3"), Decimal("0.4"))
    assert (partial.odds, partial.probability, partial.probabilities) == (None, None, None)


def test_the_start_gives_a_delay_to_the_markets_that_it_does_not_mention(feed):
    feed(odds_change(priced(1), priced(18), product=PREMATCH, started=False))
    assert feed["18"].delay_seconds == 0
    feed(odds_change(priced(1)), odds_change(priced(166), product=PREMATCH, started=False))
    assert [update.delay_seconds for update in feed.updates.values()] == [5, 5, 5]


@pytest.mark.parametrize("status", [0, -2, 1])
def test_the_live_price_stands_whichever_side_of_a_handover_comes_first(status):
    before = odds_change(product=PREMATCH, started=False)
    handover = odds_change(priced(status=status), product=PREMATCH, started=False)
    live = odds_change(priced(odds="3.00"))
    for order in ([handover, live], [live, handover]):
        update = Feed()(before, *order)["1"]
        assert (update.status, update.source, odds(update)["1"]) == ("open", "uof:1", "3.00")


def test_the_live_producer_does_not_inherit_prices_from_before_the_match(feed):
    feed(odds_change(product=PREMATCH, started=False), odds_change(market(status=1)))
    assert odds(feed["1"]) == {}


def test_an_update_is_never_earlier_than_the_halt_that_it_lifts(feed):
    halt = feed(odds_change(priced(status=-2), product=PREMATCH))["1"]
    update = feed(odds_change(timestamp=START_MS - 5000))["1"]
    assert (update.status, update.as_of) == ("open", halt.as_of)


@pytest.mark.parametrize("newer", [message("bet_stop"), odds_change(priced(odds="3.00"))])
def test_an_older_price_from_the_same_producer_is_ignored(feed, newer):
    last = feed(odds_change(), newer)["1"]
    assert feed(odds_change(timestamp=START_MS + 1))["1"] is last


@pytest.mark.parametrize(
    "withdrawal",
    [
        [odds_change(market(status=0))],
        [message("bet_stop", market_status=0)],
        [message("bet_stop"), message("fixture_change", change_type=3)],
    ],
)
def test_a_change_of_status_does_not_bring_back_prices_that_were_withdrawn(feed, withdrawal):
    assert odds(feed(odds_change(), *withdrawal, odds_change(market(status=1)))["1"]) == {}


def test_a_bet_stop_halts_its_groups_and_any_market_that_is_not_described(feed):
    feed(odds_change(priced(1), priced(18), priced(166), priced(999)), settlement())
    feed(message("bet_stop", groups="score|cards"))
    assert feed.statuses() == {"1": "closed", "18": "suspended", "166": "open", "999": "suspended"}
    feed(message("bet_stop", groups="all", market_status=0), odds_change(priced(18)))
    assert (feed["166"].status, feed["18"].status) == ("suspended", "open")


def test_a_settlement_gives_dead_heats_and_half_voids(feed):
    shared, half = outcome(1, result=1, dead_heat_factor=0.5), outcome(2, result=0, void_factor=0.5)
    feed(settlement(shared, half, outcome(3, result=-1)))
    assert results(feed["1"]) == {
        "1": Result(won=True, dead_heat_factor="0.5"),
        "2": Result(won=False, void_factor="0.5"),
    }


def test_neither_a_scouts_result_nor_a_price_replaces_a_confirmed_one(feed):
    scouted = settlement(outcome(1, result=0), outcome(3, result=1), certainty=1)
    feed(scouted, settlement(), scouted, odds_change(), odds_change(market(status=-3)))
    assert (feed["1"].status, results(feed["1"])["1"]) == ("closed", Result(won=True))


def test_an_outright_goes_on_after_one_outcome_is_settled(feed):
    feed(odds_change(), settlement(outcome(3, result=0)), odds_change())
    assert (feed["1"].status, list(odds(feed["1"])), list(results(feed["1"]))) == (
        "open",
        ["1"],
        ["3"],
    )


@pytest.mark.parametrize(
    "ending",
    [
        [settlement(), message("rollback_bet_settlement", market())],
        [message("bet_cancel", market()), message("rollback_bet_cancel", market(), product=None)],
        [message("fixture_change", change_type=3)],
    ],
)
def test_a_rollback_or_a_cancelled_fixture_gives_no_offer_until_it_is_repriced(feed, ending):
    feed(odds_change(), *ending)
    assert (feed["1"].status, feed["1"].selections) == ("suspended", ())
    assert feed(odds_change())["1"].status == "open"


UNREADABLE = {
    "not one XML document": "<odds_change",
    "DOCTYPE": '<!DOCTYPE a [<!ENTITY e "1">]>' + odds_change(priced(odds="&e;")),
    "is over": odds_change() + " " * MAX_DOCUMENT_BYTES,
    "no whole number": odds_change(timestamp="noon"),
    "has no id in <market>": odds_change(market(None)),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_prices_that_cannot_be_read_withdraw_their_events_prices_and_not_its_results(feed, cause):
    feed(odds_change(priced(18)), settlement(), UNREADABLE[cause])
    assert (feed["18"].status, feed["18"].selections, len(results(feed["1"]))) == (
        "suspended",
        (),
        2,
    )
    assert cause in feed.unreadable[0].error


def test_a_rollback_that_cannot_be_read_withdraws_its_events_results_too(feed):
    feed(odds_change(priced(18)), settlement(), "<rollback_bet_settlement <")
    assert {(each.status, each.selections) for each in feed.updates.values()} == {("suspended", ())}


def test_a_producer_that_is_not_followed_changes_nothing(feed):
    assert feed(odds_change(product=6)).updates == {}


@pytest.mark.parametrize(
    ("template", "specifiers", "name"),
    [
        ("{$competitor1} ({+hcp})", "hcp=1.5", "North End (+1.5)"),
        ("{$competitor2} ({-hcp})", "hcp=-1.5", "South & West (+1.5)"),
        ("{+hcp} {-hcp}", "hcp=0", "0 0"),
        ("{!a} {!b} {!c} {!d}", "a=1|b=12|c=23|d=4", "1st 12th 23rd 4th"),
        ("{$event}: {total}", "total={a}", "North End vs South & West: {a}"),
        ("{%team} to win", "team=sr:competitor:1", "North End to win"),
        ("{%player} to score", "player=sr:player:9", None),
        ("{(inningnr+1)} inning", "inningnr=first", None),
    ],
)
def test_a_name_is_filled_in_whole_or_not_at_all(feed, template, specifiers, name):
    feed.learn(element("market_descriptions", described(5, template, {})))
    feed.learn(fixture())
    [update] = feed(odds_change(priced(5, specifiers=specifiers))).updates.values()
    assert update.name == name


def test_a_price_does_not_wait_for_its_names(feed):
    scorers = market(5, outcome("sr:player:9"), outcome("v:1"), specifiers="variant=v/x")
    feed(odds_change(scorers))
    answers = {
        f"sports/en/sport_events/{EVENT}/fixture.xml": fixture(),
        "descriptions/en/markets/5/variants/v%2Fx": element(
            "market_descriptions", described(5, "Scorer", {"v:1": "no goal"}, variant="v/x")
        ),
        "sports/en/players/sr:player:9/profile.xml": element(
            "player_profile", element("player", id="sr:player:9", name="Number Nine")
        ),
    }
    assert feed.translator.state.names.to_fetch.keys() == answers.keys()
    for path, xml in answers.items():
        feed.learn(xml, path)
    [update] = feed.updates.values()
    names = [update.event_name, update.name, *(s.name for s in update.selections)]
    assert names == ["North End vs South & West", "Scorer", "Number Nine", "no goal"]


def test_a_halted_market_is_forgotten_in_time_and_an_open_one_never(feed):
    feed(odds_change(priced(1), priced(18, status=0)))
    feed.translator.state.forget_halted(START_MS + 7 * 3600_000)
    assert list(feed.translator.state.events[EVENT].markets) == ["1"]


RECORDED = "<?xml version='1.0' encoding='UTF-8'?>\n" + odds_change(timestamp=1)
FORMS = {
    "windows": b"\xef\xbb\xbf" + RECORDED.replace("\n", "\r\n").encode(),
    "utf-16": RECORDED.replace("UTF-8", "UTF-16").encode("utf-16"),
    "blank lines": f"\n {RECORDED}\n\n".encode(),
    "a namespace": RECORDED.replace("<odds_change", "<odds_change xmlns='urn:x'").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_of_a_recording_reads_like_the_clean_one(tmp_path, form):
    def read(content):
        (tmp_path / "1.xml").write_bytes(content)
        return read_changes([tmp_path / "1.xml"], START_MS, 5)

    update, heartbeat = read(FORMS[form])
    assert [update, heartbeat] == read(RECORDED.encode())
    assert update.as_of.timestamp() == heartbeat.as_of.timestamp() == START_MS / 1000


@pytest.mark.parametrize(("ahead_ms", "status"), [(60_000, "open"), (-60_000, "suspended")])
def test_a_recordings_start_and_betstop_move_with_it(tmp_path, ahead_ms, status):
    recorded_ms = START_MS - 10**10
    stop = element("market_metadata", next_betstop=recorded_ms + ahead_ms)
    prices = odds_change(market(1, stop, outcome(1, odds=2)), timestamp=recorded_ms, started=False)
    (tmp_path / "1.xml").write_text(fixture(start_time=from_ms(recorded_ms + 90_000).isoformat()))
    (tmp_path / "2.xml").write_text(prices)
    update, _ = read_changes(sorted(tmp_path.iterdir()), START_MS, 5)
    assert (update.status, update.starts_at) == (status, from_ms(START_MS + 90_000))


def test_a_recorded_message_that_cannot_be_applied_costs_only_its_event(tmp_path):
    other = odds_change(event_id="sr:match:43")
    for number, xml in enumerate((odds_change(), odds_change(market(None)), other)):
        (tmp_path / f"{number}.xml").write_text(xml.replace("{now}", "1"))
    changes = read_changes(sorted(tmp_path.iterdir()), START_MS, 5)
    statuses = [each.status for each in changes if isinstance(each, MarketUpdated)]
    assert statuses == ["open", "suspended", "open"]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"the samples are not ours: {SAMPLES} is absent")
def test_every_sample_file_is_read():
    paths = sorted(SAMPLES.glob("*/*.xml"))
    by_file = {path: read_changes([path], START_MS, 5) for path in paths}
    assert len(by_file) == 20
    assert len(read_changes(paths, START_MS, 5)) > 20

    def updates(name):
        changes = by_file[SAMPLES / name]
        return {c.market_id.split("/", 1)[1]: c for c in changes if isinstance(c, MarketUpdated)}

    prices = updates("minus5/odds_change-0.xml")
    statuses = [prices[key].status for key in ("48/score=42.5", "49", "123/game=3|point=1|set=2")]
    assert statuses == ["open", "suspended", "suspended"]
    assert Decimal("7.2E-9") in {s.probability for s in prices["899"].selections}
    settled = updates("minus5/bet_settlement.xml")
    assert results(settled["201"])["861"] == Result(won=True, void_factor="0.5")
    assert updates("minus5/bet_cancel.xml")["62/goalnr=1"].voids[0].to.timestamp() == 1564598513
    assert odds(updates("efcasado/odds_change.xml")["1/goalnr=1"])["1"] == "2.25"
    assert updates("efcasado/cashout.xml")["1/goalnr=1"].status == "open"
