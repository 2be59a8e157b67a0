"""Commands that are harmless one at a time, and need care when they meet in a batch."""

import json

import pytest

from cashout_commit.rules.received import Received
from cashout_commit.rules.timers import MAX_EXTRA_STEPS
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse
from cashout_contracts.topics import MAX_COMMAND_BYTES, Topic
from tests.support import messages
from tests.support.rules import Rules


def run(rules, *commands):
    return rules.run([command | {"correlation_id": "c"} for command in commands])


def read(command):
    return parse(Topic.COMMANDS, json.dumps(command).encode())


def test_a_batch_takes_a_bounded_number_of_steps_and_later_ones_take_the_rest():
    rules = Rules()
    rules.show("m1", "2.00")
    bets = [messages.bet("m1") for _ in range(30)]
    rules.switched_off = [("all", "all")]
    run(rules, *bets, *[messages.order(bet, *[("0.10", "0.01")] * 20) for bet in bets])
    rules.switched_off = []
    _, timers = rules.decide_batch([], [])
    assert not rules.ledger
    rules.decide_batch([], timers)
    fills = [len(order.fills_minor) for order in rules.orders.values()]
    assert min(fills) == 1
    assert sum(fills) <= len(bets) + MAX_EXTRA_STEPS
    run(rules)
    assert {order.state for order in rules.orders.values()} == {"filled"}


def test_a_command_at_the_size_limit_can_wait_for_its_bet():
    bet = messages.bet("m1")
    # Written back, each result gains its two factors.
    fields = {"selection_id": "€" * 205, "result": {"won": True}}
    legs = [messages.leg(f"{n}{'€' * 200}", **fields) for n in range(50)]
    amendment = messages.amendment(bet, *legs)
    sent = json.dumps(amendment, ensure_ascii=False, separators=(",", ":")).encode()
    command = parse(Topic.COMMANDS, sent)
    assert len(sent) <= MAX_COMMAND_BYTES < len(command.to_json())

    rules = Rules()
    rules.decide([(command.model_copy(update={"correlation_id": "c"}), Received())])
    answers = run(rules, messages.settlement(bet, "void"), bet)[1:]
    assert [(answer["command"], answer["status"]) for answer in answers] == [
        ("bet.register", "applied"),
        ("bet.amend", "applied"),
        ("bet.settle", "applied"),
    ]


def test_a_filled_order_has_an_average_price_however_small():
    rules, bet = Rules(), messages.bet("m1", stake="1000000")
    rules.show("m1", "100000000")
    run(rules, bet, messages.order(bet, ("1000000", "0.01")))
    assert rules.events[-1]["order"]["average_price"] == "0"


@pytest.mark.parametrize("time", ["1970-01-01T00:00:00+14:00", "9998-12-31T23:00:00-14:00"])
def test_a_time_that_is_out_of_range_in_utc_is_refused(time):
    with pytest.raises(InvalidMessageError, match="between the years"):
        read(messages.order(messages.bet(), ("1", "1"), expires_at=time))
