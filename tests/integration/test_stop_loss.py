"""Each kind of fall fills a stop-loss, and the search loads no bet that its price rules out."""

import pytest

from cashout_commit.orders.search import OrderSearch
from cashout_pricing.terms import Terms
from cashout_store.database import Database
from tests.integration.test_orders import reaches, step_in_delay
from tests.support import messages
from tests.support.checks import expect
from tests.support.messages import market, order, policy, timestamp
from tests.support.operator import operate, store_only


def place(client, bet, *steps):
    placed = order(bet, *steps)
    expect(client.ask(placed)["order"], state="working")
    return placed


def paid(client, placed):
    return reaches(client, placed, "filled")["paid"]


@pytest.mark.parametrize(
    ("change", "amount"),
    [
        ({"odds": "4.00"}, "18.05"),
        ({"result": {"won": False, "void_factor": "1"}}, "19.00"),
        ({"result": {"won": False, "void_factor": "0.5"}}, "9.50"),
        ({"result": {"won": True, "dead_heat_factor": "0.25"}}, "19.00"),
        ({"voids": [{}]}, "19.00"),
        ({"deductions": [{"at": timestamp(3600), "fraction": "0.8"}]}, "14.44"),
    ],
)
def test_a_double_fills_when_either_leg_loses_value(client, change, amount):
    markets = [client.open_market() for _ in range(2)]
    bets = [client.place(*markets), client.place(*reversed(markets))]
    placed = [place(client, bet, ("10.00", "5.00", "20.00")) for bet in bets]
    client.publish(market(markets[0], **change))
    assert [paid(client, each) for each in placed] == [amount] * 2


def test_an_each_way_bet_fills_when_its_place_falls(client):
    win, place_market = client.open_market(), client.open_market()
    leg = messages.leg(win, place=messages.leg(place_market))
    placed = place(client, client.place(legs=[leg], each_way=True), ("10.00", None, "14.25"))
    client.publish(market(place_market, "4.00"))
    assert paid(client, placed) == "14.25"


def test_a_higher_margin_is_a_fall_and_counts_at_later_prices_too(client):
    market_id = client.open_market()
    bet = client.place(market_id)
    placed = place(client, bet, ("5.00", None, "8.00"), ("5.00", None, "6.40"))
    client.set_policies(policy("account", bet["account_id"], margin="0.2"))
    expect(reaches(client, placed, "partially_filled"), paid="8.00")
    client.publish(market(market_id, "2.50"))
    assert paid(client, placed) == "14.40"


def test_it_waits_out_a_suspension_and_a_price_that_passed_it_by(client):
    market_id = client.open_market()
    bet = client.place(market_id)
    placed = place(client, bet, ("5.00", "4.00", "5.00"))
    rising = place(client, bet, ("5.00", "12.00"))
    with_no_floor = place(client, client.place(market_id), ("5.00", None, "5.00"))
    client.publish(market(market_id, "4.00", status="suspended"), market(market_id, "9.50"))
    assert paid(client, with_no_floor) == "2.00"
    client.publish(market(market_id, "4.00"))
    assert paid(client, placed) == "4.75"
    client.publish(market(market_id, "1.25"))
    assert paid(client, rising) == "15.20"


def test_explain_shows_a_recovery_in_the_delay_and_the_later_fill(engine, client):
    bet, placed, finish = step_in_delay(client, ("5.00", "4.00", "9.50"))
    finish("1.90")
    rejected = client.wait_for("events", bet_id=bet["bet_id"], type="cashout.rejected").body
    expect(rejected, reason="price_changed", current_amount="10.00")
    client.publish(market(bet["legs"][0]["market_id"], "2.50"))
    assert paid(client, placed) == "7.60"

    told = operate(store_only(engine), "explain", bet["bet_id"]).stdout
    assert "0 of 1 step filled (stop-loss at 9.50 EUR)" in told
    assert "at least 4.00, a stop-loss at 9.50 or less: the price has recovered" in told
    assert "a stop-loss at 9.50 or less: the amount is 7.60" in told


class Recorder:
    """Stands in for the transaction, and records the bets that it is asked to load."""

    def __init__(self):
        self.bet_ids = set()

    async def give_way(self):
        pass

    def background_limit(self, legs):
        return legs

    async def run_timers(self, bet_ids, _):
        self.bet_ids.update(bet_ids)


async def test_the_search_loads_only_the_bets_that_a_price_may_meet(new_engine, monkeypatch):
    monkeypatch.setattr("cashout_commit.orders.search._TRIGGERS_PER_PASS", 5)
    engine, recorder = new_engine("quote", "commit"), Recorder()
    client = engine.client
    moving, still = client.open_market(), client.open_market()
    kinds = {
        "near": ([moving], [("10.00", "12.00", "16.00")]),
        "far": ([moving], [("10.00", None, "5.00")]),
        "both ways": ([moving], [("10.00", None, "5.00"), ("10.00", "35.00")]),
        "double": ([moving, still], [("10.00", None, "20.00")]),
    }
    for kind, (markets, steps) in kinds.items():
        bets = [messages.bet(*markets, bet_id=f"{kind}/{number}") for number in range(7)]
        for sent in client.send_all([*bets, *(order(b, step) for b in bets for step in steps)]):
            expect(client.answer(sent), status="applied")
    engine.replica("commit").stop()

    async def loaded_at(odds, search):
        client.publish(market(moving, odds))
        recorder.bet_ids.clear()
        while await search.search_some():
            pass
        while await search.decide_some():
            pass
        return recorder.bet_ids

    def all_of(*kinds):
        return {f"{kind}/{number}" for kind in kinds for number in range(7)}

    async with Database(engine.database_url) as database:
        search, restarted = (OrderSearch(database, recorder, Terms(), bool) for _ in range(2))
        for unchanged_or_better in ("2.00", "2.00", "1.90", "1.20"):
            assert await loaded_at(unchanged_or_better, search) == set()
        assert await loaded_at("2.50", search) == all_of("near")
        assert await loaded_at("4.00", search) == all_of("double")
        assert await loaded_at("8.00", restarted) == all_of("far", "both ways", "double")
