"""Reading bets from CSV and xlsx."""

import csv
import io
import json
import re
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from cashout_contracts.errors import CashoutError
from cashout_operator.files.columns import FIELDS, MODELS
from cashout_operator.files.model import DateOrder, DecimalMark
from tests.support.bet_files import HEADER, entries, read, table, workbook

COLUMNS = HEADER.split(",")
SINGLE = ["b1", "a1", "EUR", 10, "m1", "home", 2.5]
CLEAN = table("007,0042,EUR,1250.50,m1,home,2.375", "b2,a2,GBP,5,m1,é,5/2", "b2,a2,GBP,5,m2,3,1.5")
CLEAN_JSON = """
{"bet_id": "007", "account_id": "0042", "currency": "EUR", "stake": "1250.50", "legs": [
    {"market_id": "m1", "selection_id": "home", "odds": "2.375"}]}
{"bet_id": "b2", "account_id": "a2", "currency": "GBP", "stake": "5", "legs": [
    {"market_id": "m1", "selection_id": "é", "odds": "3.5"},
    {"market_id": "m2", "selection_id": "3", "odds": "1.5"}]}
""".replace("\n    ", "")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines(keepends=True)


def only(content, **options):
    [command], bad = read(content, **options)
    assert bad == []
    return command


def refusal(content, **options):
    good, [bad] = read(content, **options)
    assert good == []
    return bad


def legs_by_bet(commands):
    return {each.bet_id: [leg.market_id for leg in each.legs] for each in commands}


def with_sheet_changed(content, old, new):
    changed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, re.sub(old, new, part) if "sheet1" in name else part)
    return changed.getvalue()


