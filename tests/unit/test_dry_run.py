"""`cashout import --dry-run`, which needs no server."""

import json

import pytest

from tests.support import messages
from tests.support.bet_files import table
from tests.support.operator import operate


@pytest.fixture
def dry_run(tmp_path):
    def run(content, **environment):
        (tmp_path / "bets").write_text(content, "utf-8")
        return operate(environment, "import", str(tmp_path / "bets"), "--dry-run")

    return run


def test_a_good_table_is_counted(dry_run):
    rows = "b1,a1,EUR,10,m1,s,2,Ann", "b1,a1,EUR,10,m2,s,2,Ann", "Total,,,10,,,,"
    done = dry_run(table(*rows, extra="name\x1b[31m"))
    assert (done.exit_code, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "Would send 1 command. Nothing was sent.",
        "Skipped 1 row of totals.",
        "Ignored in 1 command: name\\x1b[31m",
    ]


def test_decimal_places_are_checked_against_the_currency_and_the_settings(dry_run):
    content = table("b1,a1,JPY,10.5,m1,s,2", "b2,a1,BTC,0.0001,m1,s,2")
    done = dry_run(content, CASHOUT_CURRENCIES="BTC=8")
    assert done.exit_code == 1
    assert done.stderr == "row 2: stake: is finer than the currency's 0 decimal places\n"
    assert "row 3: currency: is not a current ISO 4217 currency" in dry_run(content).stderr


BET = messages.bet("m1", "m2", system=[2], max_payout="50.00")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (messages.settlement(BET, "won", "20.005"), "full_return: is finer"),
        (messages.settlement(BET, "won", "50.01"), "full_return: is above the bet's max_payout"),
        (messages.settlement(BET, "void", "10.01"), "full_return: is above the bet's stake"),
        (messages.settlement(BET, "won", "0"), "full_return: is 0"),
        (messages.amendment(BET, messages.leg("m1")), "legs: are fewer"),
        (
            messages.bet(legs=[messages.leg("m1", result={"won": True, "dead_heat_factor": 0})]),
            "result.dead_heat_factor: must be above 0",
        ),
    ],
)
def test_a_command_that_the_engine_would_refuse_is_named(dry_run, command, said):
    done = dry_run(f"{json.dumps(command)}\n{json.dumps(BET)}")
    assert (done.exit_code, done.stderr[: len(said) + 8]) == (1, f"line 1: {said}")
    assert done.stdout == "Would send 1 line. Nothing was sent.\nBad: 1 line, named above.\n"


def test_a_bet_may_be_repeated_but_not_changed(dry_run):
    same = BET | {"legs": BET["legs"][::-1], "stake": 10, "free_bet": False}
    done = dry_run("\n".join(map(json.dumps, [BET, same, BET | {"eligible": False}])))
    assert done.stderr == "line 3: bet_id: is also in line 1, with other values\n"
