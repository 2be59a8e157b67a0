"""Policies, evidence, the log of offers and reversals, as staff and customers see them."""

import json

from tests.integration.gateway.test_back_office import pages
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.customer import answered, frames_until, path, refused
from tests.support.messages import leg
from tests.support.waiting import eventually


def test_a_policy_is_in_force_for_the_gateway_quote_and_commit_once_answered(customer, sign_in):
    operator, bet = sign_in("desk", scope="operator"), customer.place()
    route, since = f"/v1/policies/account/{customer.account_id}", {"from": messages.timestamp()}
    terms = {"margin": "0.10", "max_amount": {"EUR": "500.00"}}
    with customer.stream() as socket:
        frames_until(socket, indicative={"amount": "19.00", "delay_seconds": 0})
        stored = answered(operator.call("PUT", route, json=terms), actor="desk", **terms)
        frames_until(socket, indicative={"amount": "18.00", "delay_seconds": 0})
    expect(answered(customer.get(path(bet)))["indicative"], amount="18.00")
    tap = customer.take(customer.offer(bet, cashout_stake="5.00"), accept="any")
    expect(answered(tap)["cashout"], amount="9.00")
    assert answered(operator.get("/v1/policies", **since))["policies"] == [stored]

    late = {"margin": "0.2", "sequence": stored["sequence"]}
    refused(operator.call("PUT", route, json=late), 409, "policy_superseded")
    refused(operator.call("PUT", route, json={"margin": 5}), 400, "invalid_message", field="margin")
    refused(operator.call("PUT", "/v1/policies/bet/b", json={}), 400, "invalid_message")
    answered(operator.call("PUT", route, json={}), margin=None)
    expect(customer.offer(bet), amount="9.50")
    assert answered(operator.get("/v1/policies", **since))["policies"] == []
    _, history = pages(operator, "/v1/policies", "policies", history=True, limit=1, **since)
    assert column(history, "margin") == ["0.10", None]


def test_support_sees_what_priced_each_cashout_and_the_customer_never_does(
    customer, sign_in, client
):
    market_id = client.open_market()
    bet = customer.place(market_id)
    client.set_policies(set_ := messages.policy("market", market_id, margin="0.0417"))
    with customer.stream() as socket:
        paid = customer.take(customer.offer(bet, cashout_stake="4.00"), "paid")
        outdated = customer.offer(bet)
        client.publish(update := messages.market(market_id, "2.50"))
        fell = customer.take(outdated, "fell")
        customer.take(outdated | {"offer_token": "forged"}, "forged")
        step = {"steps": [{"cashout_stake": 1, "at_least": 1}]}
        customer.call("PUT", path(bet, "orders", "o"), json=step)
        frames = frames_until(socket, type="cashout.committed", order_id="o")
    responses = paid, fell, customer.get(path(bet)), customer.operation(bet, "fell")
    shown = json.dumps([frames, outdated, *(response.text for response in responses)])
    assert "0.0417" not in shown
    assert "margin" not in shown

    route = f"/v1/accounts/{customer.account_id}/attempts"
    paid, fell, forged, placed = answered(sign_in(scope="support").get(route))["attempts"]
    policies = {"margin": {"scope": "market", "id": market_id, "sequence": set_["sequence"]}}
    expect(paid["pricing"], margin="0.0417", policies=policies, current_amount="7.66")
    expect(fell["pricing"], quoted_amount="11.49", current_amount="9.19")
    expect(fell["pricing"]["legs"][0], current_odds="2.50", sequence=update["sequence"])
    expect(forged, pricing=None, no_pricing="not_priced")
    expect(expect(placed["steps"][0], key="o/1")["pricing"], current_amount="1.53")


def test_support_sees_the_offers_that_were_made_and_refused(customer, sign_in, engine, client):
    support, bet = sign_in(scope="support"), customer.place()
    route = f"/v1/accounts/{customer.account_id}/offers"
    offer = customer.offer(bet)
    client.switch("bet", bet["bet_id"], enabled=False)
    customer.quote(bet)
    client.send(b"not an answer", topic="quotes")
    sign_in().quote(bet)
    with engine.add("notifier"):
        eventually(lambda: len(answered(support.get(route))["offers"]) == 2, "both answers")
        client.dead_letter(b"not an answer")
    _, (made, denied) = pages(support, route, "offers", limit=1)
    expect(made, type="quote.offered", amount="19.00", expires_at=offer["expires_at"])
    expect(denied, type="quote.unavailable", bet_id=bet["bet_id"], cause="disabled")
    assert offer["offer_token"] not in str(engine.query("SELECT answer FROM offers"))

    with engine.add("notifier", offer_retention_days=0):
        eventually(lambda: not engine.query("SELECT FROM offers"), "the log to be deleted")


