"""The shared engine tries each webhook four times."""

import base64
import hmac
import threading
import time
from itertools import repeat

from tests.support import messages
from tests.support.checks import expect
from tests.support.waiting import eventually, until_past
from tests.support.webhooks import HANG_UP


def test_a_webhook_is_the_event_signed_as_standard_webhooks_says(client, webhooks):
    bet = client.place(account_id="Zoë")
    client.cash_out(bet)
    calls = sorted(webhooks.calls(bet, 2), key=lambda call: call.event["bet_version"])
    assert [call.event for call in calls] == client.events(bet, 2)
    key = base64.b64decode(webhooks.secret.removeprefix("whsec_"))
    for call in calls:
        event_id, sent_at = call.headers["webhook-id"], call.headers["webhook-timestamp"]
        digest = hmac.digest(key, f"{event_id}.{sent_at}.".encode() + call.raw, "sha256")
        assert (
            f"v1,{base64.b64encode(digest).decode()}" in call.headers["webhook-signature"].split()
        )
        assert event_id == call.event["event_id"]
        assert abs(time.time() - int(sent_at)) < 300
        assert call.headers["content-type"] == "application/json"


def test_a_trace_context_outlasts_the_in_play_delay_and_reaches_the_webhook(client, webhooks):
    trace = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01", "tracestate": "rojo=00f0"}
    market_id = client.open_market(delay_seconds=0.2)
    bet = client.place(market_id)
    until_past(client.ask(messages.cashout(client.offer(bet)), headers=trace)["due_at"])
    client.send(messages.market(market_id, delay_seconds=0.2))
    headers = {call.event["type"]: call.headers for call in webhooks.calls(bet, 3)}
    expect(headers["cashout.committed"], **trace)
    assert "tracestate" not in headers["bet.registered"]


def test_a_webhook_is_tried_until_it_is_taken_or_its_tries_are_spent(client, webhooks):
    flaky, dead = messages.bet(), messages.bet()
    webhooks.answer(flaky, [HANG_UP, 302, 204])
    webhooks.answer(dead, repeat(500))
    client.send_all([flaky, dead])
    webhooks.calls(flaky, 3)
    webhooks.calls(dead, 4)

    # A later webhook's whole run of tries gives any further try of these two the time to show.
    later = messages.bet()
    webhooks.answer(later, [503] * 3)
    client.send(later)
    webhooks.calls(later, 4)
    assert [call.status for call in webhooks.calls(flaky)] == [HANG_UP, 302, 204]
    assert len(webhooks.calls(dead)) == 4
    assert len({(call.headers["webhook-id"], call.raw) for call in webhooks.calls(dead)}) == 1


def test_an_account_whose_calls_hang_holds_up_no_other(engine, client, webhooks):
    account_id, released = messages.new_id("account"), threading.Event()
    slow = [messages.bet(account_id=account_id) for _ in range(70)]

    def slow_answer():
        released.wait()
        yield 200

    def deliveries(*bets):
        statement = "SELECT state, tries FROM deliveries WHERE bet_id = ANY($1)"
        return engine.query(statement, [bet["bet_id"] for bet in bets])

    for bet in slow:
        webhooks.answer(bet, slow_answer())
    try:
        client.send_all(slow)
        eventually(lambda: len(deliveries(*slow)) == 70, "the slow webhooks")
        other = client.place()
        eventually(lambda: deliveries(other) == [{"state": "delivered", "tries": 1}], "the other")
        assert deliveries(*slow) == [{"state": "waiting", "tries": 0}] * 70
    finally:
        released.set()
    for bet in slow:
        webhooks.calls(bet, 1)


def test_a_second_copy_of_an_event_is_not_delivered_again(client, webhooks):
    bet = client.place()
    webhooks.calls(bet, 1)
    event = client.wait_for("events", bet_id=bet["bet_id"])
    copy = client.send(event.value, topic="events", key=event.key, headers=event.headers)
    client.wait_acknowledged(copy)
    client.cash_out(bet)
    assert [call.event["bet_version"] for call in webhooks.calls(bet, 2)] == [1, 2]