FORMS = {
    "commas": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1250", "1.250"),
    "thousands spaces": GERMAN.replace("1250", "1\u00a0250"),
    "thousands commas": CLEAN.replace("1250.50", '"1,250.50"'),
    "exponent": CLEAN.replace("1250.50", "1.2505E+03").replace("GBP,5,", "GBP,5.000e+00,"),
    "sep line": "\ufeffsep=;\r\n" + GERMAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": '[Export] "Open bets\nFilter,bet_id\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n  \n"),
    "header in words": CLEAN.replace(HEADER, HEADER.replace("_", " ").title()),
    "spaces": CLEAN.replace(",", " , "),
    "guarded id": CLEAN.replace("007", '"=""007"""'),
    "totals": CLEAN + "Total,,,1260.50,,3,7\n",
    "two exports joined": "".join([*LINES[:2], LINES[0], *LINES[2:]]),
    "rows apart": "".join([LINES[0], LINES[1], LINES[2], "\n", LINES[3]]),
    "fields on the first row": CLEAN.replace("b2,a2,GBP,5,m2", "b2,,,,m2"),
    "id on the first row": CLEAN.replace("b2,a2,GBP,5,m2", ",,,,m2"),
    "one stake in two forms": CLEAN.replace("5,m2", "5.00,m2"),
    "xlsx of text": workbook(["Open bets"], [], *csv.reader(LINES)),
    "xlsx of numbers": workbook(
        [None, *COLUMNS],
        [None, 7, 42, "EUR", 1250.5, "m1", "home", 2.375],
        [None, "b2", "a2", "GBP", 5, "m1", "é", 3.5],
        [None, None, None, "GBP", 5, "m2", 3, 1.5],
        formats={"B2": "000", "C2": "0000"},
        change=lambda sheet: (sheet.merge_cells("B3:B4"), sheet.merge_cells("C3:C4")),
    ),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_ordinary_table_gives_the_same_commands_as_json(form):
    expected, _ = read(CLEAN_JSON)
    assert len(expected) == 2
    assert read(form) == (expected, [])


def test_every_field_of_a_bet_has_a_column():
    place = {"market_id": "p1", "selection_id": "s", "odds": "SP"}
    place["result"] = {"won": True, "void_factor": "0.5", "dead_heat_factor": "0.25"}
    first = {"market_id": "m1", "selection_id": "s", "odds": "+150", "banker": True, "place": place}
    second = {"market_id": "m2", "selection_id": "s", "odds": "2"}
    second["result"] = {"won": False, "void_factor": "1"}
    bet = {"bet_id": "b1", "account_id": "a1", "currency": "EUR", "stake": "10", "system": [1]}
    bet |= {"max_payout": "99", "cashed_stake": "4", "eligible": False, "each_way": True}
    bet |= {"free_bet": True, "placed_at": "2026-01-02T03:04:05Z", "groups": ["vip", "shop 7"]}
    bet |= {"metadata": {"tax": 0.1}, "legs": [first, second]}
    extra = (
        "banker,result,legs.result.void_factor,place_market_id,place_selection_id,place_odds,"
        "place_result,place_void_factor,place_dead_heat_factor,system,max_payout,cashed_stake,"
        "eligible,each_way,free_bet,placed_at,groups,metadata,leg_count"
    )
    rows = [
        "b1,a1,EUR,10,m1,s,+150,yes,,,p1,s,SP,won,0.5,0.25,1,99,4,FALSE,1,WAHR,"
        '2026-01-02T03:04:05Z,vip; shop 7,"{""tax"": 0.1}",2',
        "b1,,,,m2,s,2,,lost,1" + "," * 16,
    ]
    assert only(table(*rows, extra=extra)) == only(json.dumps(bet))
    for type_, model in MODELS.items():
        covered = {field.path[0] for field in FIELDS[type_].values()}
        assert covered == model.model_fields.keys() - {"correlation_id"}


@pytest.mark.parametrize("cell", ["2,3", "2;3", "2 3", "[2, 3]", "{2,3}"])
def test_a_list_may_be_written_in_several_ways(cell):
    rows = [f'b1,a1,EUR,10,m{n},s,2,"{cell}"' for n in range(3)]
    assert only(table(*rows, extra="system")).system == (2, 3)


def test_rows_with_a_type_settle_and_amend():
    content = table(
        "b1,a1,EUR,10,m1,s,2,,,,,",
        "b1,,,,m1,s,3,bet.amend,1,,,",
        ",,,,m2,s,4,,,,,",
        "b1,,,,,,,bet.amend,2,,,no",
        "b1,,EUR,,,,,Bet.Settle,1,Won,120.00,",
        extra="type,revision,outcome,full_return,eligible",
    )
    bet, legs, eligibility, settlement = entries(content)
    assert legs_by_bet([bet.command]) == {"b1": ["m1"]}
    assert [leg.odds for leg in legs.command.legs] == [3, 4]
    assert (eligibility.command.legs, eligibility.command.eligible) == (None, False)
    assert (settlement.command.full_return, settlement.ignored) == (120, ("currency",))


@pytest.mark.parametrize(
    "rows",
    [
        ["b1,,,,m1,s,3,bet.amend,1,", "b1,a1,EUR,10,m2,s,2,,,"],
        ["b1,a1,EUR,10,m1,s,2,,,", "b1,,,,,,,bet.settle,1,lost", "b1,,,,m2,s,2,,,"],
    ],
)
def test_a_row_with_no_type_is_not_guessed_to_belong_to_the_command_above(rows):
    assert "type: is empty" in refusal(table(*rows, extra="type,revision,outcome"))


def test_rows_that_are_far_apart_make_one_bet():
    rows = [f"b{n},a1,EUR,10,m{leg},s,2" for leg in (1, 2) for n in range(3000)]
    good, bad = read(table(*rows))
    assert list(legs_by_bet(good).items()) == [(f"b{n}", ["m1", "m2"]) for n in range(3000)]
    assert bad == []


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("b1,a1,EUR,10,m2,s,x", "odds: 'x' must be decimal odds"),
        ("b1,a1,EUR,10,m2,s,", "odds: is required"),
        ("b1,a1,EUR,10,,,", "market_id: is required"),
        ("b1,a1,EUR,20,m2,s,2", "stake: '20' differs from '10' in row 2"),
        ("b1,a9,EUR,10,m2,s,2", "account_id: 'a9' differs from 'a1' in row 2"),
        ("b1,a1,EUR,10,m2,s,2,5", "has 8 cells, but the header has 7"),
        ("b1,a1,EUR,10,m2", "has 5 cells, but the header has 7"),
        (",a1,EUR,10,m2,s,2", "bet_id: is empty"),
        ("1.23E+15,a1,EUR,10,m2,s,2", "bet_id: '1.23E+15' has been rounded"),
        ("#N/A,a1,EUR,10,m2,s,2", "bet_id: '#N/A' stands for a missing value"),
        ("b1\u200b,a1,EUR,10,m2,s,2", "bet_id: 'b1\\u200b' has an invisible character"),
        ("b1,a1,EUR,10,m2,s,05-Feb", "odds: '05-Feb' is a date"),
        ("b1,a1,EUR,10,m2,s,05/02/2026", "odds: '05/02/2026' is a date"),
    ],
)
def test_one_bad_row_leaves_out_its_whole_bet_and_no_other(row, said):
    good, bad = read(table("b1,a1,EUR,10,m1,s,2", "b2,a2,EUR,10,m1,s,2", row))
    assert legs_by_bet(good) == {"b2": ["m1"]}
    assert bad[-1].startswith(f"row 4: {said}")


