"""When in doubt, no offer: weak evidence stops cashouts, and only strong evidence resumes them."""

import json
from datetime import datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cashout_contracts.markets import MarketUpdated
from tests.support.checks import expect
from tests.support.in_play import PendingCashout
from tests.support.messages import control, leg, market, new_id, order, timestamp
from tests.support.operator import operate
from tests.support.waiting import eventually


def in_microseconds(update):
    return update | {"sequence": update["sequence"] * 1000}


def metric(engine, name):
    families = text_string_to_metric_families(engine.replica("quote").get("/metrics")[1])
    return next(s.value for family in families for s in family.samples if s.name == name)


def reset_market(engine, *arguments):
    return operate(engine.settings, "reset-market", *arguments)


@pytest.mark.parametrize("order_", [1, -1], ids=["in order", "reversed"])
@pytest.mark.parametrize("status", ["suspended", "closed"])
def test_a_later_halt_takes_effect_whatever_its_sequence(client, status, order_):
    market_id = new_id("market")
    bet = client.place(market_id)
    too_high = in_microseconds(market(market_id, as_of=timestamp(-1)))
    client.publish(*[too_high, market(market_id, status=status)][::order_])
    expect(client.quote(bet), cause=f"market_{status}")
    client.publish(market(market_id), too_high)
    expect(client.quote(bet), cause=f"market_{status}")


def test_a_halt_with_a_low_sequence_refuses_a_cashout_in_its_delay(client):
    tap = PendingCashout(client, feed={"sequence": 10**16, "as_of": timestamp(-2)})
    reopened = tap.update(sequence=10**16 + 1, as_of=timestamp(-0.5))
    client.publish(reopened, tap.update(status="suspended", as_of=timestamp(-1)))
    expect(tap.finish(sequence=10**16 + 2), status="rejected", cause="market_suspended")


def test_a_stuck_market_raises_an_alert_and_a_reset_frees_it(engine, client):
    market_id = new_id("market")
    bet = client.place(market_id)
    history = [market(market_id, as_of=timestamp(seconds)) for seconds in range(-9, -5)]
    history.append(in_microseconds(market(market_id, as_of=timestamp(-5))))
    client.publish(*history, *history)
    assert market_id not in reset_market(engine).stdout

    history += [market(market_id, "3.00", as_of=timestamp(seconds)) for seconds in (-3, -2, -1)]
    client.publish(*history)
    assert f"{market_id}: 3 updates lost" in reset_market(engine).stdout
    eventually(lambda: metric(engine, "cashout_stuck_markets"), "the alert's metric")

    assert reset_market(engine, market_id).exit_code == 0
    client.publish(*history)
    expect(client.quote(bet), cause="market_suspended")
    client.publish(*history, market(market_id, "4.00"), *history)
    expect(client.quote(bet), amount="9.50")
    assert market_id not in reset_market(engine).stdout
    assert reset_market(engine, new_id("market")).exit_code == 1


def test_a_reset_refuses_the_cashout_in_its_delay_and_no_later_one(engine, client):
    tap = PendingCashout(client, feed={"sequence": 10**16})
    client.publish(tap.update_in_delay(sequence=10**16 - 1, status="suspended"))
    reset_market(engine, tap.market_id)
    expect(tap.finish(), status="rejected", cause="market_suspended")
    expect(PendingCashout(client, tap.market_id).finish(), status="committed")


@pytest.mark.parametrize("together", [True, False], ids=["one batch", "several batches"])
@pytest.mark.parametrize(
    ("before", "odds"),
    [
        pytest.param(lambda name: [market(name, selections=[])], "1.05", id="left out"),
        pytest.param(lambda _: [b"{"], "1.05", id="unreadable"),
        pytest.param(lambda _: [None], "1.05", id="tombstone"),
        pytest.param(lambda name: [market(name, "5.00")], "1.05", id="two steps"),
        pytest.param(lambda _: [], "2.00", id="exactly the factor"),
    ],
)
def test_a_jump_fills_no_order_however_it_comes(client, before, odds, together):
    market_id = client.open_market("20.00")
    bet = client.place(market_id, odds="20.00")
    updates = [*before(market_id), market(market_id, odds)]
    for batch in [updates] if together else [[update] for update in updates]:
        client.publish(*batch, key=market_id)
    expect(client.quote(bet), cause="price_missing")
    expect(client.ask(order(bet, ("10.00", "90.00")))["order"], state="working")
    client.publish(market(market_id, "20.00"))
    expect(client.quote(bet), amount="9.50")


def test_an_order_waits_after_a_suspension_and_then_fills_with_no_update(client):
    market_id = client.open_market("20.00")
    bet = client.place(market_id, odds="20.00")
    client.ask(order(bet, ("10.00", "90.00")))
    suspended, reopened = market(market_id, status="suspended"), market(market_id, "1.05")
    client.publish(suspended, reopened)
    fill = client.wait_for("events", bet_id=bet["bet_id"], type="cashout.committed").body
    waited = datetime.fromisoformat(fill["occurred_at"]) - datetime.fromisoformat(reopened["as_of"])
    assert waited >= timedelta(seconds=3)


