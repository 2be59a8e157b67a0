"""The notifier as the payer. This module's engine has a wallet and no webhook."""

from decimal import Decimal

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.engine import running_engine
from tests.support.messages import settlement
from tests.support.waiting import eventually
from tests.support.wallet import FakeWallet


@pytest.fixture(scope="module")
def wallet():
    with FakeWallet() as fake:
        yield fake


@pytest.fixture(scope="module")
def paying(servers, wallet, tmp_path_factory):
    directory, services = tmp_path_factory.mktemp("wallet"), ("quote", "commit", "notifier")
    with running_engine(
        servers, directory, services, wallet_recheck_seconds=1, **wallet.settings
    ) as engine:
        yield engine


def outcome(engine, bet, kind="confirmed", **fields):
    fields |= {"bet_id": bet["bet_id"], "type": f"transfer.{kind}"}
    return engine.client.wait_for("transfers", **fields).body


def gauge(engine, line):
    eventually(lambda: f"\n{line}\n" in engine.replica("notifier").get("/metrics")[1], line)


@pytest.mark.parametrize(
    ("fate", "calls"),
    [
        (None, ["PUT"]),
        ("lose reply", ["PUT", "GET"]),
        ("hang", ["PUT", "GET"]),
        ("crash", ["PUT", "GET", "PUT"]),
    ],
)
def test_an_unknown_outcome_is_resolved_by_asking_and_credited_once(paying, wallet, fate, calls):
    bet = paying.client.place()
    wallet.script(bet, fate)
    paying.client.cash_out(bet)
    event_id = paying.client.events(bet, 2)[1]["event_id"]
    expect(outcome(paying, bet), event_id=event_id, amount="19.00", account_id=bet["account_id"])
    assert wallet.balances[bet["account_id"]] == 19
    assert wallet.calls[event_id][: len(calls)] == calls
    assert "PUT" not in wallet.calls[event_id][len(calls) :]


def test_a_payout_lands_before_it_is_taken_back_and_holds_up_no_other_bet(paying, wallet):
    client = paying.client
    bet, other = client.place(currency="KWD", stake="1.250"), client.place()
    wallet.script(bet, "pending")
    client.send_all([settlement(bet, "won", "5.001"), settlement(bet, "reopened", revision=2)])
    _, won, reopened = column(client.events(bet, 3), "event_id")
    eventually(lambda: wallet.calls[won].count("GET") >= 2, "the wallet to be asked twice")
    client.cash_out(other)
    outcome(paying, other)
    assert not wallet.calls[reopened]
    wallet.apply(won)
    expect(outcome(paying, bet, event_id=reopened), amount="-5.001")
    assert wallet.balances[bet["account_id"]] == 0


def test_a_refused_transfer_raises_the_alarm_and_is_redriven_under_its_key(paying, wallet):
    bet = paying.client.place()
    wallet.script(bet, "refuse")
    paying.client.cash_out(bet, cashout_stake="4.00")
    paying.client.ask(settlement(bet, "won", "40.00"))
    event_id = outcome(paying, bet, "refused")["event_id"]
    gauge(paying, "cashout_transfers_refused 1.0")
    assert f"BREACH transfers_are_paid: bet {bet['bet_id']}" in paying.run("audit").stdout
    assert wallet.balances[bet["account_id"]] == 0
    assert "Queued 1 transfer" in paying.run("redrive", "transfers").stdout
    outcome(paying, bet, event_id=event_id)
    outcome(paying, bet, amount="24.00")
    assert wallet.balances[bet["account_id"]] == Decimal("31.60")


def test_a_transfer_that_the_wallet_has_lost_is_reported_by_the_loop_and_the_audit(paying, wallet):
    client = paying.client
    bet = client.place()
    client.ask(messages.amendment(bet, *bet["legs"]))
    client.ask(messages.order(bet, ("4.00", "7.00"), ("4.00", "15.00"), order_id="ladder"))
    event_id = outcome(paying, bet)["event_id"]
    assert (clean := paying.run("audit")).returncode == 0, clean.stdout + clean.stderr
    story = paying.run("explain", bet["bet_id"]).stdout
    assert all(part in story for part in ("amended", "ladder is partially_filled", "confirmed"))

    del wallet.statuses[event_id]
    gauge(paying, "cashout_wallet_differences 1.0")
    paying.query("UPDATE orders SET fills_minor = '{1}' WHERE bet_id = $1", bet["bet_id"])
    paying.query("UPDATE transfers SET amount = 8 WHERE event_id = $1", event_id)
    found = paying.run("audit").stdout
    rules = (
        "wallet_agrees",
        "order_equals_its_events",
        "step_fills_once",
        "transfer_matches_ledger",
    )
    assert all(f"BREACH {rule}: bet {bet['bet_id']}" in found for rule in rules), found


def test_a_trace_context_reaches_the_wallet_and_the_outcome(paying, wallet):
    trace = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01", "tracestate": "rojo=00f0"}
    client = paying.client
    bet = client.place()
    client.ask(messages.cashout(client.offer(bet)), headers=trace)
    confirmed = client.wait_for("transfers", type="transfer.confirmed", bet_id=bet["bet_id"])
    assert {name: confirmed.headers[name].decode() for name in trace} == trace
    assert {name: wallet.headers[confirmed.body["event_id"]][name] for name in trace} == trace