@pytest.mark.parametrize("cut", ["b1", "b12,a1,EU", ",,,,m2"])
def test_a_file_that_is_cut_short_does_not_give_its_last_bet(cut):
    assert read(table("b12,a1,EUR,10,m1,s,2") + cut)[0] == []


def test_a_table_that_a_spreadsheet_has_cut_off_is_refused():
    with pytest.raises(CashoutError, match="ends at row 1,048,576"):
        entries(table("\n" * (2**20 - 2) + "b1,a1,EUR,10,m1,s,2"))


@pytest.mark.parametrize("row", [",,,,Total goals,,2", ",,,,,Total over,2"])
def test_a_broken_leg_is_not_taken_for_a_row_of_totals(row):
    assert "is required" in refusal(table("b1,a1,EUR,10,m1,s,2", row))


def test_a_missing_row_is_noticed_by_the_leg_count():
    said = refusal(table("b1,a1,EUR,10,m1,s,2,2", extra="leg_count"))
    assert said == "row 2: leg_count: '2' does not match the bet's 1 row"


def test_a_row_that_is_there_twice_is_refused():
    assert "two legs on one market" in refusal(table(*["b1,a1,EUR,10,m1,s,2"] * 2))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (table("b1,a1,EUR,10,m1,s,2", ",,EUR,,m2,s,2"), "row 3: bet_id: is empty.*leg of any bet"),
        (table("b1,a1,EUR,10,m1,s,2", 'b1,a1,EUR,10,"m2,s,2'), "row 3 is not CSV"),
        (table('b1,a1,EUR,10,m1,s,2,"x', 'b1,a1,EUR,10,m2,s,2,y"', extra="note"), "rows inside"),
        (table("b1,a1,EUR,10,m1,s," + "9" * 200_000), "row 2 is not CSV"),
        (table("," * 2_000_000), "far too long"),
        (table("bet_id,account_id,currency,odds,market_id,selection_id,stake"), "another header"),
        (table(extra="Stake"), "'stake' and 'Stake' both give stake"),
        (table(extra="market_id_2"), "'market_id_2' is of another leg"),
        (HEADER.replace("stake", "stak"), "no column for stake"),
        ("id,punter,amount\n1,2,3", "none of the first 100 rows is a header"),
        (b"\xd0\xcf\x11\xe0", "the file is xls"),
        (workbook(COLUMNS, SINGLE)[:-50], "not a readable xlsx workbook"),
        (with_sheet_changed(workbook(COLUMNS), b"<sheetData>", b" " * 10**7), "unpacks to"),
        (with_sheet_changed(workbook(COLUMNS, SINGLE), b"home", b"x" * 40_000), "cell F2 is long"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_table_that_cannot_be_trusted_gives_no_bet_at_all(content, said):
    with pytest.raises(CashoutError, match=said):
        entries(content)


@pytest.mark.parametrize(
    ("title", "meant"),
    [
        ("Max payuot", "max_payout"),
        ("is_free_bet", "free_bet"),
        ("Cashed stake (EUR)", "cashed_stake"),
        ("void_facter", "void_factor"),
        ("bankers", "banker"),
    ],
)
def test_a_value_in_a_misspelled_column_that_changes_an_amount_is_refused(title, meant):
    good, bad = read(table("b1,a1,EUR,10,m1,s,2,1", "b2,a1,EUR,10,m1,s,2,", extra=title))
    assert [each.bet_id for each in good] == ["b2"]
    assert bad == [f"row 2: {title}: '1' is in an unknown column. Did you mean {meant}?"]


def test_a_similar_column_beside_the_real_one_is_ignored():
    [entry] = entries(table("b1,a1,EUR,10,m1,s,2,50,43", extra="max_payout,max_payout_gbp"))
    assert (entry.command.max_payout, entry.ignored) == (50, ("max_payout_gbp",))


@pytest.mark.parametrize(
    ("stakes", "decimal", "expected"),
    [
        (["1,234", "2.50"], None, "1234"),
        (["1,234", "2,50"], None, "1.234"),
        (["1.234", "2,50"], None, "1234"),
        (["1.234", "0.125"], None, "1.234"),
        (["1.234"], DecimalMark.COMMA, "1234"),
        (["1.234"], DecimalMark.POINT, "1.234"),
    ],
)
def test_the_other_amounts_or_an_option_say_what_a_mark_means(stakes, decimal, expected):
    rows = [f'b{n},a1,KWD,"{stake}",m1,s,2' for n, stake in enumerate(stakes)]
    assert read(table(*rows), decimal=decimal)[0][0].stake == Decimal(expected)


@pytest.mark.parametrize("others", [[], ["10"], ["2.50", "2,50"]])
def test_an_amount_with_two_readings_is_refused_even_if_the_odds_have_a_point(others):
    rows = [f'b{n},a1,EUR,"{stake}",m1,s,2.50' for n, stake in enumerate(["1.000", *others])]
    assert read(table(*rows))[1] == [
        "row 2: stake: '1.000' may be 1.000 or 1000. "
        "Name the decimal mark with --decimal . or --decimal ,"
    ]


def test_odds_are_never_read_as_thousands_because_of_the_amounts():
    content = table('b1,a1,EUR,"10,50",m1,s,2.375')
    assert "odds: '2.375' may have a thousands separator" in refusal(content)
    bet = only(content, decimal=DecimalMark.POINT)
    assert (bet.stake, bet.legs[0].odds) == (Decimal("10.5"), Decimal("2.375"))


def test_american_odds_that_lost_their_plus_are_refused():
    good, [bad] = read(table("b1,a1,USD,10,m1,s,150", "b2,a1,USD,10,m1,s,-200"))
    assert [bet.legs[0].odds for bet in good] == [Decimal("1.5")]
    assert bad.startswith("row 2: odds: '150' may be American odds")
    assert only(table("b1,a1,USD,10,m1,s,150")).legs[0].odds == 150


def timed(cell):
    return table(f'b1,a1,EUR,10,m1,s,2,"{cell}"', extra="placed_at")


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("2026-07-01T14:30:00+01:00", {"tz": "Asia/Tokyo"}),
        ("1782912600", {}),
        ("2026-07-01 14:30", {"tz": "Europe/London"}),
        ("01.07.2026 15:30:00", {"tz": "Europe/Berlin"}),
        ("1 Jul 2026 13:30 UTC", {}),
        ("01/07/2026 13:30", {"tz": "UTC", "dates": DateOrder.DAY_FIRST}),
        ("7/1/26 1:30 PM", {"tz": "UTC", "dates": DateOrder.MONTH_FIRST}),
    ],
)
def test_a_time_is_read_when_it_names_one_instant(cell, options):
    assert only(timed(cell), **options).placed_at == datetime(2026, 7, 1, 13, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cell", "options", "said"),
    [
        ("2026-07-01 14:30", {}, "--tz"),
        ("01/02/2026 10:00", {"tz": "UTC"}, "--dates day-first"),
        ("26/01/13 10:00", {"tz": "UTC"}, "--dates day-first"),
        ("13/02/2026 10:00", {"tz": "UTC", "dates": DateOrder.MONTH_FIRST}, "cannot be read"),
        ("2026-10-25 01:30", {"tz": "Europe/London"}, "repeats or skips that hour"),
        ("2026-07-01", {"tz": "UTC"}, "with a time of day"),
    ],
)
def test_an_unclear_time_is_refused_with_the_fix(cell, options, said):
    line = refusal(timed(cell), **options)
    assert line.startswith(f"row 2: placed_at: '{cell}' ")
    assert said in line


