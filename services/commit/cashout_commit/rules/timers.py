"""What happens to a bet without a command: a delay ends, a step fills or an order ends.

Every batch runs this on the bets that it has locked. A payment first waits in `ready_timers` until
the bet's earlier commands are decided. See Timers in docs/architecture.md.
"""

from itertools import takewhile

from cashout_commit.rules.cash_out import (
    append_cashout,
    check_price,
    check_price_after_delay,
    end_delay,
)
from cashout_commit.rules.orders import ended_reason, steps_fit, unreachable_cause
from cashout_commit.rules.replies import Origin, ReadyTimer
from cashout_commit.rules.state import BatchState
from cashout_contracts.orders import OrderState
from cashout_contracts.reasons import Cause, Reason
from cashout_domain.bets import Bet
from cashout_domain.events import CashoutCommitted, CashoutPending
from cashout_domain.orders import Order, Step
from cashout_pricing.grace import grace_end
from cashout_pricing.policies import terms_for
from cashout_pricing.price import Price, price_stake
from cashout_pricing.scopes import is_canceled_by_stop
from cashout_pricing.value import amount_for

MAX_EXTRA_STEPS = 500
"""Steps that a batch may fill beyond one for each bet. The limit keeps it within its timeout."""


def run_timers(batch: BatchState) -> None:
    """Decide the due cashouts, and start the steps that are met, oldest order first.

    Steps beyond `MAX_EXTRA_STEPS` are left for a later batch.
    """
    extra_steps = MAX_EXTRA_STEPS
    for bet in [bet for bet in batch.bets.values() if bet.pending or bet.live_orders]:
        timer = batch.ready_timer(bet)
        if timer and (decision := check_price_after_delay(batch, bet)):
            end_delay(batch, bet, decision)
        filled = _start_met_steps(
            batch, bet.bet_id, min(timer.steps if timer else 0, 1 + extra_steps)
        )
        extra_steps -= max(filled - 1, 0)
        if (after := batch.bets[bet.bet_id]).live_orders:
            terms = terms_for(after, batch.snapshot, batch.terms)
            if ends_at := grace_end(after, batch.now, terms):
                batch.decisions.grace_ends[bet.bet_id] = ends_at


def end_unfillable_orders(batch: BatchState, bet_id: str) -> None:
    for order in batch.live_orders(bet_id):
        if ended := _final_state_if_unfillable(batch, order):
            batch.change_order(ended, _origin(order))


def _start_met_steps(batch: BatchState, bet_id: str, max_fills: int) -> int:
    """Fill up to `max_fills` steps, and return how many were filled.

    If another step is met after that, store a timer for it. An in-play step needs no timer yet,
    because it only starts its delay here.
    """
    filled = 0
    end_unfillable_orders(batch, bet_id)
    while met := _first_met_order(batch, bet := batch.bets[bet_id]):
        order, priced = met
        if filled == max_fills and not priced.delay_seconds:
            steps = _count_met_steps(batch, bet, priced)
            batch.decisions.ready_timers.append(ReadyTimer(bet_id, bet.version, steps))
            break
        origin = _origin(order)
        decision = check_price(batch, bet, order.next_request(), priced, origin, batch.now)
        if isinstance(decision, CashoutPending):
            batch.append(bet_id, decision, origin)
        else:
            assert isinstance(decision, CashoutCommitted), "a step takes any price that meets it"
            append_cashout(batch, bet_id, decision, origin)
            filled += 1
        end_unfillable_orders(batch, bet_id)
    return filled


def _first_met_order(batch: BatchState, bet: Bet) -> tuple[Order, Price] | None:
    """Return the oldest order whose next step the price meets, with that price."""
    for order in () if bet.pending else batch.live_orders(bet.bet_id):
        step = order.next_step
        priced = price_stake(bet, step.stake_minor, batch.unit_price(bet), batch.terms)
        if isinstance(priced, Price) and step.is_met_by(priced.amount_minor):
            # The jump guard cannot check the first prices after a suspension, so orders wait.
            ends = (market.orders_wait_until for market in priced.open_markets)
            return None if any(end and batch.now < end for end in ends) else (order, priced)
    return None


def _count_met_steps(batch: BatchState, bet: Bet, priced: Price) -> int:
    def is_met(step: Step) -> bool:
        return step.is_met_by(amount_for(step.stake_minor, priced.valuation.total))

    left = (order.steps[len(order.fills_minor) :] for order in batch.live_orders(bet.bet_id))
    return sum(len([*takewhile(is_met, steps)]) for steps in left)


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
    if is_canceled_by_stop(order, bet, batch.snapshot):
        reason = Reason.OFFER_UNAVAILABLE
        return order.move_to(OrderState.CANCELED, reason=reason, cause=Cause.DISABLED)
    if not steps_fit(bet, [order.next_step], batch.terms):
        return order.move_to(OrderState.CANCELED, reason=Reason.BET_CHANGED)
    if cause := unreachable_cause(bet, [order.next_step], batch):
        return order.move_to(OrderState.CANCELED, reason=Reason.OFFER_UNAVAILABLE, cause=cause)
    return None


def _origin(order: Order) -> Origin:
    return Origin(order.correlation_id, order.traceparent)
