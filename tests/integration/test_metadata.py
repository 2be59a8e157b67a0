"""A bet's metadata and groups reach the sportsbook's systems, and never a customer or a log."""

import json
from base64 import urlsafe_b64decode

import httpx
import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.customer import Customer, frames_until, path
from tests.support.engine import running_engine
from tests.support.identity import signed
from tests.support.messages import METADATA, settlement, with_metadata
from tests.support.waiting import TIMEOUT_SECONDS
from tests.support.wallet import FakeWallet

GROUPS = ["brand:north", 'risk:"sharp", {é}']
TELLTALES = ("metadata", "taxRate", "12345678901234567890", "groups", "brand:north")


@pytest.fixture(scope="module")
def wallet():
    with FakeWallet() as fake:
        yield fake


@pytest.fixture(scope="module")
def engine(servers, wallet, webhooks, tmp_path_factory):
    directory = tmp_path_factory.mktemp("metadata")
    services = ("quote", "commit", "notifier", "gateway")
    settings = {"rate_limit_per_second": 1000, "gateway_wait_seconds": 20, "log_level": "debug"}
    settings |= wallet.settings | webhooks.settings
    with running_engine(servers, directory, services, roles=True, **settings) as own:
        yield own


@pytest.fixture
def customer(engine):
    account_id = messages.new_id("account")
    token = signed(engine.settings["CASHOUT_JWT_KEY"], sub=account_id)
    with httpx.Client(trust_env=False, timeout=TIMEOUT_SECONDS) as http:
        yield Customer(http, engine.replica("gateway"), engine.client, account_id, token)


def place(client, **fields):
    bet = messages.bet(client.open_market(), groups=GROUPS, **fields)
    client.send(with_metadata(bet), key=bet["bet_id"])
    answer = client.wait_for("results", bet_id=bet["bet_id"]).body
    expect(answer, status="applied", ignored_fields=[])
    return bet


def assert_has_both(values):
    assert values
    for value in values:
        assert b'"metadata":' + METADATA in value
        assert json.loads(value)["groups"] == GROUPS


def telltales_in(text):
    return [word for word in TELLTALES if word in text]


def test_events_webhooks_and_transfers_have_both(engine, client, wallet, webhooks):
    bet = place(client)
    wallet.script(bet, "crash", None, "refuse")
    client.cash_out(bet, cashout_stake="4.00")
    client.ask(settlement(bet, "won", "40.00"))
    _, paid, settled = client.events(bet, 3)
    expect(settled, payout="24.00", full_return="40.00")
    client.wait_for("transfers", type="transfer.refused", event_id=settled["event_id"])
    engine.run("redrive", "transfers")
    client.wait_for("transfers", type="transfer.confirmed", event_id=settled["event_id"])

    for topic in ("events", "transfers"):
        assert_has_both([record.value for record in client.records(topic, bet_id=bet["bet_id"])])
    assert_has_both([call.raw for call in webhooks.calls(bet, 3)])
    for event in (paid, settled):
        first, *again = wallet.requests[event["event_id"]]
        assert set(again) == {first}
        assert_has_both([first])
        expect(json.loads(first), amount=event["wallet_delta"], account_id=bet["account_id"])
    assert (audit := engine.run("audit")).returncode == 0, audit.stdout + audit.stderr
    assert "confirmed" in engine.run("explain", bet["bet_id"]).stdout


def test_the_wallet_gets_neither_field_for_a_bet_that_has_neither(client, wallet):
    bet = client.place()
    event_id = client.cash_out(bet)["cashout"]["cashout_id"]
    client.wait_for("transfers", event_id=event_id)
    ids = {"account_id": bet["account_id"], "bet_id": bet["bet_id"]}
    assert json.loads(wallet.requests[event_id][0]) == ids | {"amount": "19.00", "currency": "EUR"}
    assert wallet.headers[event_id]["content-type"] == "application/json"


def test_a_customer_sees_neither(client, customer):
    with customer.stream() as socket:
        bet = place(client, account_id=customer.account_id)
        frames = frames_until(socket, type="bet.indicative")
        offer = customer.offer(bet, cashout_stake="4.00")
        order, steps = path(bet, "orders", "o1"), [{"cashout_stake": "2.00", "at_least": "7.00"}]
        responses = [
            customer.take(offer),
            customer.operation(bet),
            customer.call("PUT", order, json={"steps": steps}),
            customer.call("DELETE", order),
            customer.get(path(bet)),
            customer.get("/v1/bets"),
        ]
        frames += frames_until(socket, type="transfer.confirmed")
        client.ask(settlement(bet, "lost"))
        frames += frames_until(socket, type="bet.settled")

    assert [response.text for response in responses if not response.is_success] == []
    assert {"bet.registered", "cashout.committed", "order.changed"} < set(column(frames, "type"))
    answers = [each.body for topic in ("results", "quotes") for each in client.records(topic)]
    token = [urlsafe_b64decode(f"{part}==") for part in offer["offer_token"].split(".")]
    assert bet["bet_id"] in str(token)
    seen = [frames, offer, token, answers, [response.text for response in responses]]
    assert telltales_in(str(seen)) == []
    hidden = {"groups": GROUPS, "metadata": json.loads(METADATA)}
    assert [frame | hidden for frame in frames if "wallet_delta" in frame] == client.events(bet, 5)


def test_bad_metadata_is_refused_beside_a_good_bet_and_no_log_has_any(engine, client):
    faults = [b'"\\u0000"', b'"\\udc00"', b"NaN", b'1, "taxRate": 2', b"[" * 99 + b"]" * 99]
    faults.append(b'"%s"' % (b"x" * 1024))
    bets = [messages.bet() for _ in faults]
    values = [with_metadata(b, b'{"taxRate": %s}' % f) for b, f in zip(bets, faults, strict=True)]
    good = client.send_all([*values, messages.bet(metadata={"taxRate": 1})], partition=0)[-1]

    expect(client.answer(good), status="applied")
    for bet in bets:
        answer = client.wait_for("results", bet_id=bet["bet_id"]).body
        expect(answer, status="invalid", reason="invalid_message", field="metadata")
    client.wait_acknowledged(good)
    assert engine.query("SELECT FROM set_aside_view") == []
    logs = "".join(file.read_text() for file in (engine.directory / "logs").iterdir())
    assert "dead letter" in logs
    assert "taxRate" not in logs