def test_a_byte_that_is_not_utf_8_matters_only_in_a_column_that_is_read():
    rows = "b1,a1,EUR,10,m1,s,2,José", "b2,a2,EUR,10,m1,é,2,"
    content = table(*rows, extra="Prénom").encode("cp1252")
    good, [bad] = read(content)
    assert ([bet.bet_id for bet in good], "--encoding" in bad) == (["b1"], True)
    assert read(content, encoding="cp1252")[0][1].legs[0].selection_id == "é"


def sheet_with(column, value, number_format="General"):
    cells = dict(zip(COLUMNS, SINGLE, strict=True))
    cells.pop(column, None)
    rows = [column, *cells], [value, *cells.values()]
    return workbook(*rows, formats={"A2": number_format})


def test_a_workbooks_numbers_and_dates_are_read_as_they_are_shown():
    noisy = with_sheet_changed(sheet_with("stake", 0.3), rb"0\.3<", b"0.30000000000000004<")
    assert only(noisy).stake == Decimal("0.3")
    assert only(sheet_with("stake", 1.234)).stake == Decimal("1.234")
    assert only(sheet_with("odds", 150, "+0;-0")).legs[0].odds == Decimal("2.5")
    assert only(sheet_with("bet_id", 123456789012345)).bet_id == "123456789012345"
    assert only(sheet_with("eligible", False)).eligible is False
    noon = datetime.fromisoformat("2026-07-01T12:00")
    bet = only(sheet_with("placed_at", noon, "d/m/yy h:mm"), tz="Europe/London")
    assert bet.placed_at == datetime(2026, 7, 1, 11, tzinfo=UTC)


