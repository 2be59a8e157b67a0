"""Stops with `cancel_orders`, through quote's intake and commit's rules."""

from dataclasses import replace
from datetime import timedelta

import pytest

from cashout_contracts.orders import OrderState
from cashout_domain.orders import Order
from cashout_pricing.scopes import is_canceled_by_stop
from cashout_quote.intake.control_records import copy_record, read_record
from tests.model.simulation import Simulation
from tests.support import messages
from tests.support.pricing import NOW, PLACED_AT, bet_and_snapshot


class Desk(Simulation):
    """One bet, with an order that fills at odds of 2.00."""

    def __init__(self, delay_seconds=0):
        super().__init__()
        self._delay_seconds = delay_seconds
        self.bet = messages.bet("m")
        self.move("3.00")
        self.command(self.bet)
        self.first = self.place()

    def move(self, odds):
        times = {"as_of": self.now, "starts_at": self.now + timedelta(days=1)}
        update = messages.market("m", odds, delay_seconds=self._delay_seconds, **times)
        self.send("markets", 0, "m", update)
        self.work()
        self.work()

    def command(self, message):
        self.send("commands", 0, "b", message | {"correlation_id": messages.new_id("c")})
        self.work()

    def place(self):
        self.command(placed := messages.order(self.bet, ("2.00", "3.80")))
        return placed["order_id"]

    def control(self, enabled=False, **fields):
        message = messages.control("account", self.bet["account_id"], enabled, **fields)
        self.send("controls", 0, f"account:{message['id']}", message)
        self.work()

    def stall(self, topic, seconds):
        self.places[topic, 0].stalled_until = self.now + timedelta(seconds=seconds)

    def state(self, order_id):
        return self.orders[self.bet["bet_id"], order_id].state


@pytest.mark.parametrize(
    ("fields", "first", "second"),
    [
        ({"cancel_orders": True}, "canceled", "rejected"),
        ({"cancelOrders": True}, "canceled", "rejected"),
        ({"cancel_orders": True, "expires_at": "soon"}, "canceled", "rejected"),
        ({"cancel_orders": True, "sequence": "next"}, "canceled", "rejected"),
        ({"cancel_orders": False}, "working", "working"),
        ({"cancel_orders": "perhaps"}, "working", "working"),
    ],
)
def test_only_a_stop_that_clearly_asks_cancels_and_refuses(fields, first, second):
    desk = Desk()
    desk.control(**fields)
    desk.move("2.00")
    assert (desk.state(desk.first), desk.state(desk.place())) == (first, second)


def test_a_lift_with_the_flag_and_a_stop_that_came_expired_cancel_nothing():
    desk = Desk()
    desk.wait(1)
    desk.control(enabled=True, cancel_orders=True)
    desk.control(cancel_orders=True, expires_at=desk.now - timedelta(seconds=0.5))
    desk.move("2.00")
    assert desk.state(desk.first) == "filled"


def test_a_later_plain_stop_does_not_undo_it_and_a_lift_lets_only_new_orders_fill():
    desk = Desk()
    desk.control(cancel_orders=True)
    desk.control()
    assert desk.state(desk.place()) == "rejected"
    desk.control(enabled=True)
    later = desk.place()
    desk.move("2.00")
    assert (desk.state(desk.first), desk.state(later)) == ("canceled", "filled")


def test_the_flag_makes_a_repeated_stop_new_and_an_exact_repeat_does_nothing():
    desk = Desk()
    desk.control(sequence=1)
    desk.control(sequence=1, cancel_orders=True)
    assert desk.state(desk.first) == "canceled"
    desk.control(enabled=True, sequence=2)
    later = desk.place()
    desk.control(sequence=1, cancel_orders=True)
    assert desk.state(later) == "working"


@pytest.mark.parametrize("behind", ["controls", "commands"])
@pytest.mark.parametrize("ends_by", ["expiry", "lift"])
def test_no_order_from_before_its_end_outlives_a_stop_that_is_seen_late(behind, ends_by):
    desk = Desk()
    desk.stall(behind, 2)
    expiry = {"expires_at": desk.now + timedelta(seconds=1)} if ends_by == "expiry" else {}
    desk.control(cancel_orders=True, **expiry)
    during = desk.place()
    if not expiry:
        desk.control(enabled=True)
    desk.wait(2)
    desk.move("2.00")
    assert desk.state(desk.first) == "canceled"
    assert desk.state(during) == ("canceled" if behind == "controls" else "rejected")


@pytest.mark.parametrize("ends_before_the_delay", [False, True])
def test_a_step_in_its_delay_is_never_paid(ends_before_the_delay):
    desk = Desk(delay_seconds=2)
    desk.stall("controls", 1.5)
    lasts = timedelta(seconds=0.5 if ends_before_the_delay else 60)
    desk.control(cancel_orders=True, expires_at=desk.now + lasts)
    desk.wait(1)
    desk.move("2.00")
    assert desk.events[-1]["type"] == "cashout.pending"
    desk.wait(2)
    desk.move("2.00")
    assert (desk.state(desk.first), desk.ledger) == ("canceled", [])


def test_the_copy_that_outlasts_compaction_has_the_flag_only_if_it_is_set():
    desk = Desk()
    desk.control(cancel_orders=True)
    desk.control(cancel_orders=False)
    cancels, plain = (read_record(r, {}, desk.now) for r in desk.places["controls", 0].records)
    assert b"cancel_orders" not in copy_record(plain.content, 0).value

    copy = copy_record(cancels.content, 0)
    cancels.record.key, cancels.record.value = copy.key, copy.value
    again = read_record(cancels.record, {}, desk.now)
    assert (again.is_copy, again.content.cancel_orders) == (True, True)


@pytest.mark.parametrize(("own_groups", "is_canceled"), [((), False), (("g",), True)])
def test_an_old_stop_does_not_follow_a_market_into_its_group(own_groups, is_canceled):
    legs = [{"odds": "4", "now": "2", "market": {"groups": ("g",)}}]
    bet, snapshot = bet_and_snapshot(legs, groups=own_groups)
    snapshot = replace(snapshot, orders_canceled_until={("group", "g"): NOW - timedelta(minutes=6)})
    placed = Order("b1", "o", OrderState.WORKING, "c", "t", placed_at=PLACED_AT)
    assert is_canceled_by_stop(placed, bet, snapshot) == is_canceled
