"""Who counts as staff, what they may reverse, and what happens to input that is not known."""

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.customer import answered, path, refused


@pytest.fixture
def operator(sign_in):
    return sign_in(scope="operator finance")


@pytest.fixture
def colleague(sign_in):
    return sign_in(scope="operator")


def reverse(staff, paid, **body):
    return staff.post(f"/v1/cashouts/{paid['cashout_id']}/reversal", json=body)


def put(staff, route, body, **headers):
    return staff.call("PUT", route, json=body, headers=headers)


def test_scopes_in_a_token_of_the_customers_jwks_count_for_nothing(sign_in):
    customer = sign_in(strict=True, scope="finance operator")
    refused(customer.get("/v1/ledger"), 403, "forbidden")
    answered(customer.get("/v1/me"), scopes=[])


def test_a_query_parameter_that_is_not_known_or_has_two_values_is_refused(operator):
    days = "/v1/ledger/days?from=2026-01-01T00:00:00Z&to=2026-01-03T00:00:00Z"
    answered(operator.get(days))
    for more, field in (("tz=America/New_York&group=north", "tz"), ("to=2026-01-02T00:00Z", "to")):
        refused(operator.get(f"{days}&{more}"), 400, "invalid_message", field=field)


@pytest.mark.parametrize("term", ["max_payout", "margn", "delay_seconds"])
def test_a_policy_with_an_unknown_term_is_refused(operator, customer, term):
    route = f"/v1/policies/account/{customer.account_id}"
    answered(put(operator, route, {"margin": "0.5"}))
    refused(put(operator, route, {term: "5"}), 400, "invalid_message", field=term)
    expect(customer.offer(customer.place()), amount="10.00")


def test_a_policy_is_deleted_or_replaced_only_if_it_has_not_changed(operator, customer):
    route = f"/v1/policies/account/{customer.account_id}"
    refused(operator.call("DELETE", route), 404, "policy_not_found")
    refused(put(operator, route, {"margin": "0"}, **{"If-Match": "*"}), 412, "policy_changed")
    first = put(operator, route, {"margin": "0.1"})
    read = {"If-Match": first.headers["ETag"]}
    second = answered(put(operator, route, {"margin": "0.5"}, **read))
    refused(put(operator, route, {"margin": "0"}, **read), 412, "policy_changed")
    refused(operator.call("DELETE", route, headers=read), 412, "policy_changed")
    expect(customer.offer(bet := customer.place()), amount="10.00")

    current = {"If-Match": str(second["sequence"])}
    answered(operator.call("DELETE", route, headers=current), margin=None)
    expect(customer.offer(bet), amount="19.00")
    refused(operator.call("DELETE", route), 404, "policy_not_found")


def test_a_stop_with_an_unknown_field_holds_and_an_order_with_one_is_refused(operator, customer):
    bet, step = customer.place(), {"cashout_stake": "10.00", "at_least": "1.00", "below": "5"}
    placed = put(customer, path(bet, "orders", "o1"), {"steps": [step]})
    refused(placed, 400, "invalid_message", field="steps.0.below")
    stop = put(operator, f"/v1/controls/bet/{bet['bet_id']}", {"enabled": False, "why": "fraud"})
    answered(stop, enabled=False, ignored_fields=["why"])
    refused(customer.quote(bet), 409, "offer_unavailable", cause="disabled")


def test_a_misspelt_stake_or_minimum_is_refused(customer):
    bet = customer.place()
    refused(customer.quote(bet, cashout_steak="4"), 400, "invalid_message", field="cashout_steak")
    tap = customer.take(customer.offer(bet), minimum_amount="20")
    refused(tap, 400, "invalid_message", field="minimum_amount")


def test_a_key_that_fits_a_tap_and_a_step_reverses_neither(operator, customer, client):
    bet = customer.place(stake="1000.00")
    answered(customer.take(customer.offer(bet, cashout_stake="0.01"), key="o1/1"))
    client.ask(messages.order(bet, ("999.99", "1.00"), order_id="o1"))
    fill = client.wait_for("events", bet_id=bet["bet_id"], order_id="o1").body["cashout"]

    refused(operator.post(path(bet, "cashouts", "o1/1", "reversal")), 409, "ambiguous_key")
    listed = answered(operator.get(path(bet, "cashouts")))["cashouts"]
    expect(listed[1], cashout_id=fill["cashout_id"], order_id="o1")
    answered(reverse(operator, fill), status="applied")
    expect(client.events(bet, 6)[-1], wallet_delta="-1899.98")
    refused(reverse(operator, {"cashout_id": "unknown"}), 404, "cashout_not_found")


