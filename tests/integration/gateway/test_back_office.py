"""The routes for orders, controls, support and finance."""

from datetime import datetime, timedelta, timezone

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.customer import answered, frames_until, path, refused
from tests.support.waiting import eventually
from tests.support.wallet import FakeWallet

LADDER = {"steps": [{"cashout_stake": 4, "at_least": 7}, {"cashout_stake": 6, "at_least": 20}]}


def pages(reader, route, name, **params):
    found = [answered(reader.get(route, **params))]
    while cursor := found[-1].get("next_cursor"):
        found.append(answered(reader.get(route, **params, cursor=cursor)))
    return found[0], [item for page in found for item in page[name]]


def test_an_order_is_placed_once_shown_in_the_snapshot_and_cancelled(customer, sign_in, client):
    bet = customer.place()
    route = path(bet, "orders", "o/1")
    answered(customer.call("PUT", route, json=LADDER), status="applied", replayed=False)
    client.wait_for("events", type="cashout.committed", bet_id=bet["bet_id"])
    again = answered(customer.call("PUT", route, json=LADDER), replayed=True)["order"]
    expect(again, state="partially_filled", paid="7.60", average_price="1.9")
    assert answered(customer.get(path(bet)), wallet=None)["orders"] == [again]
    other = {"steps": LADDER["steps"][:1]}
    refused(customer.call("PUT", route, json=other), 409, "order_conflict")
    refused(customer.call("PUT", route, json={"steps": []}), 400, "invalid_message", field="steps")
    for method in ("PUT", "DELETE"):
        problem = refused(sign_in().call(method, route, json=LADDER), 404, "bet_not_found")
        assert "order" not in problem["result"]
    expect(answered(customer.call("DELETE", route))["order"], state="canceled", paid="7.60")


@pytest.mark.parametrize(
    ("method", "route", "wrong_scope"),
    [
        ("PUT", "/v1/controls/bet/x", "support"),
        ("PUT", "/v1/policies/all/all", "support"),
        ("GET", "/v1/policies", "support"),
        ("POST", "/v1/bets/x/cashouts/k/reversal", "support"),
        ("GET", "/v1/accounts/x/offers", "operator"),
        ("GET", "/v1/accounts/x/bets", "operator"),
        ("GET", "/v1/ledger", "operator"),
        ("GET", "/v1/accounts/x/attempts", "operators supporter"),
    ],
)
def test_a_back_office_route_needs_its_scope(sign_in, method, route, wrong_scope):
    for caller in (sign_in("x"), sign_in("x", scope=wrong_scope)):
        refused(caller.call(method, route, json={"enabled": False}), 403, "forbidden")


def test_a_control_is_in_force_when_it_is_answered_and_names_who_set_it(customer, sign_in):
    operator, bet = sign_in("night-desk", scope="openid operator"), customer.place()
    route = f"/v1/controls/ACCOUNT/{customer.account_id}"
    off = {"enabled": False, "sequence": 2**60}
    answered(operator.call("PUT", route, json=off), actor="night-desk", **off)
    refused(customer.quote(bet), 409, "offer_unavailable", cause="disabled")
    late = {"enabled": True, "sequence": 7}
    refused(operator.call("PUT", route, json=late), 409, "control_superseded")
    answered(operator.call("PUT", route, json={"enabled": True}), sequence=2**60 + 1)
    customer.offer(bet)


def test_support_sees_every_attempt_from_an_account_and_a_time(customer, sign_in, client):
    support, bet = sign_in(scope="support"), customer.place()
    customer.take(customer.offer(customer.place()), "earlier")
    since = datetime.now(timezone(timedelta(hours=1))).isoformat()
    offer = customer.offer(bet)
    customer.take(offer), customer.take(offer), customer.take(offer, accept="any")
    customer.take(offer, "k2")
    customer.take(offer | {"bet_id": "mistyped"})
    client.ask(messages.cashout(offer, offer_token=None))
    sign_in().take(offer, "a-stranger")

    route = f"/v1/accounts/{customer.account_id}/attempts"
    _, attempts = pages(support, route, "attempts", limit=2, **{"from": since})
    assert [(a["status"], a.get("reason"), a["replayed"]) for a in attempts] == [
        ("committed", None, False),
        ("committed", None, True),
        ("invalid", "idempotency_key_reused", False),
        ("rejected", "already_cashed_out", False),
        ("invalid", "bet_not_found", False),
        ("invalid", "invalid_message", False),
    ]
    expect(attempts[0]["cashout"], amount="19.00")
    assert answered(support.get(f"{route}?from={since}"))["attempts"] == attempts  # A bare plus.
    assert column(answered(support.get(route, to=since))["attempts"], "key") == ["earlier"]
    refused(support.get(route, to="yesterday"), 400, "invalid_message", field="to")
    refused(support.get(route, cursor="x"), 400, "invalid_message", field="cursor")


def test_the_ledger_pages_its_entries_and_totals_them_by_currency(customer, sign_in, client):
    since = {"from": messages.timestamp()}
    euros, yen = customer.place(), customer.place(currency="JPY", stake="1000")
    client.cash_out(euros, cashout_stake="4.00")
    client.cash_out(yen)
    revisions = [messages.settlement(euros, "won", 50 - 10 * n, revision=n) for n in (1, 2)]
    client.answer(client.send_all(revisions)[-1])
    first, entries = pages(sign_in(scope="support"), "/v1/ledger", "entries", limit=1, **since)
    assert column(entries, "amount") == ["7.60", "1900", "24.00", "6.00"]
    expect(entries[-1], debit="customer", event_id=client.events(euros, 4)[-1]["event_id"])
    assert first["totals"] == [
        {
            "currency": "EUR",
            "entries": 3,
            "cashouts": "7.60",
            "settlements": "18.00",
            "net": "25.60",
        },
        {"currency": "JPY", "entries": 1, "cashouts": "1900", "settlements": "0", "net": "1900"},
    ]


def test_the_snapshot_tells_cashed_out_from_in_the_wallet(customer, sign_in, engine):
    bet = customer.place()

    def shown():
        return answered(customer.get(path(bet))).get("wallet")

    start = {"wallet_pay_from": messages.timestamp()}
    with FakeWallet() as wallet, engine.add("notifier", **wallet.settings, **start) as notifier:
        wallet.script(bet, "pending")
        with customer.stream() as socket:
            customer.take(customer.offer(bet, cashout_stake="4.00"))
            assert eventually(shown) == {"state": "in_progress", "credited": "0.00"}
            event_id = engine.client.events(bet, 2)[1]["event_id"]
            eventually(lambda: event_id in wallet.statuses)
            wallet.apply(event_id)
            frames_until(socket, type="transfer.confirmed")
        assert shown() == {"state": "confirmed", "credited": "7.60"}
        notifier.stop()
        customer.take(customer.offer(bet), "k2")
        assert shown() == {"state": "in_progress", "credited": "7.60"}
    attempts = sign_in(scope="support").get(f"/v1/accounts/{customer.account_id}/attempts")
    assert column(answered(attempts)["attempts"], "transfer") == ["confirmed", None]