@pytest.mark.parametrize(
    ("scope", "batches"),
    [
        *((scope, [[0], [1]]) for scope in ("all", "group", "market", "account", "bet")),
        ("market", [[0, 1]]),
    ],
)
def test_a_control_that_goes_off_and_on_in_the_delay_refuses_the_cashout(client, scope, batches):
    group = new_id("group")
    tap = PendingCashout(client, feed={"groups": [group]})
    ids = {"all": "all", "group": group, "market": tap.market_id}
    id_ = ids.get(scope) or tap.bet[f"{scope}_id"]
    off_and_on = [control(scope, id_, False), control(scope, id_, True)]
    for batch in batches:
        client.publish(*(off_and_on[n] for n in batch), topic="controls", key=id_)
    expect(tap.finish(), status="rejected", cause="disabled")

    later = PendingCashout(client, tap.market_id)
    client.publish(*off_and_on, topic="controls", key=id_)
    expect(later.finish(), status="committed")


def test_a_lift_that_loses_to_a_stored_sequence_is_counted(engine, client):
    name, account = "cashout_ignored_controls_total", new_id("account")
    before = metric(engine, name)
    off = control("account", account, False)
    client.publish(in_microseconds(off), topic="controls", key=account)
    assert metric(engine, name) == before
    client.switch("account", account, enabled=True)
    assert metric(engine, name) == before + 1
    assert "control ignored" in engine.replica("quote").output()


@pytest.mark.parametrize("order_", [1, -1], ids=["in order", "reversed"])
def test_an_update_with_no_groups_keeps_them_and_an_empty_list_clears_them(client, order_):
    market_id, group = new_id("market"), new_id("group")
    bet = client.place(market_id)
    client.switch("group", group, enabled=False)
    client.publish(*[market(market_id, groups=[group]), market(market_id)][::order_])
    expect(client.quote(bet), cause="disabled")
    built = MarketUpdated(**market(market_id))
    assert built.groups == ()
    client.publish(built.to_json(), built.model_dump_json().encode(), key=market_id)
    expect(client.quote(bet), cause="disabled")
    client.publish(json.loads(MarketUpdated(**market(market_id, groups=[])).to_json()))
    expect(client.quote(bet), amount="19.00")


def test_an_each_way_bet_whose_place_is_not_given_gets_no_offer(client):
    expect(client.quote(client.place(each_way=True)), cause="not_eligible")


def double_with_a_result(client, *, won):
    """Its first leg, taken at 11.00, is decided. Its second was taken at 4.00, and is at 2.00."""
    decided = market(status="closed", result={"won": won})
    client.publish(decided)
    legs = [leg(decided["market_id"], "11.00"), leg(client.open_market())]
    return client.place(legs[1]["market_id"], legs=legs), decided


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"delay_seconds": "soon"}, "market_suspended"), ({"sequence": 1}, "price_stale")],
    ids=["unreadable", "lost on sequence"],
)
def test_a_result_gives_no_offer_once_a_later_update_has_been_missed(client, fault, cause):
    bet, decided = double_with_a_result(client, won=True)
    expect(client.offer(bet), amount="209.00")
    late = market(decided["market_id"], status="closed", result={"won": True})
    correction = market(decided["market_id"], status="closed", result={"won": False})
    client.publish(correction | fault)
    expect(client.quote(bet), cause=cause)
    client.publish(decided, late, None, key=decided["market_id"])
    expect(client.quote(bet), cause=cause)
    client.publish(correction)
    expect(client.quote(bet), cause="bet_lost")


def test_a_result_that_is_in_doubt_ends_no_order(client):
    bet, decided = double_with_a_result(client, won=False)
    correction = market(decided["market_id"], status="closed", result={"won": True})
    client.publish(correction | {"delay_seconds": "soon"})
    expect(client.ask(order(bet, ("10.00", "200.00")))["order"], state="working")
    client.publish(correction)
    client.wait_for("events", bet_id=bet["bet_id"], wallet_delta="209.00")


def test_a_feed_that_restarts_at_sequence_1_stops_offers_at_its_first_update(client):
    market_id = client.open_market()
    bet = client.place(market_id)
    client.publish(market(market_id, "15", sequence=1, delay_seconds=5))
    expect(client.quote(bet), cause="price_stale")
    client.publish(market(market_id, "15", delay_seconds=5))
    expect(client.offer(bet), amount="2.53", delay_seconds=5)


def test_an_update_that_is_only_late_raises_no_doubt(client):
    late = market(odds="3.00", as_of=timestamp(-1))
    client.publish(market(late["market_id"]), late)
    expect(client.offer(client.place(late["market_id"])), amount="19.00")


@pytest.mark.parametrize(
    ("age_seconds", "starts_in_seconds", "cause"),
    [(540, None, "price_stale"), (30, None, None), (540, 3600, None), (0, -1, "price_stale")],
)
def test_a_price_with_no_delay_needs_a_sign_that_play_has_not_begun(
    client, age_seconds, starts_in_seconds, cause
):
    starts_at = starts_in_seconds and timestamp(starts_in_seconds)
    bet = client.place(client.open_market(as_of=timestamp(-age_seconds), starts_at=starts_at))
    expect(client.quote(bet), cause=cause)


def test_a_market_keeps_its_start_and_after_it_has_offers_only_with_a_delay(client):
    market_id = client.open_market(starts_at=timestamp(-1))
    bet = client.place(market_id)
    client.publish(market(market_id, starts_at=None))
    expect(client.quote(bet), cause="price_stale")
    client.publish(market(market_id, starts_at=None, delay_seconds=5))
    expect(client.offer(bet), amount="19.00", delay_seconds=5)
    client.publish(market(market_id, starts_at=None, status="closed", result={"won": True}))
    expect(client.offer(client.place(market_id, client.open_market())), amount="76.00")
