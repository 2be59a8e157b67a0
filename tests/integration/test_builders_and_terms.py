"""Bet builders, boosts, the grace period and the extra delay, through the services."""

import json
from datetime import datetime, timedelta

import pytest

from tests.support import messages
from tests.support.checks import expect
from tests.support.documented import code_blocks
from tests.support.feed import LiveMarket
from tests.support.messages import cashout, market
from tests.support.operator import operate, store_only
from tests.support.waiting import until_past


def open_builder(client, *part_ids, **fields):
    parts = [{"market_id": each, "selection_id": "home"} for each in part_ids]
    return client.open_market(depends_on=parts, **fields)


def explained(engine, bet):
    done = operate(store_only(engine), "explain", bet["bet_id"])
    assert done.exit_code == 0, done.stderr
    return " ".join(done.stdout.split())


def test_a_builder_stops_with_a_part_and_is_paid_once_the_part_is_back(engine, client):
    event_id = messages.new_id("event")
    result, goals = client.open_market(event_id=event_id), client.open_market()
    builder = open_builder(client, result, goals)
    bet, double = client.place(builder), client.place(builder, client.open_market())
    related = client.place(builder, client.open_market(event_id=event_id))
    expect(client.quote(related), cause="related_legs")

    offer = client.offer(bet)
    client.publish(market(goals, status="suspended"))
    expect(client.ask(cashout(offer)), status="rejected", cause="market_suspended")
    expect(client.quote(double), cause="market_suspended")
    client.publish(market(goals))
    for covered in (("market", goals), ("group", f"event:{event_id}")):
        client.switch(*covered, enabled=False)
        expect(client.quote(bet), cause="disabled")
        client.switch(*covered, enabled=True)

    client.publish(market(goals, result={"won": False, "void_factor": 1}), market(builder))
    expect(client.quote(bet), cause="price_missing")
    client.publish(market(builder, "1.60"))
    assert client.try_to_cash_out(bet) == "23.75"
    assert f"depends on home in {goals}, lost, with 1 void" in explained(engine, bet)
    client.publish(market(result, result={"won": False}))
    expect(client.quote(double), cause="bet_lost")


@pytest.mark.parametrize("in_the_delay", ["nothing", "a goal", "other parts"])
def test_a_builder_waits_out_a_parts_delay_and_needs_a_price_from_after_it(client, in_the_delay):
    part = client.open_market(delay_seconds=0.2)
    bet = client.place(builder := open_builder(client, part))
    sent = client.send(cashout(expect(client.offer(bet), delay_seconds=0.2), accept="any"))
    until_past(expect(client.answer(sent), status="pending")["due_at"])
    if in_the_delay == "a goal":
        client.publish(market(part, delay_seconds=0.2, status="suspended"))
    client.publish(market(part, delay_seconds=0.2))
    others = {"depends_on": []} if in_the_delay == "other parts" else {}
    client.publish(market(builder, "4.00", **others))
    answer = client.final_answer(sent)
    if in_the_delay == "nothing":
        expect(answer["cashout"], amount="9.50")
    else:
        expect(answer, status="rejected", cause="market_suspended")


def test_a_boosted_bet_is_taken_back_in_its_grace_period_and_then_loses_the_margin(engine, client):
    market_id, group = client.open_market(), messages.new_id("brand")
    client.set_policies(messages.policy("group", group, grace_seconds=600))
    slip = {"groups": [group], "legs": [messages.leg(market_id, "3.00", base_odds="2.00")]}
    new, drifted = (client.place(market_id, **slip) for _ in range(2))
    old = client.place(market_id, placed_at=messages.timestamp(-601), **slip)

    offer = expect(client.offer(drifted), amount="10.00")
    expect(offer["legs"][0], odds="3.00", base_odds="2.00")
    assert [client.try_to_cash_out(bet) for bet in (new, old)] == ["10.00", "9.50"]
    client.publish(market(market_id, "2.01"))
    expect(client.ask(cashout(offer)), reason="price_changed", current_amount="9.45")
    story = explained(engine, new)
    assert "taken at 3.00, priced at 2.00 without its boost" in story
    assert f"grace period of 600 s, from policy group:{group}" in story


def test_the_guides_sharp_customer_waits_longer_and_has_no_grace_period(engine, client):
    [example] = (each for each in code_blocks("json", "trading.md") if "extra_delay" in each)
    policy, group = json.loads(example), messages.new_id("brand")
    client.set_policies(policy, messages.policy("group", group, grace_seconds=600))
    sharp = {"account_id": policy["id"], "groups": [group]}
    expect(client.offer(client.place(odds="2.00", **sharp)), amount="9.50", delay_seconds=0)

    with LiveMarket(client) as live:
        expect(client.offer(client.place(live.market_id)), delay_seconds=1)
        bet = client.place(live.market_id, **sharp)
        sent = client.send(cashout(expect(client.offer(bet), delay_seconds=4)))
        paid = expect(client.final_answer(sent), status="committed")["cashout"]
    began_at = datetime.fromisoformat(client.events(bet, 3)[1]["occurred_at"])
    assert datetime.fromisoformat(paid["committed_at"]) >= began_at + timedelta(seconds=4)
    assert "with 3 s added by a policy" in explained(engine, bet)
