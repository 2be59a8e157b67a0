"""Intake and the rules pay nothing that the model forbids. With any guard broken, they do."""

import json
import time
from collections import Counter
from dataclasses import replace

import pytest

from cashout_commit.rules import amend, cash_out, decide, orders, timers
from cashout_commit.rules.received import Received
from cashout_commit.rules.replies import ReadyTimer
from cashout_commit.rules.state import BatchState
from cashout_domain import markets as domain_markets
from cashout_domain.bets import Leg
from cashout_domain.controls import Control, ControlHistory
from cashout_domain.events import CashoutReversed
from cashout_domain.orders import Order, Step
from cashout_pricing import builders, doubt, grace, price
from cashout_quote.intake import apply, change_times, control_records, markets, records
from tests.model.histories import History
from tests.model.markets import Markets
from tests.model.records import Record
from tests.support import messages

HISTORIES = 2000


@pytest.fixture(autouse=True)
def no_dead_letters(monkeypatch):
    monkeypatch.setattr(records, "dead_letter_record", lambda *_: None)


def test_no_history_has_a_wrong_payment():
    seen = Counter()
    for seed in range(HISTORIES):
        history = History(seed)
        assert history.wrong_payments() == [], f"seed {seed}"
        seen.update((event["type"], "order_id" in event) for event in history.engine.events)
        for order in history.engine.orders.values():
            seen[order.state, order.cause] += 1
            filled = order.steps[: len(order.fills_minor)]
            seen["stop-loss"] += sum(bool(step.at_most_minor) for step in filled)

    # The model says nothing of a history in which nothing is paid.
    kinds = ("cashout.pending", "cashout.committed", "cashout.rejected")
    assert min(seen[kind, by_order] for kind in kinds for by_order in (False, True)) > 100
    assert min(seen["stop-loss"], seen["canceled", "disabled"], seen["rejected", "disabled"]) > 100


def a_stop_loses_to_a_higher_sequence(patch):
    patch(Control, "follows", lambda *_: True)


def a_stop_replaces_the_one_before(patch):
    apply_control = ControlHistory.apply

    def replace_stops(self, sent, now):
        for stop in (each for each in self.controls if each.holds_at(now) and not sent.enabled):
            stop.off_until = now
        return apply_control(self, sent, now)

    patch(ControlHistory, "apply", replace_stops)


def an_unreadable_stop_is_dropped(patch):
    patch(control_records, "_readable_stop", lambda *_: None)


def a_limit_is_on_each_cashout(patch):
    is_above = price.is_above_maximum
    for module in (price, cash_out):
        patch(
            module, "is_above_maximum", lambda b, *a: is_above(replace(b, cashout_paid_minor=0), *a)
        )


def a_reversal_holds_nothing(patch):
    apply_event = CashoutReversed.apply
    patch(CashoutReversed, "apply", lambda *a: replace(apply_event(*a), held_from=None))


def a_timer_waits_for_no_command(patch):
    patch(BatchState, "ready_timer", lambda _, bet: ReadyTimer(bet.bet_id, bet.version, 20))


def a_tap_misses_a_halt_while_it_waited(patch):
    patch(cash_out, "was_halted_in_queue", lambda *_: False)


def a_command_counts_from_when_it_is_decided(patch):
    patch(Received, "sent_at", lambda _, now: now)


def an_amendment_has_one_revision(patch):
    find = amend._amendments_above
    patch(amend, "_amendments_above", lambda *a: [replace(e, keeps_legs=None) for e in find(*a)])


def a_refused_record_is_decided_again(patch):
    patch(decide, "_store_if_invalid", lambda *_: None)


def an_update_that_loses_raises_no_doubt(patch):
    patch(markets, "note_ignored_update", lambda stored, _: stored)


def an_unreadable_update_raises_no_doubt(patch):
    patch(apply, "apply_unreadable", lambda stored, *_: stored)


def a_source_that_is_down_raises_no_doubt(patch):
    find = doubt._market_doubt
    patch(doubt, "_market_doubt", lambda m, *a: find(replace(m, source_is_down=False), *a))


def a_builder_ignores_its_parts(patch):
    patch(price, "causes_from_parts", lambda *_: ())


def a_builder_keeps_its_price_after_a_void(patch):
    patch(builders, "_needs_new_price", lambda *_: False)


def a_repeat_counts_as_a_new_price(patch):
    patch(change_times, "_has_new_price", lambda *_: True)


