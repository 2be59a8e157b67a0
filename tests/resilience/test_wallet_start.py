"""Which ledger entries are paid, and when. The tests share one engine, and run in order."""

from contextlib import ExitStack

import pytest

from tests.support import messages
from tests.support.checks import column
from tests.support.engine import running_engine
from tests.support.locks import RELAY, holding
from tests.support.messages import settlement, timestamp
from tests.support.topics import limit_events_to, too_large_id
from tests.support.waiting import eventually
from tests.support.wallet import FakeWallet

LOSE_TRANSFERS = """
    WITH lost AS (DELETE FROM transfers WHERE bet_id = $1)
    INSERT INTO ledger_queue (bet_id, source) SELECT bet_id, source FROM ledger WHERE bet_id = $1
"""


@pytest.fixture(scope="module")
def wallet():
    with FakeWallet() as fake:
        yield fake


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    """It starts with no notifier."""
    with running_engine(servers, tmp_path_factory.mktemp("start"), ("commit",)) as engine:
        yield engine


def register(engine):
    bet = messages.bet()
    engine.client.ask(bet)
    return bet


def win(engine):
    """A bet that is owed 40.00, once its event is in Kafka."""
    bet = register(engine)
    engine.client.ask(settlement(bet, "won", "40.00"))
    engine.client.events(bet, 2)
    return bet


def paid_and_corrected(engine):
    bet = win(engine)
    engine.client.ask(settlement(bet, "void", revision=2))
    eventually(lambda: transfer_states(engine, bet) == ["confirmed"] * 2, "both transfers")
    return bet


def wait_until_paid(wallet, bet):
    eventually(lambda: wallet.balances[bet["account_id"]] == 40, "the payout")


def transfer_states(engine, bet):
    rows = "SELECT state FROM transfers WHERE bet_id = $1 ORDER BY bet_version"
    return column(engine.query(rows, bet["bet_id"]), "state")


def wait_for_empty_queue(engine):
    waiting = """
        SELECT FROM ledger_queue UNION ALL SELECT FROM wallet_start WHERE queued_from <> pay_from
    """
    eventually(lambda: not engine.query(waiting), "the ledger's queue to be empty")


@pytest.fixture(scope="module")
def history(engine):
    """Two bets that were won, one after the other, before any notifier ran."""
    return win(engine), win(engine)


@pytest.fixture(scope="module")
def payer(engine, wallet, history):
    settings = wallet.settings | {"wallet_timeout_seconds": 8, "wallet_pay_from": timestamp()}
    return engine.start("notifier", **settings)[0]


def asks_where_paying_starts(engine, wallet):
    notifier = engine.add("notifier", **wallet.settings)
    notifier.launch()
    eventually(lambda: "CASHOUT_WALLET_PAY_FROM" in notifier.output(), "the question", timeout=15)
    assert "CASHOUT_WALLET_PAY_FROM" in notifier.problems()["wallet start"]
    notifier.stop()


def test_a_notifier_that_finds_entries_and_no_start_is_not_ready(engine, wallet, history):
    asks_where_paying_starts(engine, wallet)
    assert engine.query("SELECT FROM wallet_start") == []
    assert "nobody has said where paying starts" in engine.run("audit", **wallet.settings).stdout


def test_history_from_before_the_wallet_was_switched_on_is_not_paid(engine, wallet, history, payer):
    wait_until_paid(wallet, win(engine))
    wait_for_empty_queue(engine)
    assert [transfer_states(engine, bet) for bet in history] == [[], []]
    assert len(wallet.calls) == 1


def test_an_account_whose_calls_hang_holds_up_no_other(engine, wallet, payer):
    account_id = messages.new_id("account")
    slow = [messages.bet(account_id=account_id) for _ in range(70)]
    tries = "SELECT tries FROM transfers WHERE account_id = $1"
    with ExitStack() as hanging:
        for bet in slow:
            hanging.enter_context(wallet.holding(bet))
            engine.client.send_all([bet, settlement(bet, "won", "40.00")])
        eventually(lambda: len(engine.query(tries, account_id)) == 70, "the slow transfers")
        other = win(engine)
        eventually(lambda: transfer_states(engine, other) == ["confirmed"], "the other transfer")
        assert engine.query(tries, account_id) == [{"tries": 0}] * 70  # No call has timed out.
    eventually(lambda: wallet.balances[account_id] == 70 * 40, "the slow payouts")


def test_a_wallet_that_is_down_gets_only_probes_until_it_is_back(engine, wallet, payer):
    bets = [messages.bet() for _ in range(200)]
    tries = "SELECT tries FROM transfers WHERE ended_at IS NULL"
    with wallet.down():
        for bet in bets:
            engine.client.send_all([bet, settlement(bet, "won", "40.00")])
        eventually(lambda: len(engine.query(tries)) == 200, "the transfers")
        eventually(lambda: "calls paused" in payer.output(), "the pause")
        for _ in range(3):
            so_far = sum(column(engine.query(tries), "tries"))
            eventually(lambda n=so_far: sum(column(engine.query(tries), "tries")) > n, "a probe")
        assert column(engine.query(tries), "tries").count(0) > 100
    for bet in bets:
        wait_until_paid(wallet, bet)


