"""The examples of standing orders in docs/trading.md do what the page says."""

import json

import pytest

from tests.integration.test_orders import reaches
from tests.support.checks import expect
from tests.support.documented import code_blocks
from tests.support.messages import market, order


def example_with(field):
    [block] = [block for block in code_blocks("json", "trading.md") if f'"{field}"' in block]
    return json.loads(block)


@pytest.fixture
def bet_and_order(client):
    """The example's order, on a new bet of 10.00 that is worth 19.00."""
    bet = client.place()
    placed = example_with("at_most") | {name: bet[name] for name in ("bet_id", "account_id")}
    expect(client.ask(placed)["order"], state="working")
    return bet, placed


def test_the_stop_loss(client, bet_and_order):
    bet, placed = bet_and_order
    client.publish(market(bet["legs"][0]["market_id"], "4.00"))
    expect(reaches(client, placed, "filled"), paid="9.50")


def test_the_self_exclusion(client, bet_and_order):
    bet, placed = bet_and_order
    stop = example_with("cancel_orders") | {"id": bet["account_id"]}
    expect(client.ask(stop, topic="controls", key=f"account:{stop['id']}"), status="applied")
    why = {"reason": "offer_unavailable", "cause": "disabled"}
    expect(reaches(client, placed, "canceled"), **why)
    expect(client.ask(order(bet, ("5.00", "15.00"))), status="rejected", **why)
