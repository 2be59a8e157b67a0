"""What every client must do, against a real gateway behind a proxy that loses things.

The proxy passes no socket unless a test says so. An event would otherwise give the outcome that
the test has just lost.
"""

import json
import time

import pytest

from tests.clients.proxy import HOLD_ANSWER, HOLD_REQUEST, LOSE_ANSWER, LOSE_REQUEST, Refusal
from tests.support.checks import expect
from tests.support.feed import LiveMarket
from tests.support.messages import market, settlement
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(900)  # A client's first test installs its toolchain.


@pytest.fixture
def payments(engine, bet):
    statement = "SELECT amount_minor FROM ledger WHERE bet_id = $1"
    return lambda: [row["amount_minor"] for row in engine.query(statement, bet["bet_id"])]


@pytest.fixture
def orders(engine, bet):
    statement = "SELECT order_id, state FROM orders WHERE bet_id = $1"
    return lambda: {r["order_id"]: r["state"] for r in engine.query(statement, bet["bet_id"])}


@pytest.fixture
def saved(tmp_path):
    return lambda: [file.read_text() for file in (tmp_path / "saved").rglob("*.json")]


def quote(phone, bet):
    """For part of the stake, so that the engine would pay a second key on a new offer."""
    return expect(phone.ask("quote", bet["bet_id"], "4.00"), amount="7.60")


def tap(phone, bet):
    quote(phone, bet)
    [outcome] = phone.ask("tap", 1)
    return outcome


def test_fifty_taps_at_once_send_one_request(phone, proxy, bet, payments, saved):
    assert 50_000 < quote(phone, bet)["remaining_ms"] <= 60_000
    first, *others = phone.ask("tap", 50) + phone.ask("tap", 1)
    expect(first, phase="committed", amount="7.60")
    assert others == 50 * [first]
    assert [send.key for send in proxy.sends()] == [first["key"]]
    assert payments() == [760]
    phone.shows("7.60", "bets", bet["bet_id"], "paid")
    eventually(lambda: not saved(), "the request to be forgotten")


@pytest.mark.parametrize(
    ("faults", "sends"),
    [([LOSE_ANSWER], 1), ([LOSE_REQUEST, Refusal(401, "unauthorized"), LOSE_ANSWER], 3)],
    ids=["answer", "request"],
)
def test_what_is_lost_is_looked_up_and_sent_again_unchanged(
    phone, proxy, bet, payments, faults, sends
):
    proxy.faults["POST"] = list(faults)
    outcome = expect(tap(phone, bet), phase="committed", amount="7.60")
    assert proxy.sends() == sends * proxy.sends()[:1]
    assert proxy.sends()[0].key == outcome["key"]
    assert payments() == [760]


@pytest.mark.parametrize(("fault", "paid"), [(HOLD_ANSWER, [760]), (HOLD_REQUEST, [])])
def test_an_app_that_is_killed_after_the_send_resumes(
    phone, proxy, bet, payments, saved, fault, paid
):
    proxy.faults["POST"] = [fault]
    quote(phone, bet)
    phone.tell("tap", 1)
    [sent] = eventually(proxy.sends)
    eventually(lambda: payments() == paid)
    phone.kill()
    assert sent.key in "".join(saved())

    phone.start()
    phone.shows("committed", "operations", bet["bet_id"], "phase")
    expect(phone.ask("retry", bet["bet_id"]), key=sent.key, amount="7.60")
    assert set(proxy.sends()) == {sent}
    assert payments() == [760]


def test_an_unknown_outcome_keeps_its_key_and_takes_no_new_tap(
    phone, new_phone, proxy, bet, payments
):
    second_app = new_phone()
    proxy.faults["POST"], proxy.is_offline = [LOSE_ANSWER], True
    lost = expect(tap(phone, bet), phase="unknown", amount=None)
    for app in (phone, second_app):
        expect(tap(app, bet), phase="unknown", key=lost["key"])
    assert new_phone("somebody else").ask("state")["operations"] == {}

    proxy.is_offline = False
    expect(phone.ask("retry", bet["bet_id"]), phase="committed", key=lost["key"])
    assert len(proxy.sends()) == 1
    assert payments() == [760]


def test_a_refusal_is_final_and_retry_after_is_obeyed(phone, client, proxy, bet, payments, saved):
    proxy.faults["POST"] = [Refusal(401, "unauthorized"), Refusal(429, "rate_limited", "1")]
    expect(tap(phone, bet), phase="failed", reason="unauthorized")
    assert saved() == []
    client.publish(market(bet["legs"][0]["market_id"], "3.00"))
    began = time.monotonic()
    expect(*phone.ask("tap", 1), phase="rejected", reason="price_changed")
    assert time.monotonic() - began >= 1
    assert payments() == []
    expect(phone.ask("quote", "no such bet", "4.00"), reason="bet_not_found")


