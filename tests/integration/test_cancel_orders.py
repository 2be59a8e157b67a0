"""A stop with `cancel_orders` ends the orders that it covers, though no price is near them."""

import pytest
from sqlalchemy import text

from cashout_commit.orders.canceled import maybe_canceled
from cashout_commit.orders.changes import TRIGGER_COLUMNS
from cashout_commit.rules.triggers import Trigger
from cashout_store.database import Database
from tests.integration.test_orders import reaches, step_in_delay
from tests.support.checks import expect
from tests.support.messages import market, new_id, order, timestamp
from tests.support.operator import operate, store_only

FAR_OFF = ("5.00", "15.00")
STOPPED = {"reason": "offer_unavailable", "cause": "disabled"}


def place(client, bet):
    expect(client.ask(placed := order(bet, FAR_OFF)), status="applied")
    return placed


@pytest.mark.parametrize("covered", ["bet", "account", "market", "group", "event"])
def test_it_cancels_and_refuses_only_what_it_covers_even_in_a_suspension(client, covered):
    event_id, group = new_id("event"), new_id("group")
    market_id = client.open_market(event_id=event_id, status="suspended")
    bet = client.place(market_id, groups=[group])
    placed, other = place(client, bet), place(client, client.place())
    ids = bet | {"market_id": market_id, "group_id": group, "event_id": f"event:{event_id}"}
    scope, id_ = covered.replace("event", "group"), ids[f"{covered}_id"]

    client.switch(scope, id_, enabled=False, cancel_orders=True)

    expect(reaches(client, placed, "canceled"), **STOPPED)
    expect(client.ask(order(bet, FAR_OFF)), status="rejected", **STOPPED)
    expect(client.ask(other)["order"], state="working")
    client.switch(scope, id_, enabled=True)
    expect(client.ask(place(client, bet))["order"], state="working")


def test_a_step_in_its_delay_is_not_paid_though_the_stop_is_lifted(engine, client):
    bet, placed, finish = step_in_delay(client, ("5.00", "9.00"))
    client.switch("account", bet["account_id"], enabled=False, cancel_orders=True, note="Asked")
    client.switch("account", bet["account_id"], enabled=True)
    finish()
    expect(reaches(client, placed, "canceled"), paid="0.00", **STOPPED)
    told = operate(store_only(engine), "explain", bet["bet_id"]).stdout
    assert f"on account {bet['account_id']} by trading (Asked) cancels orders" in told


def test_only_a_new_stop_that_holds_cancels(client):
    bet = client.place()
    placed = place(client, bet)

    def send(enabled=False, **fields):
        return client.answer(client.switch("bet", bet["bet_id"], enabled=enabled, **fields))

    expect(send(cancel_orders=True, expires_at=timestamp(-1)), reason="control_expired")
    expect(send(enabled=True, cancel_orders=True), status="applied")
    expect(send(cancel_orders="perhaps"), status="applied", field="cancel_orders")
    expect(send(sequence=5), replayed=False)
    expect(client.ask(placed)["order"], state="working")
    place(client, bet)

    expect(send(sequence=5, cancel_orders=True), replayed=False)
    expect(send(sequence=5, cancel_orders=True), replayed=True)
    expect(reaches(client, placed, "canceled"), **STOPPED)


async def test_what_commit_missed_while_it_was_down_is_done_when_it_starts(new_engine):
    engine = new_engine("quote", "commit")
    client = engine.client
    falling, rising = client.open_market(), client.open_market()
    bets = met, unmet, uncovered = client.place(rising), client.place(), client.place()
    placed = [place(client, bet) for bet in bets]
    client.ask(stop_loss := order(client.place(falling), ("5.00", None, "5.00")))
    engine.replica("commit").stop()
    for bet in (met, unmet):
        client.switch("account", bet["account_id"], enabled=False, cancel_orders=True)
        client.switch("account", bet["account_id"], enabled=True)
    client.publish(market(rising, "1.25"), market(falling, "4.00"))
    async with Database(engine.database_url) as database, database.transaction() as connection:
        rows = await connection.execute(text(f"SELECT {TRIGGER_COLUMNS} FROM order_triggers"))
        found = await maybe_canceled(connection, list(map(Trigger._make, rows)))
    assert {each.bet_id for each in found} == {met["bet_id"], unmet["bet_id"]}

    engine.replica("commit").start()

    assert [reaches(client, each, "canceled")["paid"] for each in placed[:2]] == ["0.00"] * 2
    expect(reaches(client, stop_loss, "filled"), paid="4.75")
    expect(client.ask(placed[2])["order"], state="working")

    client.switch("all", "all", enabled=False, cancel_orders=True)
    expect(reaches(client, placed[2], "canceled"), **STOPPED)
    expect(client.ask(order(uncovered, FAR_OFF)), status="rejected", **STOPPED)

    audit = operate(store_only(engine), "audit")
    assert audit.exit_code == 0, audit.stdout
    engine.stop()
    for table, column in (("orders", "steps"), ("bet_events", "fact")):
        engine.query(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        lowered = f"""regexp_replace(CAST({column} AS text), '(at_most\\w*":\\s*"?)5', '\\14')"""
        engine.query(f"UPDATE {table} SET {column} = CAST({lowered} AS json)")
    audit = operate(store_only(engine), "audit")
    assert "asks for 1 to 400 minor units, records 475" in audit.stdout
    assert "pays 475 minor units, and its evidence allows none" in audit.stdout
