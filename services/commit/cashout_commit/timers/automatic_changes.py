"""What happens to a bet without a command: a delay ends, an order's step fills, an order ends.

Every batch runs these on the bets that it has locked. They do no I/O.
"""

from cashout_commit.batch.operations import Origin
from cashout_commit.batch.state import BatchState
from cashout_commit.commands.cash_out import (
    append_cashout,
    check_price,
    check_price_after_delay,
    end_delay,
)
from cashout_commit.commands.place_order import ended_reason, steps_fit, unreachable_cause
from cashout_contracts.orders import OrderState
from cashout_contracts.reasons import Reason
from cashout_domain.events import CashoutCommitted, CashoutPending
from cashout_domain.orders import Order

MAX_EXTRA_STEPS = 500
"""A batch fills one step of each bet and this many more, so that it ends within its timeout."""


def finish_due_cashouts(batch: BatchState) -> None:
    for bet in [bet for bet in batch.bets.values() if bet.pending]:
        if decision := check_price_after_delay(batch, bet):
            end_delay(batch, bet, decision)
            end_unfillable_orders(batch, bet.bet_id)


def fill_met_steps(batch: BatchState) -> None:
    """Start each step whose price is met, oldest order first.

    The order search comes back to a bet that has changed, for the steps that did not fit.
    """
    extra_steps = MAX_EXTRA_STEPS
    for bet_id in [bet.bet_id for bet in batch.bets.values() if bet.live_orders]:
        end_unfillable_orders(batch, bet_id)
        while any(_start_step(batch, order) for order in batch.live_orders(bet_id)):
            end_unfillable_orders(batch, bet_id)
            if not extra_steps:
                break
            extra_steps -= 1


def end_unfillable_orders(batch: BatchState, bet_id: str) -> None:
    for order in batch.live_orders(bet_id):
        if ended := _final_state_if_unfillable(batch, order):
            batch.change_order(ended, _origin(order))


def _start_step(batch: BatchState, order: Order) -> bool:
    """Whether the order's next step was paid or started its delay. If not, nothing changes."""
    bet, origin = batch.bets[order.bet_id], _origin(order)
    if bet.pending:
        return False
    match check_price(batch, bet, order.next_request(), origin):
        case CashoutCommitted() as cashout:
            append_cashout(batch, bet.bet_id, cashout, origin)
        case CashoutPending() as pending:
            batch.append(bet.bet_id, pending, origin)
        case _:
            return False
    return True


def _final_state_if_unfillable(batch: BatchState, order: Order) -> Order | None:
    """The order in its final state, if it can no longer fill."""
    bet = batch.bets[order.bet_id]
    if order.is_in_delay(bet):  # That step is decided first.
        return None
    if order.state is OrderState.CANCEL_REQUESTED:
        return order.move_to(OrderState.CANCELED)
    if order.has_expired(batch.now):
        return order.move_to(OrderState.EXPIRED)
    if reason := ended_reason(bet):
        return order.move_to(OrderState.CANCELED, reason=reason)
    if not steps_fit(bet, [order.next_step], batch.terms):
        return order.move_to(OrderState.CANCELED, reason=Reason.BET_CHANGED)
    if cause := unreachable_cause(bet, [order.next_step], batch):
        return order.move_to(OrderState.CANCELED, reason=Reason.OFFER_UNAVAILABLE, cause=cause)
    return None


def _origin(order: Order) -> Origin:
    return Origin(order.correlation_id, order.traceparent)