@pytest.mark.parametrize(
    ("column", "value", "number_format", "said"),
    [
        ("bet_id", 1234567890123450, "0", "may have lost digits"),
        ("market_id", 1.23456789, "General", "may have lost digits"),
        ("market_id", 7, '"M"000', "shown as something else"),
        ("selection_id", date(2026, 1, 2), "d-mmm", "made a date"),
        ("odds", date(2026, 2, 5), "d-mmm", "is a date"),
        ("odds", 2.5, "?/?", "shown as a fraction"),
        ("stake", date(2026, 5, 10), "d.m", "must be a number"),
        ("max_payout", "=1000*5", "General", "formula with no saved value"),
        ("max_payout", "#REF!", "General", "must be a number"),
        ("placed_at", date(2026, 2, 5), "d/m/yy", "with a time of day"),
    ],
)
def test_a_cell_that_a_spreadsheet_has_damaged_is_refused(column, value, number_format, said):
    line = refusal(sheet_with(column, value, number_format), tz="UTC")
    assert line.startswith(f"row 2: {column}: ")
    assert said in line


@pytest.mark.parametrize(
    ("saved", "expected"),
    [(b'<c r="A2"><f>9</f><v>50</v></c>', 50), (b'<c r="A2" t="str"><f>""</f><v/></c>', None)],
)
def test_a_formula_gives_its_saved_value(saved, expected):
    content = with_sheet_changed(sheet_with("max_payout", "=9"), rb'<c r="A2".*?</c>', saved)
    assert only(content).max_payout == expected


def test_a_sheet_is_read_beyond_the_size_that_it_claims():
    content = workbook(COLUMNS, SINGLE, [*SINGLE[:4], "m2", "s", 2])
    assert len(only(with_sheet_changed(content, b"A1:G3", b"A1:G2")).legs) == 2


def test_the_sheet_with_bets_is_found_and_two_of_them_need_a_choice():
    def add_notes(sheet):
        sheet.parent.create_sheet("Notes", 0).append(["Exported today"])

    assert only(workbook(COLUMNS, SINGLE, change=add_notes)).bet_id == "b1"
    content = workbook(COLUMNS, SINGLE, change=lambda sheet: sheet.parent.copy_worksheet(sheet))
    with pytest.raises(CashoutError, match="'Sheet' and 'Sheet Copy' each have bets"):
        entries(content)
    assert only(content, sheet="Sheet Copy").bet_id == "b1"


@pytest.mark.parametrize("options", [{"tz": "Mars"}, {"encoding": "zlib"}])
def test_an_option_that_names_nothing_is_an_error(options):
    with pytest.raises(CashoutError, match=f"--{min(options)}"):
        entries(CLEAN, **options)
