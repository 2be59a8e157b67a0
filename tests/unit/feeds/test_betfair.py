import bz2
import gzip
import json
from decimal import Decimal

import pytest

from cashout_contracts.markets import Result
from cashout_feed.betfair.recordings import read_ticks
from cashout_feed.common.changes import FeedError
from tests.support.documented import ROOT

RACE = ROOT / "tests/support/providers/race.jsonl"
CLEAN = RACE.read_bytes()
WON, LOST, VOID = Result(won=True), Result(won=False), Result(won=False, void_factor=1)


@pytest.fixture
def read(tmp_path):
    def ticks_of(content, name="stream"):
        (tmp_path / name).write_bytes(content)
        return list(read_ticks(tmp_path / name, 5))

    return ticks_of


def after(message):
    return list(read_ticks(RACE, 5))[message - 1].markets[0]


def odds(market):
    return [selection.odds for selection in market.selections]


def one_market(runners, changes=(), **definition):
    runners = [{"id": n, "status": "ACTIVE"} | runner for n, runner in enumerate(runners)]
    definition = {"status": "OPEN", "betDelay": 0, "runners": runners, **definition}
    change = {"id": "1.1", "marketDefinition": definition, "rc": changes}
    return json.dumps({"op": "mcm", "pt": 1, "mc": [change]}).encode()


def test_every_message_is_a_tick_even_one_that_changes_nothing():
    assert [len(tick.markets) for tick in read_ticks(RACE, 5)] == [1, 1, 0, 1, 1, 1, 1]


def test_odds_are_exactly_the_best_lay_price_still_on_offer():
    assert odds(after(2)) == [Decimal("1.1"), Decimal(1000), Decimal("8.2")]
    assert odds(after(4))[0] == Decimal("2.3")


def test_an_emptied_book_gives_no_price_rather_than_the_last_trade():
    assert odds(after(6))[0] is None


def test_a_market_with_no_book_gives_the_last_trade(read):
    [tick] = read(one_market([{}, {}], [{"id": 0, "ltp": 4.15}]))
    assert odds(tick.markets[0]) == [Decimal("4.15"), None]


def test_a_line_is_not_taken_for_odds(read):
    [tick] = read(one_market([{}], [{"id": 0, "ltp": 150.5}], bettingType="LINE"))
    assert odds(tick.markets[0]) == [None]


def test_status_delay_and_groups_follow_the_definition():
    states = [(after(n).status, after(n).delay_seconds) for n in (1, 5, 6, 7)]
    assert states == [("open", 0), ("suspended", 0), ("open", 1), ("closed", 1)]
    assert after(1).groups == ("event:90", "sport:7")


@pytest.mark.parametrize(("bet_delay", "delay_seconds"), [(0, 5), (2, 2)])
def test_a_market_in_play_always_has_a_delay(read, bet_delay, delay_seconds):
    [tick] = read(one_market([{}], inPlay=True, betDelay=bet_delay))
    assert tick.markets[0].delay_seconds == delay_seconds


def test_names_are_taken_where_the_recording_has_them(read):
    [tick] = read(one_market([{"name": "Blue Heron"}, {}], name="Win", eventName="Kempton"))
    [market] = tick.markets
    assert (market.event_name, market.name) == ("Kempton", "Win")
    assert [selection.name for selection in market.selections] == ["Blue Heron", None]


def test_a_non_runner_is_void_from_its_removal():
    assert [s.result for s in after(5).selections] == [None, None, VOID]
    assert [s.result for s in after(7).selections] == [WON, LOST, VOID]
    assert odds(after(5))[2] is None


def test_a_non_runners_reduction_factor_is_a_deduction_from_its_removal(read):
    removed = {"status": "REMOVED", "adjustmentFactor": 7.14}
    dated = removed | {"adjustmentFactor": 45, "removalDate": "2017-06-14T07:00:50.000Z"}
    runners = [{"adjustmentFactor": 30}, dated, removed, {"status": "REMOVED"}]
    message = one_market(runners)
    first, later = read(message + b"\n" + message.replace(b'"pt": 1,', b'"pt": 5000,'))
    assert [(str(each.at), str(each.fraction)) for each in first.markets[0].deductions] == [
        ("2017-06-14 07:00:50+00:00", "0.450"),
        ("1970-01-01 00:00:00.001000+00:00", "0.0714"),
    ]
    assert later.markets[0].deductions == first.markets[0].deductions


@pytest.mark.parametrize(("sport", "event_id"), [("1", "90"), ("7", "90/14:10")])
def test_a_match_is_one_event_and_so_is_each_race_of_a_meeting(read, sport, event_id):
    [tick] = read(one_market([{}], eventId="90", eventTypeId=sport, marketTime="14:10"))
    assert tick.markets[0].event_id == event_id


@pytest.mark.parametrize(
    ("places", "winners", "result"),
    [(1, 2, Result(won=True, dead_heat_factor="0.5")), (2, 2, WON), (0, 2, WON), (2, 3, None)],
)
def test_a_dead_heat_is_shared_only_where_the_stream_says_who_tied(read, places, winners, result):
    [tick] = read(one_market([{"status": "WINNER"}] * winners, numberOfWinners=places))
    assert {selection.result for selection in tick.markets[0].selections} == {result}


def test_each_handicap_is_a_selection_and_a_quarter_line_is_left_undecided(read):
    [tick] = read(one_market([{"id": 5, "hc": hc, "status": "WINNER"} for hc in (-1.5, 0, 0.25)]))
    results = {s.selection_id: s.result for s in tick.markets[0].selections}
    assert results == {"5:-1.5": WON, "5": WON, "5:+0.25": None}


FORMS = {
    "windows": b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
    "blank-lines": b"\n" + CLEAN.replace(b"\n", b"\n \n"),
    "no-last-newline": CLEAN.rstrip(),
    "quoted-numbers": CLEAN.replace(b"[1.1,0]", b'["1.1","0"]'),
    "new-fields": CLEAN.replace(b'"ltp"', b'"added":1,"ltp"'),
    "race.bz2": bz2.compress(CLEAN),
    "race.gz": gzip.compress(CLEAN),
}


@pytest.mark.parametrize("name", FORMS)
def test_an_ordinary_form_of_a_file_reads_like_the_clean_one(read, name):
    assert read(FORMS[name], name) == read(CLEAN)


FAULTS = {
    "line 7: message: Invalid JSON: .* at column": CLEAN[:-20],
    "line 1: a market starts with no marketDefinition": CLEAN.split(b"\n", 1)[1],
    "line 2: mc.0.rc.1.atl.0.0": CLEAN.replace(b"[1000,2]", b'["1,000",2]'),
    "line 2: selections.2.odds": CLEAN.replace(b"8.2", b"0.2"),
    "line 4: message: changes a market but has no pt": CLEAN.replace(b'"pt":1700000000300,', b""),
    "line 1: op": b'{"type": "market.updated"}',
    "not UTF-8": CLEAN.decode().encode("utf-16"),
    "holds no market": b"",
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, cause):
    with pytest.raises(FeedError, match=cause):
        read(FAULTS[cause])


def test_a_cut_off_archive_is_refused(read):
    with pytest.raises(FeedError, match="cannot read"):
        read(FORMS["race.bz2"][:-9], "race.bz2")
