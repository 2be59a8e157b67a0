"""Which update of a market wins. Each is seen through the offer on a bet."""

import json

import pytest

from tests.support.messages import market, new_id, timestamp


@pytest.fixture
def market_id():
    return new_id("market")


@pytest.fixture
def shown(client, market_id):
    """Gives the market's odds as an offer shows them, or the cause for there being no offer."""
    bet = client.place(market_id)

    def look():
        answer = client.quote(bet)
        return answer.get("cause") or answer["legs"][0]["current_odds"]

    return look


@pytest.mark.parametrize("together", [True, False], ids=["one batch", "two batches"])
@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
@pytest.mark.parametrize(
    ("loser", "winner", "expected"),
    [
        pytest.param({}, {"sequence": 8}, "3.00", id="the higher sequence"),
        pytest.param({"as_of": -9}, {}, "3.00", id="then the later time"),
        pytest.param({}, {"status": "suspended"}, "market_suspended", id="then not open"),
        pytest.param({"status": "suspended"}, {"sequence": 8}, "3.00", id="a lifted suspension"),
    ],
)
def test_the_same_update_wins_however_they_arrive(
    client, market_id, shown, loser, winner, expected, order, together
):
    times = {seconds: timestamp(seconds) for seconds in (-5, -9)}
    updates = [
        market(
            market_id, odds, **{"sequence": 7, **fields, "as_of": times[fields.get("as_of", -5)]}
        )
        for odds, fields in [("2.00", loser), ("3.00", winner)][::order]
    ]
    for batch in [updates] if together else [[update] for update in updates]:
        client.publish(*batch)
    assert shown() == expected


def test_a_higher_sequence_wins_though_the_feeds_clock_has_gone_back(client, market_id, shown):
    client.publish(market(market_id), market(market_id, "3.00", as_of=timestamp(-5)))
    assert shown() == "3.00"


def test_an_update_is_the_whole_state(client, market_id, shown):
    client.publish(market(market_id))
    client.publish(market(market_id, selections=[{"selection_id": "away", "odds": "1.50"}]))
    assert shown() == "price_missing"


def test_sending_a_market_again_with_a_later_time_keeps_it_fresh(client, market_id, shown):
    update = market(market_id, as_of=timestamp(-601))
    client.publish(update)
    assert shown() == "price_stale"
    client.publish(update | {"as_of": timestamp()})
    assert shown() == "2.00"


def test_a_time_in_the_future_does_not_shut_out_later_updates(client, market_id, shown):
    client.publish(market(market_id, "2.00", sequence=7, as_of=timestamp(3600)))
    assert shown() == "2.00"
    client.publish(market(market_id, "3.00", sequence=7))
    assert shown() == "3.00"


@pytest.mark.parametrize("together", [True, False], ids=["one batch", "two batches"])
def test_a_tombstone_closes_the_market(client, market_id, shown, together):
    update = market(market_id)
    for batch in [[update, None]] if together else [[update], [None]]:
        client.publish(*batch, key=market_id)
    assert shown() == "market_closed"
    client.publish(update)
    assert shown() == "market_closed"


@pytest.mark.parametrize("fault", [{"status": "halted"}, {"sequence": None}, {"odds": "soon"}])
def test_an_unreadable_update_suspends_its_market_until_a_good_one(client, market_id, shown, fault):
    client.publish(market(market_id))
    unreadable = json.dumps(market(market_id, **fault)).encode()
    client.publish(unreadable, key=market_id)
    assert shown() == "market_suspended"
    client.dead_letter(unreadable)
    client.publish(market(market_id, "3.00"))
    assert shown() == "3.00"


def test_a_market_of_nearly_a_megabyte_is_taken_in(client, market_id, shown):
    update = market(market_id)
    update["selections"] += [{"selection_id": f"{n:0200}", "odds": "999"} for n in range(4200)]
    assert 990_000 < len(json.dumps(update)) < 1_000_000
    client.publish(update)
    assert shown() == "2.00"
