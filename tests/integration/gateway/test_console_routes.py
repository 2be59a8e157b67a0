"""Who may call the staff's routes, what customers cannot see, and controls that expire."""

import json
import re

from tests.support import messages
from tests.support.checks import column
from tests.support.customer import answered, frames_until, path, refused
from tests.support.waiting import until_past

CUSTOMERS_ROUTES = {
    "GET /v1/me",
    "GET /v1/bets",
    "GET /v1/bets/{bet_id}",
    "POST /v1/bets/{bet_id}/quotes",
    "POST /v1/bets/{bet_id}/cashouts",
    "GET /v1/bets/{bet_id}/cashouts/{key}",
    "PUT /v1/bets/{bet_id}/orders/{order_id}",
    "DELETE /v1/bets/{bet_id}/orders/{order_id}",
}


def test_every_other_route_needs_its_scope(sign_in):
    callers = {scope: sign_in(scope=scope) for scope in ("", "finance", "support", "operator")}
    paths = callers[""].get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {route}" for route in paths for method in paths[route]}
    assert len(routes - CUSTOMERS_ROUTES) >= 17
    for method, route in map(str.split, routes - CUSTOMERS_ROUTES):
        url = re.sub(r"\{\w+\}", "bet", route)
        allowed = {
            s for s, caller in callers.items() if caller.call(method, url).status_code != 403
        }
        if route.startswith("/v1/ledger"):
            assert allowed == {"finance", "support"}, route
        elif route == "/v1/report":
            assert allowed == {"finance"}, route
        elif route.startswith(("/v1/accounts", "/v1/search")):
            assert allowed == {"support"}, route
        else:
            assert allowed == {"operator"}, route


def test_no_customers_route_or_frame_shows_a_margin(customer, client):
    client.set_policies(messages.policy("account", customer.account_id, margin="0.0777"))
    market_id = client.open_market(delay_seconds=0.1)
    with customer.stream() as socket:
        bet = customer.place(market_id)
        offer = customer.offer(bet, cashout_stake="5.00")
        pending = answered(customer.take(offer), 202)
        until_past(pending["due_at"])
        client.publish(messages.market(market_id, "4.00"))
        frames = frames_until(socket, type="cashout.rejected")
        order = {"steps": [{"cashout_stake": "1.00", "at_least": "0.01"}]}
        placed = customer.call("PUT", path(bet, "orders", "o1"), json=order)
        frames += frames_until(socket, type="cashout.committed")
        seen = [
            placed,
            customer.call("DELETE", path(bet, "orders", "o1")),
            customer.take(offer),
            customer.take(offer, "k2"),
            customer.operation(bet),
            customer.get(path(bet)),
            customer.get("/v1/bets"),
        ]
        # Amounts and events come in no fixed order, so only a new price is sure to bring a frame.
        client.publish(messages.market(market_id, "3.00"))
        frames += frames_until(socket, type="bet.indicative")
    text = json.dumps([offer, pending, frames, [response.json() for response in seen]])
    assert '"current_amount": "4.61"' in text
    assert re.findall("margin|0\\.0777|pricing|evidence|polic", text) == []


def test_a_socket_can_watch_no_other_accounts_bet(sign_in):
    other, customer = sign_in().place(), sign_in()
    with customer.stream() as socket:
        socket.send("not a watch")
        socket.send(json.dumps({"type": "watch", "bet_ids": [other["bet_id"]]}))
        own = customer.place()
        frames = frames_until(socket, type="bet.indicative", bet_id=own["bet_id"])
        frames += frames_until(socket, type="stream.heartbeat")
    assert other["bet_id"] not in column(frames, "bet_id")


def test_a_switch_off_ends_when_it_expires_and_stays_in_the_history(sign_in, customer):
    trader, bet = sign_in(scope="operator"), customer.place()
    route, since = f"/v1/controls/bet/{bet['bet_id']}", messages.timestamp(-1)

    def listed(**query):
        controls = answered(trader.get("/v1/controls", **query, **{"from": since}))["controls"]
        return [control["note"] for control in controls if control["id"] == bet["bet_id"]]

    body = {"enabled": False, "note": "a drill", "expires_at": messages.timestamp(-1)}
    refused(trader.call("PUT", route, json=body), 400, "invalid_message", field="expires_at")
    body["expires_at"] = messages.timestamp(4)
    answered(trader.call("PUT", route, json=body), note="a drill")
    refused(customer.quote(bet), 409, "offer_unavailable", cause="disabled")
    assert listed() == ["a drill"]

    until_past(body["expires_at"])

    assert customer.offer(bet)["amount"] == "19.00"
    assert (listed(), listed(history=True)) == ([], ["a drill"])
    answered(trader.call("PUT", route, json={"enabled": False, "sequence": 42}))
    too_low = trader.call("PUT", route, json={"enabled": True, "sequence": 42})
    refused(too_low, 409, "control_superseded")


def test_totals_by_day_need_a_period_of_at_most_92_days(sign_in):
    period = {"from": "2026-01-01T00:00Z", "to": "2026-06-01T00:00Z"}
    refused(sign_in(scope="finance").get("/v1/ledger/days", **period), 400, "invalid_message")
