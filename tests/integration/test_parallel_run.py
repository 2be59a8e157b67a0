"""Running beside another system: shadow, indicative quotes, and what that system has paid."""

from decimal import Decimal

import pytest

from cashout_client.backend import engine as engine_module
from tests.support import messages
from tests.support.backend import backend
from tests.support.checks import column, expect
from tests.support.operator import operate, store_only
from tests.support.waiting import eventually


def shadow(client, scope, id_, is_on=True):
    client.set_policies(messages.policy(scope, id_, shadow=is_on))


def test_in_shadow_only_a_pilot_can_cash_out_and_an_earlier_offer_is_not_paid(client):
    group = messages.new_id("group")
    pilot, other = (client.place(groups=[group]) for _ in range(2))
    earlier = client.offer(other)
    shadow(client, "group", group)
    shadow(client, "account", pilot["account_id"], False)

    expect(client.quote(other), type="quote.unavailable", cause="disabled")
    expect(client.ask(messages.cashout(earlier)), status="rejected", cause="disabled")
    order = messages.order(other, ("10.00", "1.00"))
    expect(client.ask(order), status="rejected", cause="disabled")
    expect(client.quote(other, indicative=True), amount="19.00", shadow=True, offer_token=None)
    expect(client.quote(pilot, indicative=True), type="quote.indicative", shadow=False)
    assert client.try_to_cash_out(pilot) == "19.00"


def test_an_order_waits_while_its_bet_is_in_shadow(client):
    bet = client.place(market_id := client.open_market())
    client.ask(messages.order(bet, ("10.00", "30.00")))
    shadow(client, "market", market_id)
    client.publish(messages.market(market_id, "1.25"))
    # Any command on a bet makes commit look at its orders.
    client.ask(messages.cancellation(bet | {"order_id": "another"}))
    assert not client.records("events", bet_id=bet["bet_id"], type="cashout.committed")

    shadow(client, "market", market_id, False)
    paid = client.wait_for("events", bet_id=bet["bet_id"], type="cashout.committed")
    expect(paid.body, wallet_delta="30.40")


def test_an_indicative_quote_obeys_a_stop_and_is_never_logged(engine, client):
    bet = client.place()
    expect(client.quote(bet, indicative=True, cashout_stake="4.00"), amount="7.60")
    client.switch("bet", bet["bet_id"], enabled=False)
    expect(client.quote(bet, indicative=True), type="quote.unavailable", cause="disabled")
    last = client.quote(bet)

    logged = "SELECT correlation_id FROM offers WHERE account_id = $1"
    rows = eventually(lambda: engine.query(logged, bet["account_id"]))
    assert column(rows, "correlation_id") == [last["correlation_id"]]


async def test_the_backend_client_prices_many_bets_and_keeps_their_order(
    engine, client, monkeypatch
):
    monkeypatch.setattr(engine_module, "_INDICATIVE_AT_ONCE", 2)
    market_id = client.open_market()
    shadow(client, "market", market_id)
    bets = [client.place(market_id, stake=stake) for stake in (30, 10, 20, 40)]
    ids = [(bet["bet_id"], bet["account_id"]) for bet in bets]
    async with backend(engine) as connection:
        *quotes, unknown = await connection.indicative([*ids, ("no such bet", "a1")])
        assert [quote.amount for quote in quotes] == [57, 19, 38, 76]
        assert unknown.reason == "bet_not_found"
        with pytest.raises(TypeError, match="indicative"):
            await connection.cash_out(quotes[0], key="k1")


def test_what_another_system_paid_is_not_paid_again_and_passes_the_audit(new_engine):
    engine = new_engine("quote", "commit")
    client = engine.client
    halved, overtaken, twice = (client.place() for _ in range(3))
    amend = {"type": "bet.amend", "revision": 1}

    client.ask(amend | {"bet_id": halved["bet_id"], "cashed_stake": "2.00"})
    expect(client.offer(halved), cashout_stake="8.00", amount="15.20")
    client.ask(messages.settlement(halved, "won", "40.00", paid_elsewhere=True))
    client.ask(amend | {"bet_id": halved["bet_id"], "revision": 2, "cashed_stake": "5.00"})
    client.ask(messages.settlement(halved, "won", "50.00", revision=2))
    assert client.wallet(halved, 5) == Decimal("5.00")

    client.ask(messages.settlement(overtaken, "won", "50.00", revision=3))
    client.ask(messages.settlement(overtaken, "won", "40.00", paid_elsewhere=True))
    client.ask(messages.settlement(overtaken, "void", revision=2, paid_elsewhere=True))
    client.ask(messages.settlement(overtaken, "lost", revision=4))
    assert client.wallet(overtaken, 5) == Decimal("-10.00")

    paid = client.cash_out(twice, cashout_stake="6.00")["cashout"]
    client.ask(amend | {"bet_id": twice["bet_id"], "cashed_stake": "7.00"})
    explained = operate(store_only(engine), "explain", twice["bet_id"]).stdout
    assert "Both systems cashed out 3.00 EUR of its stake." in explained
    client.ask(messages.settlement(twice, "won", "40.00"))
    client.ask(messages.reversal(twice, paid))
    assert client.wallet(twice, 5) == Decimal("12.00")

    explained = operate(store_only(engine), "explain", overtaken["bet_id"]).stdout
    assert "revision 1 came late: payout 40.00 EUR, paid elsewhere" in explained
    assert "No breaches." in operate(store_only(engine), "audit").stdout