def test_an_entry_waits_for_its_own_event_to_be_published_and_for_no_other(engine, wallet, payer):
    stuck = register(engine)
    engine.client.events(stuck, 1)
    limit_events_to(engine.client, 1000)
    try:
        too_large = settlement(stuck, "won", "40.00") | {"correlation_id": too_large_id()}
        engine.client.send(too_large)
        eventually(lambda: engine.query("SELECT FROM outbox WHERE refused_until IS NOT NULL"))
        wait_until_paid(wallet, win(engine))
        assert transfer_states(engine, stuck) == []
        no_wait = "\ncashout_ledger_queue_age_seconds 0.0\n"
        eventually(lambda: no_wait not in payer.get("/metrics")[1], "the wait to be measured")
        found = engine.run("audit", "--grace-seconds", "0").stdout
        assert f"BREACH transfer_matches_ledger: bet {stuck['bet_id']}" in found
    finally:
        limit_events_to(engine.client, 1_000_000)
    engine.query("UPDATE outbox SET refused_until = now() WHERE refused_until IS NOT NULL")
    wait_until_paid(wallet, stuck)


def test_an_entry_is_not_paid_while_the_relay_is_behind(engine, wallet, payer):
    bet = register(engine)
    with holding(engine, RELAY):
        engine.client.send(settlement(bet, "won", "40.00"))
        seen = "SELECT FROM ledger_queue WHERE bet_id = $1 AND outbox_id IS NOT NULL"
        eventually(lambda: engine.query(seen, bet["bet_id"]), "the notifier to leave it queued")
        assert transfer_states(engine, bet) == []
    wait_until_paid(wallet, bet)


def test_transfers_that_a_restore_has_lost_are_made_again_and_pay_nothing_more(
    engine, wallet, payer
):
    bet = paid_and_corrected(engine)
    engine.query(LOSE_TRANSFERS, bet["bet_id"])
    eventually(lambda: transfer_states(engine, bet) == ["confirmed"] * 2, "both transfers again")
    assert wallet.balances[bet["account_id"]] == 10


def test_an_entry_is_never_made_a_transfer_before_its_bets_earlier_ones(engine, wallet, payer):
    bet = paid_and_corrected(engine)
    engine.query(f"{LOSE_TRANSFERS} AND bet_version = 3", bet["bet_id"])
    wait_for_empty_queue(engine)
    assert len(transfer_states(engine, bet)) == 2


def test_a_transfer_waits_for_an_earlier_entry_that_has_no_transfer_yet(engine, wallet, payer):
    bet = paid_and_corrected(engine)
    # An earlier release's notifier leaves this when it has skipped the payout's event.
    only_the_correction = """
        WITH skipped AS (DELETE FROM transfers WHERE bet_id = $1 AND bet_version = 2)
        UPDATE transfers SET state = 'new', ended_at = NULL, unannounced = false,
            next_try_at = now()
        WHERE bet_id = $1 AND bet_version = 3
    """
    engine.query(only_the_correction, bet["bet_id"])
    wait_until_paid(wallet, win(engine))
    assert transfer_states(engine, bet) == ["new"]

    engine.query("UPDATE wallet_start SET queued_from = 'infinity'")
    eventually(lambda: transfer_states(engine, bet) == ["confirmed"] * 2, "both transfers")


def test_a_replica_with_no_wallet_loses_no_payment_and_an_earlier_start_pays_history(
    engine, wallet, history, payer
):
    payer.stop()
    engine.start("notifier")
    bet = win(engine)
    eventually(lambda: transfer_states(engine, bet) == ["new"], "a transfer that nobody sends")

    older, newer = history
    pay_from = engine.client.events(newer, 2)[1]["occurred_at"]
    engine.start("notifier", wallet_pay_from=pay_from, **wallet.settings)
    wait_until_paid(wallet, bet)
    wait_until_paid(wallet, newer)
    wait_for_empty_queue(engine)
    assert transfer_states(engine, older) == []


def test_entries_from_while_paying_was_stopped_are_never_paid(engine, wallet, payer):
    engine.replicas["notifier"][-1].stop()
    engine.query("UPDATE wallet_start SET pay_from = 'infinity'")
    unpaid = win(engine)
    asks_where_paying_starts(engine, wallet)
    engine.start("notifier", wallet_pay_from=timestamp(), **wallet.settings)
    wait_until_paid(wallet, win(engine))
    wait_for_empty_queue(engine)
    assert transfer_states(engine, unpaid) == []
