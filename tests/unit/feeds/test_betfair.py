import bz2
import gzip
import json
from decimal import Decimal

import pytest

from cashout_contracts.markets import Result
from cashout_feed.betfair import recordings
from cashout_feed.betfair.recordings import read_ticks
from cashout_feed.common.changes import FeedError
from tests.support.documented import ROOT

RACE = ROOT / "tests/support/providers/race.jsonl"
CLEAN = RACE.read_bytes()
DUE = "2026-12-25T14:10:00.000Z"
ANY_SIZE = Decimal(0)
WON, LOST, VOID = Result(won=True), Result(won=False), Result(won=False, void_factor=1)


@pytest.fixture
def read(tmp_path):
    def ticks_of(content, name="stream"):
        (tmp_path / name).write_bytes(content)
        return list(read_ticks(tmp_path / name, 5, ANY_SIZE))

    return ticks_of


def after(message):
    return list(read_ticks(RACE, 5, ANY_SIZE))[message - 1].markets[0]


def odds(market):
    return [selection.odds for selection in market.selections]


def one_market(runners, changes=(), **definition):
    runners = [{"id": n, "status": "ACTIVE"} | runner for n, runner in enumerate(runners)]
    definition = {"status": "OPEN", "betDelay": 0, "runners": runners, **definition}
    change = {"id": "1.1", "marketDefinition": definition, "rc": changes}
    return json.dumps({"op": "mcm", "pt": 1, "mc": [change]}).encode()


def test_every_message_is_a_tick_even_one_that_changes_nothing():
    assert [len(tick.markets) for tick in read_ticks(RACE, 5, ANY_SIZE)] == [1, 1, 0, 1, 1, 1, 1]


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


@pytest.mark.parametrize(("sport", "event_id"), [("1", "90"), ("7", f"90/{DUE}")])
def test_a_match_is_one_event_and_so_is_each_race_of_a_meeting(read, sport, event_id):
    [tick] = read(one_market([{}], eventId="90", eventTypeId=sport, marketTime=DUE))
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


def with_line(number, line):
    lines = CLEAN.splitlines()
    lines[number - 1] = line
    return b"\n".join(lines)


def faults(ticks):
    return [f"{fault.where}: {fault.error}" for tick in ticks for fault in tick.faults]


BAD_LINES = {
    "is not JSON, from column 18": b'{"op":"mcm","pt":',
    "is not a JSON object": b"[]",
    "is not UTF-8 text": '{"op":"mcm","x":"é"}'.encode("cp1252"),
    "has a number or a nesting that is too large": b"[" * 100_000,
    "changes a market, so it needs a pt and the op mcm": b'{"op":"mcm","mc":[{"id":"1.500"}]}',
    "op: Field required": b'{"type": "market.updated"}',
    "is over 200000 characters": b"x" * 500_000,
}


@pytest.mark.parametrize("cause", BAD_LINES)
def test_a_bad_line_costs_only_that_line(read, monkeypatch, cause):
    monkeypatch.setattr(recordings, "MAX_LINE_CHARACTERS", 200_000)
    ticks = read(with_line(4, BAD_LINES[cause]))
    assert faults(ticks) == [f"line 4: {cause}"]
    assert ticks[:3] + ticks[4:] == read(with_line(4, b""))


def test_after_a_definition_that_is_cut_off_a_market_waits_for_the_next_one(read):
    ticks = read(with_line(4, CLEAN.splitlines()[0][:-20]))
    markets = [tick.markets[0] for tick in ticks[3:]]
    assert [each.status for each in markets] == ["suspended", "suspended", "open", "closed"]
    assert not any(price for market in markets for price in odds(market))
    assert markets[-1] == after(7)


def test_a_price_returns_once_the_levels_up_to_it_have_been_sent_again(read):
    def levels(*sent):
        return one_market([{}], [{"id": 0, "atl": sent}])

    lines = [levels([2, 5], [3, 5], [9, 5]), levels(["lost", 1]), levels([3, 6]), levels([2, 0])]
    assert [odds(tick.markets[0]) for tick in read(b"\n".join(lines))] == [[2], [None], [None], [3]]


def test_a_bad_price_costs_only_its_runner(read):
    ticks = read(CLEAN.replace(b"[1000,2]", b'["1,000",2]'))
    assert faults(ticks) == [
        "line 2, market 1.500, runner 2: atl.0.0: Input should be a valid decimal"
    ]
    assert odds(ticks[1].markets[0]) == [Decimal("1.1"), None, Decimal("8.2")]


def test_a_market_with_no_definition_waits_for_one(read):
    ticks = read(CLEAN.split(b"\n", 1)[1])
    assert faults(ticks) == ["line 1, market 1.500: has no marketDefinition"]
    assert (ticks[0].markets[0].status, ticks[4].markets[0]) == ("suspended", after(6))


def test_a_title_above_the_messages_costs_nothing(read):
    title, *ticks = read(b"Kempton\n" + CLEAN)
    assert (len(title.faults), ticks) == (1, read(CLEAN))


NOTHING_READABLE = {
    r"read \(line 1: op: Field required\). Expected": b'{"type": "market.updated"}\n' * 2000,
    "line 1: is not UTF-8": CLEAN.decode().encode("utf-16"),
    "has no marketDefinition": CLEAN.splitlines()[1],
    "holds no market that can be read. Expected": b"",
}


@pytest.mark.parametrize("cause", NOTHING_READABLE)
def test_a_file_with_nothing_readable_is_refused_with_its_first_fault(read, cause):
    with pytest.raises(FeedError, match=cause):
        read(NOTHING_READABLE[cause])


def test_a_cut_off_archive_is_refused(read):
    with pytest.raises(FeedError, match="cannot read"):
        read(FORMS["race.bz2"][:-9], "race.bz2")
