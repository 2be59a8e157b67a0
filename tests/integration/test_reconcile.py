"""`cashout reconcile`, under the operator's role and with no Kafka settings."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cashout_operator.reconcile import run, store
from cashout_store.database import Database
from tests.support import messages
from tests.support.bet_files import HEADER, table, workbook
from tests.support.documented import code_blocks
from tests.support.engine import running_engine
from tests.support.operator import operate


@pytest.fixture(scope="module")
def own_engine(servers, tmp_path_factory):
    with running_engine(servers, tmp_path_factory.mktemp("engine"), roles=True) as started:
        yield started


@pytest.fixture
def engine(own_engine):
    """Each test begins with no live bet."""
    yield own_engine
    for bet in own_engine.query("SELECT bet_id FROM bets WHERE coalesce(revision, 0) < 99"):
        own_engine.client.ask(messages.settlement(bet, "lost", revision=99))


@pytest.fixture
def reconcile(engine, tmp_path):
    def run_on(content, *options):
        if isinstance(content, list):
            content = json.dumps(content)
        (tmp_path / "bets").write_bytes(content.encode() if isinstance(content, str) else content)
        settings = {"CASHOUT_DATABASE_URL": engine.role_urls["operator"]}
        return operate(settings, "reconcile", str(tmp_path / "bets"), *options)

    return run_on


def listed(done):
    """What is said about each bet, by its id."""
    return dict(line.split(": ", 1) for line in done.stdout.splitlines() if line.startswith("bet-"))


def row(bet, *extra):
    [leg] = bet["legs"]
    return ",".join([*((bet | leg)[name] for name in HEADER.split(",")), *extra])


def test_the_example_in_the_docs_prints_what_it_says(engine, tmp_path):
    script = code_blocks("sh", "files.md")[0]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment = os.environ | engine.settings_as("operator") | path
    printed = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, text=True
    )
    assert [said in printed for said in re.findall(r"  # (.*)", script)] == [True] * 3


def test_bets_that_only_one_side_has_are_listed(client, reconcile, monkeypatch):
    monkeypatch.setattr(run, "_BETS_A_PAGE", 2)
    monkeypatch.setattr(store, "_BETS_SCANNED_AT_ONCE", 2)
    market_id = client.open_market()
    same, forgotten, part, settled, gone, reopened, cashed, cashed_too, both = (
        client.place(market_id) for _ in range(9)
    )
    client.cash_out(part, cashout_stake="4.00")
    for bet in (cashed, cashed_too, both):
        client.cash_out(bet)
    for bet in (settled, gone, reopened, both):
        client.ask(messages.settlement(bet, "lost"))
    client.ask(messages.settlement(reopened, "reopened", revision=2))
    unknown = messages.bet()

    done = reconcile(table(*map(row, [same, settled, unknown, cashed, both])))

    live = "is live in the engine, and not in the file"
    assert listed(done) == {
        **{bet["bet_id"]: live for bet in (forgotten, part, reopened)},
        settled["bet_id"]: "is in the file, and the engine has settled it as lost",
        both["bet_id"]: "is in the file, and the engine has settled it as lost",
        unknown["bet_id"]: "is in the file, and the engine has never had it",
    }
    assert done.exit_code == 1
    assert done.stdout.splitlines()[-4:] == [
        "Compared 5 bets of the file with the engine.",
        "Only in the engine: 3 bets, named above.",
        "Only in the file: 1 bet, named above.",
        "Settled in the engine: 2 bets, named above.",
    ]


def test_a_bet_is_compared_as_amended_with_legs_in_any_order_and_odds_by_value(client, reconcile):
    bet = client.place("m1", "m2", groups=["a", "b"], metadata={"x": 1, "y": 2})
    client.ask(messages.amendment(bet, messages.leg("m1", "100/30"), messages.leg("m3", "SP")))
    now = {"legs": [messages.leg("m3", "SP"), messages.leg("m1", "10/3")], "stake": 10}
    done = reconcile([bet | now | {"groups": ["b", "a"], "metadata": {"y": 2.0, "x": 1}}])
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, "No differences.")
    assert listed(reconcile([bet]))[bet["bet_id"]].split("; ") == [
        "odds on m1 is 4.00 in the file and 4.333333 in the engine",
        "the leg on m2 is only in the file",
        "the leg on m3 is only in the engine",
    ]


def test_each_field_that_differs_is_named_with_both_values(client, reconcile):
    bet = client.place("m1", placed_at="2026-01-01T00:00:00.5Z")
    leg = messages.leg("m1", selection_id="away", result={"won": False})
    changes = {"account_id": "x\u202e", "currency": "GBP", "stake": "11", "max_payout": "50"}
    changes |= {"system": [1], "eligible": False, "each_way": True, "free_bet": True, "legs": [leg]}
    changes |= {"groups": ["vip"], "metadata": {"a": 1}, "placed_at": "2026-01-02T00:00:00Z"}
    said = listed(reconcile([bet | changes]))[bet["bet_id"]]
    found = re.findall(r"(\w+)(?: on m1)? is (\S+) in the file and (\S+) in the engine", said)
    assert found == [
        ("account_id", "x\\u202e", bet["account_id"]),
        ("currency", "GBP", "EUR"),
        ("stake", "11", "10.00"),
        ("max_payout", "50", "empty"),
        ("system", "1", "empty"),
        ("eligible", "false", "true"),
        ("each_way", "true", "false"),
        ("free_bet", "true", "false"),
        ("groups", "vip", "empty"),
        ("placed_at", "2026-01-02T00:00:00+00:00", "2026-01-01T00:00:00.500000+00:00"),
        ("metadata", '{"a":1}', "empty"),
        ("selection_id", "away", "home"),
        ("result", "lost", "empty"),
        ("void_factor", "0", "empty"),
        ("dead_heat_factor", "1", "empty"),
    ]
    assert reconcile([bet | {"placed_at": "2026-01-01T00:00:00Z"}]).exit_code == 0


def test_a_column_that_the_table_lacks_is_not_compared_but_an_empty_cell_is(client, reconcile):
    leg = messages.leg("m1", result={"won": True})
    bet = client.place("m1", legs=[leg], max_payout="50.00", cashed_stake="1.00", groups=["vip"])
    assert reconcile(workbook(HEADER.split(","), row(bet).split(","))).exit_code == 0
    assert listed(reconcile(table(row(bet, ""), extra="max_payout"))) == {
        bet["bet_id"]: "max_payout is empty in the file and 50.00 in the engine"
    }


def test_cashed_stake_leaves_out_the_engines_own_cashouts_that_stand(client, reconcile):
    bet = client.place(cashed_stake="1.00")
    client.cash_out(bet, cashout_stake="2.00")
    undone = client.cash_out(bet, cashout_stake="3.00")["cashout"]
    assert client.ask(messages.reversal(bet, undone))["status"] == "applied"
    assert reconcile([bet]).exit_code == 0
    assert listed(reconcile([bet | {"cashed_stake": "3.00"}])) == {
        bet["bet_id"]: "cashed_stake is 3.00 in the file and 1.00 in the engine, "
        "apart from 2.00 that the engine cashed out"
    }


def test_what_a_spreadsheet_cuts_short_is_no_difference(client, reconcile):
    bet = client.place(odds="5/6", placed_at="2026-01-03T12:05:37Z")
    legs = [bet["legs"][0] | {"odds": "1.83333333"}]
    assert reconcile([bet | {"legs": legs, "placed_at": "2026-01-03T12:05Z"}]).exit_code == 0


def test_cashed_stake_is_compared_whole_when_both_systems_have_cashed_out(client, reconcile):
    bet = client.place()
    client.cash_out(bet, cashout_stake="6.00")
    client.ask({"type": "bet.amend", "bet_id": bet["bet_id"], "revision": 1, "cashed_stake": "7"})
    said = listed(reconcile([bet | {"cashed_stake": "7.00"}]))
    assert said == {bet["bet_id"]: "both systems have cashed out 3.00 of its stake"}
    assert "and 7.00 in the engine" in listed(reconcile([bet]))[bet["bet_id"]]


async def test_the_engine_counts_as_busy_only_just_after_a_payment(new_engine):
    engine = new_engine("quote", "commit")
    bet = engine.client.place()
    async with Database(engine.database_url) as database:
        assert not (await store.read_page(database, [], with_prices=False)).engine_is_busy
        engine.client.cash_out(bet)
        engine.query("ALTER TABLE ledger DISABLE TRIGGER USER")
        for offset, is_busy in (("1 minute", True), ("-1 minute", False)):
            engine.query(f"UPDATE ledger SET posted_at = now() + interval '{offset}'")
            page = await store.read_page(database, [], with_prices=False)
            assert page.engine_is_busy is is_busy


def test_offers_are_compared_and_summed_for_each_currency(client, reconcile):
    market_id = client.open_market()
    shadowed, near, far, unoffered = (client.place(market_id) for _ in range(4))
    half = client.place(market_id, currency="GBP", cashed_stake="5.00")
    unpriced, neither = client.place("unknown"), client.place("unknown")
    client.set_policies(messages.policy("account", shadowed["account_id"], shadow=True))
    amounts = [(shadowed, "19"), (near, "19.10"), (far, "20.00"), (unoffered, "")]
    amounts += [(half, "9.50"), (unpriced, "7.00"), (neither, "")]
    content = table(*(row(*each) for each in amounts), extra="Amount")

    done = reconcile(content, "--tolerance", "0.01")

    assert listed(done) == {
        far["bet_id"]: "the file offers 20.00 EUR and the engine 19.00 (-5.00%)",
        unoffered["bet_id"]: "the file has no offer and the engine offers 19.00 EUR",
        unpriced["bet_id"]: "the file offers 7.00 EUR and the engine has no offer (market_unknown)",
    }
    assert done.stdout.splitlines()[-3:-1] == [
        "EUR: both offer on 3 bets, the file 58.10 and the engine 57.00. Beyond the tolerance: 1. "
        "Only the file offers: 1. Only the engine offers: 1.",
        "GBP: both offer on 1 bet, the file 9.50 and the engine 9.50. Beyond the tolerance: 0. "
        "Only the file offers: 0. Only the engine offers: 0.",
    ]
    assert listed(reconcile(content)).keys() - listed(done).keys() == {near["bet_id"]}
    as_json = [bet | {"amount": amount or None} for bet, amount in amounts]
    assert reconcile(as_json, "--tolerance", "0.01").stdout == done.stdout


def test_a_bad_row_is_named_and_its_bet_is_not_called_missing(client, reconcile):
    bet = client.place("m1")
    done = reconcile(table(row(bet | {"stake": "ten"})))
    assert (done.exit_code, listed(done)) == (1, {})
    assert done.stderr.startswith("row 2: stake: 'ten' must be a number")


def test_a_repeated_bet_and_a_settlement_are_not_a_list_of_open_bets(client, reconcile):
    bet = client.place("m1")
    done = reconcile([bet, bet, messages.settlement(bet, "lost")])
    assert listed(done) == {bet["bet_id"]: "is in the file 2 times"}
    assert done.stderr == "line 1, item 3: type: is bet.settle, and not an open bet\n"


@pytest.mark.parametrize(("content", "status"), [(HEADER, 0), ("[]", 0), ("", 2), ("a,b\n1,2", 2)])
def test_an_empty_list_is_valid_but_a_failed_export_is_an_error(reconcile, content, status):
    assert reconcile(content).exit_code == status


@pytest.mark.parametrize("tolerance", ["2", "-0.1", "nan", "2%"])
def test_a_tolerance_must_be_a_share(reconcile, tolerance):
    done = reconcile(HEADER, f"--tolerance={tolerance}")
    assert (done.exit_code, "must be a share" in done.stderr) == (2, True)
