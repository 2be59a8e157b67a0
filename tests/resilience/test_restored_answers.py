"""A restore changes no answer, and lifts no hold."""

import httpx
import pytest

from tests.support import messages
from tests.support.backups import follow
from tests.support.checks import expect
from tests.support.identity import signed
from tests.support.locks import RELAY, holding
from tests.support.messages import market, order, policy, timestamp
from tests.support.topics import compact
from tests.support.waiting import eventually, until_past

pytestmark = pytest.mark.usefixtures("judged")


@pytest.fixture
def engine(new_engine):
    return new_engine("quote", "commit")


def restore_and_recover(engine):
    engine.stop()
    follow("Restore", engine)
    follow("Recover", engine)
    engine.start("quote", "commit")


def test_an_order_that_was_refused_before_its_bet_came_stays_refused(engine, client):
    bet = messages.bet(client.open_market())
    follow("Back up", engine)
    early = client.send(order(bet, ("10.00", "1.00")))
    expect(client.answer(early), status="invalid", reason="bet_not_found")
    client.ask(bet)

    restore_and_recover(engine)

    eventually(lambda: len(client.records("results", correlation_id=early.correlation_id)) > 1)
    assert client.try_to_cash_out(bet) == "19.00"
    expect(client.answer(early, replayed=True), status="invalid", reason="bet_not_found")


def test_http_shows_no_final_answer_before_kafka_has_it(engine, client):
    [gateway] = engine.start("gateway", gateway_wait_seconds=1)
    bet = client.place()
    token = signed(engine.settings["CASHOUT_JWT_KEY"], sub=bet["account_id"])
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "k1"}
    route = f"{gateway.url}/v1/bets/{bet['bet_id']}"
    with httpx.Client(headers=headers, trust_env=False, timeout=30) as http:
        with holding(engine, RELAY):
            tapped = http.post(f"{route}/cashouts", json=client.offer(bet))
            eventually(lambda: engine.query("SELECT FROM ledger"), "the cashout to be stored")
            expect(tapped.json(), status="pending", cashout=None)
            expect(http.get(f"{route}/cashouts/k1").json(), status="pending", cashout=None)
            expect(client.quote(bet), reason="lock_conflict", cashout=None)
            expect(http.get(route).json(), status=503)
        client.wait_for("results", idempotency_key="k1", status="committed")
        expect(http.get(f"{route}/cashouts/k1").json(), status="committed")
        expect(http.get(route).json(), state="cashed_out")


def test_a_market_stays_reset(engine, client):
    bet = client.place(market_id := client.open_market(sequence=10**15))
    follow("Back up", engine)
    assert engine.run("reset-market", market_id).returncode == 0
    until_past(timestamp())
    client.publish(market(market_id, "15", sequence=1))
    client.cash_out(client.place())

    restore_and_recover(engine)

    assert client.try_to_cash_out(bet) == "2.53"


def test_holds_lifts_and_policies_outlast_compaction(engine, client):
    held, lifted, capped = (client.place() for _ in range(3))
    follow("Back up", engine)
    for bet in (held, lifted):
        client.switch("bet", bet["bet_id"], enabled=False, actor="fraud")
    client.switch("bet", lifted["bet_id"], enabled=True)
    for bet in (held, lifted):
        client.switch("bet", bet["bet_id"], enabled=False, expires_at=(end := timestamp(2)))
    terms = policy("account", capped["account_id"], margin="0.5")
    client.set_policies(terms, terms | {"margin": "0", "sequence": 1}, terms | {"margn": "0"})
    until_past(end)
    compact(engine, "controls")

    restore_and_recover(engine)

    found = [client.quote(bet) for bet in (held, lifted, capped)]
    assert [each.get("amount") or each["cause"] for each in found] == ["disabled", "19.00", "10.00"]


def test_a_lift_that_is_sent_again_ends_no_later_hold_after_a_restore(engine, client):
    bets = [client.place() for _ in range(8)]
    follow("Back up", engine)
    for bet in bets:
        for enabled, sequence in ((True, 9), (False, 6), (True, 9)):
            sent = client.switch("bet", bet["bet_id"], enabled=enabled, sequence=sequence)
            client.answer(sent)
        first = policy("account", bet["account_id"], margin="0.5")
        for terms in (first, first | {"margin": "0"}):
            client.answer(client.set_policies(terms))
    compact(engine, "controls")

    restore_and_recover(engine)

    client.cash_out(client.place())
    assert {client.quote(bet).get("cause") for bet in bets} == {"disabled"}
    margins = engine.query("SELECT margin FROM policy_view WHERE scope = 'account'")
    assert [str(row["margin"]) for row in margins] == ["0.5"] * 8