def a_builder_keeps_its_price_after_a_goal(patch):
    patch(builders, "_needs_update", lambda *_: False)


def a_builder_is_never_in_play(patch):
    join = domain_markets._with_delay_of_parts
    patch(domain_markets, "_with_delay_of_parts", lambda *a: replace(join(*a), delay_seconds=0))


def a_boost_is_cashed_out(patch):
    patch(Leg, "priced_odds", property(lambda leg: leg.odds))


def grace_covers_a_bet_that_got_worse(patch):
    patch(grace, "_is_no_worse", lambda *_: True)


def grace_never_ends(patch):
    patch(grace, "grace_end", lambda _, __, terms: bool(terms.grace_seconds))


def a_delay_has_nothing_added(patch):
    longest = property(lambda self: max(market.delay_seconds for market in self.open_markets))
    patch(price.Price, "delay_seconds", longest)


def a_stop_loss_is_checked_only_before_its_delay(patch):
    request = Order.next_request
    patch(Order, "next_request", lambda order: replace(request(order), at_most_minor=None))


def a_stop_loss_has_no_floor(patch):
    def step(stake_minor, at_least_minor, at_most_minor):
        return Step(stake_minor, 1 if at_most_minor else at_least_minor, at_most_minor)

    patch(orders, "Step", step)


def an_order_comes_back_when_its_stop_ends(patch):
    is_canceled = orders.is_canceled_by_stop
    for module in (orders, timers, cash_out):
        patch(
            module, "is_canceled_by_stop", lambda o, *a: is_canceled(replace(o, placed_at=None), *a)
        )


def a_stop_refuses_no_new_order(patch):
    patch(orders, "is_canceled_by_stop", lambda *_: False)


def a_stop_with_the_flag_added_is_a_repeat(patch):
    is_repeat = Control.is_repeat_of
    patch(
        Control, "is_repeat_of", lambda *c: is_repeat(*(replace(e, cancel_orders=None) for e in c))
    )


def any_stop_cancels_orders(patch):
    read = control_records._control
    patch(control_records, "_control", lambda fields: read(fields | {"cancel_orders": True}))


@pytest.mark.parametrize(
    "break_a_guard",
    [
        *(a_stop_loses_to_a_higher_sequence, a_stop_replaces_the_one_before),
        *(an_unreadable_stop_is_dropped, a_limit_is_on_each_cashout, a_reversal_holds_nothing),
        *(a_timer_waits_for_no_command, a_tap_misses_a_halt_while_it_waited),
        *(a_command_counts_from_when_it_is_decided, an_amendment_has_one_revision),
        *(a_refused_record_is_decided_again, an_update_that_loses_raises_no_doubt),
        *(an_unreadable_update_raises_no_doubt, a_source_that_is_down_raises_no_doubt),
        *(a_builder_ignores_its_parts, a_builder_keeps_its_price_after_a_void),
        *(a_repeat_counts_as_a_new_price, a_builder_is_never_in_play, a_boost_is_cashed_out),
        a_builder_keeps_its_price_after_a_goal,
        *(grace_covers_a_bet_that_got_worse, grace_never_ends, a_delay_has_nothing_added),
        *(a_stop_loss_is_checked_only_before_its_delay, a_stop_loss_has_no_floor),
        *(an_order_comes_back_when_its_stop_ends, a_stop_refuses_no_new_order),
        *(a_stop_with_the_flag_added_is_a_repeat, any_stop_cancels_orders),
    ],
)
def test_the_model_finds_a_wrong_payment_once(break_a_guard, monkeypatch):
    break_a_guard(monkeypatch.setattr)
    assert any(History(seed).wrong_payments() for seed in range(HISTORIES))


def test_the_model_trusts_a_price_in_a_period_unless_its_source_was_down_throughout():
    now, model = time.time(), Markets()
    sent = [
        (0, messages.market("m1", source="s")),
        (0, messages.heartbeat("s", "down")),
        (20, messages.heartbeat("s", "up", as_of=messages.timestamp(20))),
    ]
    for offset, (after, body) in enumerate(sent):
        at = now + after
        model.read(Record(at, offset, 0, "markets", at, "key", json.dumps(body).encode()))

    def is_trusted(since, until):
        return any(model.usable_states("m1", "home", 0, now + since, now + until, None))

    assert not is_trusted(15, 19)
    assert is_trusted(15, 21)