def test_an_operator_reverses_a_cashout_once_by_its_key(customer, sign_in):
    staff, bet = sign_in("desk", scope="operator support"), customer.place()
    since, route = {"from": messages.timestamp()}, path(bet, "cashouts", "k/1", "reversal")
    refused(staff.post(route), 404, "cashout_not_found")
    paid = answered(customer.take(customer.offer(bet), "k/1"))["cashout"]
    note = {"note": "palpable\nerror"}
    answered(staff.post(route, json=note), status="applied", cashout_id=paid["cashout_id"])
    answered(staff.post(route), status="applied", replayed=True)

    snapshot = answered(customer.get(path(bet)), state="open", last_cashout=None)
    answered(customer.operation(bet, "k/1"), status="committed", cashout=paid)
    account = f"/v1/accounts/{customer.account_id}"
    assert answered(staff.get(f"{account}/bets"))["bets"] == [snapshot]
    [attempt] = answered(staff.get(f"{account}/attempts"))["attempts"]
    expect(attempt["reversal"], actor="desk", **note)
    ledger = answered(staff.get("/v1/ledger", **since))
    expect(ledger["entries"][-1], source=f"reversal:{paid['cashout_id']}", debit="customer")
    expect(ledger["totals"][0], entries=2, cashouts="0.00", settlements="0.00", net="0.00")


def test_a_snapshot_shows_what_kind_of_bet_it_is(customer, client):
    win, place = client.open_market(), client.open_market(result={"won": True})
    legs = [leg(win, "SP", banker=True, place=leg(place, "2.00"))]
    bet = customer.place(win, legs=legs, each_way=True, free_bet=True)
    snapshot = answered(customer.get(path(bet)), each_way=True, free_bet=True)
    expect(snapshot["indicative"], cause="not_eligible")
    [shown] = snapshot["legs"]
    expect(shown, starting_price=True, banker=True, place=leg(place, "2.00", result="won"))


def test_a_bet_in_shadow_is_priced_for_staff_and_not_for_its_customer(customer, sign_in):
    staff, bet = sign_in("desk", scope="operator support"), customer.place()
    route = f"/v1/policies/account/{customer.account_id}"
    disabled = {"reason": "offer_unavailable", "cause": "disabled", "delay_seconds": 0}
    with customer.stream() as socket:
        frames_until(socket, indicative={"amount": "19.00", "delay_seconds": 0})
        answered(staff.call("PUT", route, json={"shadow": True}), shadow=True)
        frames_until(socket, indicative=disabled)
    answered(customer.get(path(bet)), indicative=disabled)
    assert column(answered(customer.get("/v1/bets"))["bets"], "indicative") == [disabled]
    refused(customer.quote(bet, indicative=True), 409, "offer_unavailable", cause="disabled")

    [seen] = answered(staff.get(f"/v1/accounts/{customer.account_id}/bets"))["bets"]
    expect(seen["indicative"], amount="19.00", shadow=True)
    answered(staff.call("DELETE", route))


def test_a_stop_that_cancels_orders_is_listed_as_one_and_a_lift_never_is(customer, sign_in):
    operator, bet = sign_in("desk", scope="operator"), customer.place()
    route, since = f"/v1/controls/account/{customer.account_id}", {"from": messages.timestamp()}
    stop_loss = {"steps": [{"cashout_stake": "5.00", "at_most": "4.00"}]}
    answered(customer.call("PUT", path(bet, "orders", "before"), json=stop_loss))

    stop = {"enabled": False, "cancel_orders": True}
    stored = answered(operator.call("PUT", route, json=stop), **stop)

    assert answered(operator.get("/v1/controls", **since))["controls"] == [stored]
    assert customer.call("PUT", path(bet, "orders", "during"), json=stop_loss).status_code == 409
    answered(operator.call("PUT", route, json=stop | {"enabled": True}), cancel_orders=None)
    history = answered(operator.get("/v1/controls", history=True, **since))["controls"]
    assert column(history, "cancel_orders") == [True, None]
    orders = answered(customer.get(path(bet)))["orders"]
    assert column(orders, "state") == ["rejected", "canceled"]
