"""Tables that would load the wrong bet if each cell were taken at its word."""

from decimal import Decimal

import pytest

from tests.support.bet_files import HEADER, read, table, workbook

SINGLE = "b1,a1,EUR,10,m,h,4.00"


def refusal(content):
    good, bad = read(content)
    assert "b1" not in [command.bet_id for command in good]
    return " ".join(bad)


@pytest.mark.parametrize(
    ("odds", "other", "said"),
    [
        ("150.0", "-110.0", "American odds without their sign"),
        ("150.00", "+120", "American odds without their sign"),
        ("46423", "2.00", "is a date"),
        ("4", "5/2", "Write 4/1 or 4.00"),
    ],
)
def test_odds_that_a_spreadsheet_may_have_changed(odds, other, said):
    assert said in refusal(table(f"b1,a1,EUR,10,m,h,{odds}", f"b2,a1,EUR,10,m,h,{other}"))


@pytest.mark.parametrize("id_", ["1001.0", '"1,234,567"', "'007", "e\u0301"])
def test_an_id_that_an_export_may_have_changed(id_):
    assert "account_id" in refusal(table(f"b1,{id_},EUR,10,m,h,4"))
    assert read(table(f"{id_},a1,EUR,10,m,h,4"))[0] == []


def test_a_markets_id_may_look_like_a_number_and_have_its_accents_apart():
    [bet], _ = read(table("b1,a1,EUR,10,e\u0301,2.0,4"))
    assert (bet.legs[0].market_id, bet.legs[0].selection_id) == ("\xe9", "2.0")


def test_a_factor_does_not_show_the_decimal_mark_of_amounts():
    rows = "b1,a1,EUR,1.000,m,h,2,,", "b2,a1,EUR,20,m,h,2,won,0.5"
    assert "--decimal" in refusal(table(*rows, extra="result,dead_heat_factor"))


def test_a_short_row_may_be_a_leg_of_the_bet_above_or_of_one_that_it_names():
    header = "account_id,currency,stake,bet_id,market_id,selection_id,odds"
    assert "may be one of its legs" in refusal(f"{header}\na1,EUR,10,b1,m,h,2.5\n,,,m2,h,1.80\n")
    assert "bet b1" in refusal(table(SINGLE, "b2,a1,EUR,10,m,h,4", '"=""b1""",a2,EUR,m2,h,4'))


@pytest.mark.parametrize("title", ["Stake Cashed", "E/W", "is free", "cashout_eligible"])
def test_another_name_for_a_column_that_changes_an_amount(title):
    assert "Did you mean" in refusal(table(f"{SINGLE},1", extra=title))


def test_a_title_that_is_merged_down_over_two_header_rows_is_read():
    rows = [["Bet", *[""] * 6, "free_bet"], [*HEADER.split(","), ""], [*SINGLE.split(","), "yes"]]
    for content in (workbook(*rows), "\n".join(map(",".join, rows))):
        [bet], _ = read(content)
        assert bet.free_bet


@pytest.mark.parametrize("null", ["NULL", "\\N"])
def test_a_databases_null_is_an_empty_cell(null):
    [bet], _ = read(table(f"{SINGLE},{null},{null}", extra="max_payout,groups"))
    assert (bet.max_payout, bet.groups) == (None, ())


PAYMENTS = "type,revision,outcome,full_return,cashed_stake,paid_elsewhere"
REGISTRATION = f"{SINGLE},bet.register,,,,,"


def test_a_payment_in_a_row_that_cannot_carry_it_is_refused():
    settled = table(f"{SINGLE},bet.register,1,won,40,,", extra=PAYMENTS)
    assert "needs a bet.settle row" in refusal(settled)
    cashed = table(REGISTRATION, "b1,,,,,,,bet.settle,1,won,40,6,", extra=PAYMENTS)
    assert "needs a bet.amend row" in refusal(cashed)
    assert read(table(f"{SINGLE},Home,no", extra="outcome,paid_elsewhere"))[1] == []


def test_a_bets_amendments_go_before_its_settlements():
    rows = "b1,,,,,,,bet.settle,1,won,40,6,yes", REGISTRATION, "b1,,,,,,,bet.amend,1,,,6.00,"
    (bet, amendment, settlement), _ = read(table(*rows, extra=PAYMENTS))
    assert (bet.stake, amendment.cashed_stake, settlement.paid_elsewhere) == (10, Decimal(6), True)