def test_a_request_that_cannot_be_saved_is_not_sent(new_phone, proxy, bet, tmp_path):
    (tmp_path / "a file").touch()
    phone = new_phone(folder=tmp_path / "a file/saved")
    expect(tap(phone, bet), phase="failed", reason="storage_failed")
    assert proxy.sends() == []


def test_a_damaged_saved_request_blocks_no_other(phone, proxy, bet, payments, tmp_path):
    proxy.is_offline = True
    expect(tap(phone, bet), phase="unknown")
    phone.kill()
    [file] = (tmp_path / "saved").rglob("*.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"offer": {}}))
    proxy.is_offline = False
    phone.start()
    expect(tap(phone, bet), phase="committed")
    assert payments() == [760]


def test_an_in_play_cashout_is_polled_through_its_delay(phone, client, bet, payments):
    with LiveMarket(client, market_id=bet["legs"][0]["market_id"], delay_seconds=0.5):
        expect(tap(phone, bet), phase="committed", amount="7.60")
    assert payments() == [760]


def test_an_order_is_placed_and_cancelled_once_though_answers_are_lost(phone, proxy, bet, orders):
    proxy.faults = {"PUT": [LOSE_REQUEST, LOSE_ANSWER], "DELETE": [LOSE_ANSWER]}
    first, *others = phone.ask("place", bet["bet_id"], "5.00", "12.00", 10)
    expect(first, phase="applied", state="working")
    assert others == 9 * [first]
    assert len(set(proxy.sends("PUT"))) == 1
    expect(phone.ask("cancel", bet["bet_id"], first["order_id"]), phase="applied", state="canceled")
    assert orders() == {first["order_id"]: "canceled"}
    phone.shows({}, "order_requests")


def test_a_stop_loss_waits_for_the_price_to_fall(phone, client, bet, orders):
    placed = phone.ask("stop_loss", bet["bet_id"], "10.00", "12.00")
    expect(placed, phase="applied", state="working")
    client.publish(market(bet["legs"][0]["market_id"], "4.00"))
    eventually(lambda: orders() == {placed["order_id"]: "filled"})


def test_a_saved_cancel_replaces_its_placement_after_a_restart(phone, proxy, bet, orders, saved):
    proxy.is_offline = True
    order_id = expect(*phone.ask("place", bet["bet_id"], "5.00", "1.00", 1), phase="unknown")[
        "order_id"
    ]
    expect(phone.ask("retry_order", order_id), phase="unknown")
    expect(phone.ask("cancel", bet["bet_id"], order_id), phase="unknown")
    phone.kill()
    proxy.is_offline, proxy.seen = False, []
    phone.start()
    eventually(lambda: orders() == {order_id: "canceled"} and not saved())
    assert proxy.sends("PUT") == []


def test_pushes_keep_the_bet_current_and_a_missed_one_is_made_up(phone, client, proxy, bet):
    bet_id, proxy.passes_sockets = bet["bet_id"], True
    phone.shows("live", "connection")
    phone.shows("19.00", "bets", bet_id, "value")
    client.publish(market(bet["legs"][0]["market_id"], "4.00"))
    phone.shows("9.50", "bets", bet_id, "value")
    client.cash_out(bet, cashout_stake="2.00")
    phone.shows({"paid": "1.90", "value": "7.60"}, "bets", bet_id)

    proxy.passes_sockets = False
    phone.shows("reconnecting", "connection")
    client.ask(settlement(bet, "lost"))
    proxy.passes_sockets = True
    phone.shows("live", "connection")
    assert phone.ask("state")["bets"][bet_id] == {"paid": "1.90", "value": None}


def test_an_event_gives_the_outcome_when_every_answer_is_lost(phone, proxy, bet, payments):
    proxy.passes_sockets = True
    phone.shows("live", "connection")
    proxy.faults["POST"], proxy.is_offline = [LOSE_ANSWER], True
    tap(phone, bet)
    phone.shows("7.60", "operations", bet["bet_id"], "amount")
    assert payments() == [760]


def test_a_refused_token_is_shown(new_phone, proxy):
    proxy.passes_sockets, proxy.faults["GET"] = True, [HOLD_REQUEST]  # Only the socket can tell.
    new_phone(token="wrong").shows("unauthorized", "connection")