def test_a_reversals_hold_is_listed_and_lifted_like_a_stop(operator, customer, client):
    bet = customer.place()
    answered(reverse(operator, client.cash_out(bet)["cashout"]), status="applied")
    refused(customer.quote(bet), 409, "offer_unavailable", cause="disabled")
    assert bet["bet_id"] in column(answered(operator.get("/v1/controls"))["controls"], "id")
    answered(put(operator, f"/v1/controls/bet/{bet['bet_id']}", {"enabled": True}))
    answered(reverse(operator, client.cash_out(bet)["cashout"], resume=True), status="applied")
    expect(customer.offer(bet), amount="19.00")


def test_an_operator_cannot_reverse_their_own_cashout(operator, colleague, client, payments):
    bet = operator.place(stake="100.00", odds="2.00")
    paid = client.cash_out(bet)
    client.ask(messages.settlement(bet, "won", "10100.00"))
    route = path(bet, "cashouts", paid["idempotency_key"], "reversal")
    refused(operator.post(route), 403, "own_account")
    answered(colleague.post(route), 202)
    refused(operator.post(route), 403, "own_account")
    assert payments(bet) == [9500]


@pytest.mark.parametrize("is_settled", [True, False])
def test_a_reversal_that_gains_the_customer_money_waits_for_a_second_operator(
    operator, colleague, customer, client, is_settled
):
    bet = customer.place()
    paid = client.cash_out(bet)["cashout"]
    if is_settled:
        client.ask(messages.settlement(bet, "won", "40.00"))
    else:
        client.publish(messages.market(bet["legs"][0]["market_id"], result={"won": True}))
    for _ in range(2):
        asked = reverse(operator, paid, note="Wrong price")
        answered(asked, 202, status="pending", reason="approval_needed")
    [listed] = answered(colleague.get(path(bet, "cashouts")))["cashouts"]
    expect(listed["reversal_request"], actor=operator.account_id, note="Wrong price")
    assert "reversal" not in listed

    answered(reverse(colleague, paid), status="applied", replayed=False)
    [listed] = answered(colleague.get(path(bet, "cashouts")))["cashouts"]
    expect(listed["reversal"], actor=operator.account_id, approved_by=colleague.account_id)
    assert client.wallet(bet, 3 + is_settled) == (40 if is_settled else 0)


@pytest.mark.parametrize("obstacle", ["not eligible", "in doubt", "starting price"])
def test_a_leg_that_has_won_needs_a_second_operator_even_with_no_offer(
    operator, customer, client, obstacle
):
    bet = customer.place(market_id := client.open_market())
    paid = client.cash_out(bet)["cashout"]
    client.publish(messages.market(market_id, result={"won": True}))
    if obstacle == "in doubt":
        client.publish(messages.market(market_id) | {"status": "unheard of"})
    else:
        at_starting_price = messages.amendment(bet, messages.leg(market_id, "SP"))
        ineligible = {"legs": None, "eligible": False} if obstacle == "not eligible" else {}
        expect(client.ask(at_starting_price | ineligible), status="applied")
    answered(reverse(operator, paid), 202, reason="approval_needed")


def test_a_repeat_of_a_stop_or_a_policy_that_is_no_longer_in_force_says_so(operator, customer):
    route, stop = f"/v1/controls/account/{customer.account_id}", {"enabled": False, "sequence": 7}
    for body in (stop, stop, {"enabled": True}):
        answered(put(operator, route, body))
    refused(put(operator, route, stop), 409, "control_superseded")

    route, cap = route.replace("controls", "policies"), {"max_amount": {"EUR": 5}, "sequence": 1}
    for body in (cap, cap, {"margin": "0.1"}):
        answered(put(operator, route, body))
    refused(put(operator, route, cap), 409, "policy_superseded")


def test_the_highest_sequence_blocks_no_later_lift_or_stop(operator, customer):
    route, bet = f"/v1/controls/account/{customer.account_id}", customer.place()
    answered(put(operator, route, {"enabled": True, "sequence": 2**63 - 1}))
    for stop in ({"sequence": 2**63 - 1}, {}, {}):
        answered(put(operator, route, {"enabled": False} | stop))
        refused(customer.quote(bet), 409, "offer_unavailable", cause="disabled")
        answered(put(operator, route, {"enabled": True}))
        expect(customer.offer(bet), amount="19.00")
