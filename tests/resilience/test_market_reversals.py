"""`cashout reverse` as a real process, and what its search reads of a large store."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime

import pytest

from cashout_contracts.controls import Scope
from cashout_pricing.terms import Terms
from cashout_reversals import search
from cashout_reversals.pages import read_page
from cashout_store.database import SEARCH_SETTINGS
from tests.support import messages
from tests.support.engine import running_engine
from tests.support.locks import bet_lock, holding
from tests.support.plans import MeteredDatabase, excess_reads
from tests.support.waiting import eventually

CASHOUTS = int(os.environ.get("CASHOUT_TEST_REVERSALS", "1000"))
OTHER_BETS = 200_000

_REVERSALS = """
    SELECT count(*) FROM ledger JOIN bets USING (bet_id)
    WHERE starts_with(source, 'reversal:') AND legs -> 0 ->> 'market_id' = $1
"""
_COPIES = """
    WITH ids AS (SELECT n, 'copy-' || n AS id FROM generate_series(1, $1) AS n), bet AS (
        INSERT INTO bets SELECT copy.* FROM ids, bets,
            json_populate_record(bets, json_build_object('bet_id', id)) AS copy
        WHERE bets.bet_id = 'other'
    ), event AS (
        INSERT INTO bet_events
        SELECT id, version, CAST(replace(CAST(fact AS text), 'busy', 'm' || n % 500) AS json),
            correlation_id, occurred_at
        FROM ids, bet_events WHERE bet_id = 'other'
    )
    INSERT INTO ledger SELECT copy.* FROM ids, ledger, json_populate_record(
        ledger,
        json_build_object('bet_id', id, 'event_id', id, 'posted_at', posted_at - n * interval '1 s')
    ) AS copy
    WHERE ledger.bet_id = 'other'
"""


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    directory = tmp_path_factory.mktemp("engine")
    with running_engine(servers, directory, roles=True, quote_ttl_seconds=300) as engine:
        yield engine


def command(market_id, actor="ann"):
    return "reverse", "--market", market_id, "--actor", actor, "--note", "wrong price"


@contextmanager
def started(engine, *arguments, **streams):
    environment = os.environ | engine.settings_as("operator")
    program = [sys.executable, "-P", "-m", "cashout_tools", *arguments]
    with subprocess.Popen(program, env=environment, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def ask_all(client, topic, requests):
    """Return the answers, once the last of each partition has come."""
    sent = client.send_all(requests)
    for last in {each.partition: each for each in sent}.values():
        client.answer(last)
    wanted = {each.correlation_id for each in sent}

    def all_answers():
        found = [r.body for r in client.records(topic) if r.body["correlation_id"] in wanted]
        return len(found) >= len(wanted) and found

    return eventually(all_answers, "every answer", every=0.1)


def test_it_is_killed_midway_and_run_again_and_moves_each_amount_once(engine, client):
    market_id = client.open_market()
    bets = [messages.bet(market_id) for _ in range(CASHOUTS)]
    for start in range(0, CASHOUTS, 1000):
        client.publish(messages.market(market_id))
        ask_all(client, "results", some := bets[start : start + 1000])
        offers = ask_all(client, "quotes", map(messages.quote_request, some))
        ask_all(client, "results", map(messages.cashout, offers))
    winners = bets[::10]
    ask_all(client, "results", [messages.settlement(bet, "won", "40.00") for bet in winners])

    def reversed_count():
        return engine.query(_REVERSALS, market_id)[0]["count"]

    with (
        holding(engine, bet_lock(bets[CASHOUTS // 2])),  # So that it cannot finish first.
        started(engine, *command(market_id), "--yes", stdout=subprocess.DEVNULL) as process,
    ):
        eventually(reversed_count, "the first reversal", timeout=90)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert 0 < reversed_count() < CASHOUTS - len(winners)

    again = engine.run(*command(market_id), "--yes")
    assert (again.returncode, again.stderr) == (1, "")
    assert f"Waits for a second operator: {len(winners):,} cashouts" in again.stdout
    assert reversed_count() == CASHOUTS - len(winners)
    assert engine.run(*command(market_id, "bob"), "--yes").returncode == 0

    paid = """
        SELECT sum(CASE credit WHEN 'customer' THEN amount_minor ELSE -amount_minor END)
        FROM ledger WHERE bet_id = ANY($1)
    """
    assert engine.query(paid, [bet["bet_id"] for bet in bets])[0]["sum"] == 4000 * len(winners)
    audit = engine.run("audit")
    assert audit.returncode == 0, audit.stdout


@pytest.mark.parametrize(("typed", "reversals"), [("y", 1), ("", 0)])
def test_it_asks_and_leaves_a_cashout_that_is_paid_meanwhile(engine, client, typed, reversals):
    market_id = client.open_market()
    client.cash_out(client.place(market_id))
    keyboard, terminal = pty.openpty()
    pipes = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(engine, *command(market_id), **pipes) as process:
        question = "Reverse 1 cashout? This cannot be undone."
        assert process.stderr.read(len(question)) == question
        client.cash_out(late := client.place(market_id))
        os.write(keyboard, f"{typed}\n".encode())
        said, _ = process.communicate(timeout=60)
    os.close(keyboard)
    os.close(terminal)

    assert engine.query(_REVERSALS, market_id)[0]["count"] == reversals
    assert client.quote(late)["reason"] == "already_cashed_out"
    assert ("Paid after the list, and not reversed: 1 cashout." in said) == bool(reversals)
    assert process.returncode == 1


async def test_a_search_reads_little_of_a_large_store_before_or_after_analyze(new_engine):
    engine = new_engine("quote", "commit")
    client = engine.client
    client.open_market(market_id="wrong", event_id="final")
    client.open_market(market_id="busy")
    other = client.cash_out(client.place("busy", bet_id="other", groups=["brand"]))["cashout"]
    client.cash_out(client.place("wrong", groups=["tipster"]))
    engine.stop()

    async with MeteredDatabase(engine.database_url) as database:

        def first_page(*wanted):
            async def read():
                transaction = database.transaction(SEARCH_SETTINGS)
                options = {"after": None, "limit": 200}
                found = await read_page(
                    transaction, search.Search(*wanted), "a", Terms(), **options
                )
                assert len(found.cashouts) == 1

            return read

        since = datetime.fromisoformat(other["committed_at"])
        searches = {
            "market": (first_page(Scope.MARKET, "wrong"), 50),
            "event": (first_page(Scope.GROUP, "event:final"), 50),
            "a bet's group": (first_page(Scope.GROUP, "tipster"), 50),
        }
        for _ in range(4):  # These plans are made while the tables are nearly empty.
            assert await excess_reads(database, searches) == {}
        engine.query(_COPIES, OTHER_BETS)
        # The index gives all of a group's bets at once, but only some of them are fetched.
        searches["a crowded group"] = (first_page(Scope.GROUP, "brand", since), OTHER_BETS + 100)
        assert await excess_reads(database, searches) == {}
        engine.query("ANALYZE")
        assert await excess_reads(database, searches) == {}
