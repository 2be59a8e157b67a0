"""`order.place` and `order.cancel`. A standing order's steps cash out when the price reaches them.

A step that is in its in-play delay may still fill after its order is cancelled.
"""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeVar

from cashout_commit.rules.base import Command
from cashout_commit.rules.replies import Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts.money import to_minor
from cashout_contracts.orders import (
    MAX_LIVE_ORDERS,
    CancelOrder,
    OrderResult,
    OrderState,
    OrderSummary,
    PlaceOrder,
)
from cashout_contracts.reasons import Cause, Reason
from cashout_domain.bets import Bet
from cashout_domain.hashes import digest, exact
from cashout_domain.operations import Operation
from cashout_domain.orders import Order, OrderId, Step
from cashout_pricing.policies import is_in_shadow
from cashout_pricing.price import (
    awaits_starting_price,
    blocking_reason,
    is_eligible,
    stake_in_range,
)
from cashout_pricing.scopes import is_canceled_by_stop
from cashout_pricing.terms import Terms
from cashout_pricing.value import amount_for

OrderMessage = TypeVar("OrderMessage", PlaceOrder, CancelOrder)


class OrderCommand(Command[OrderMessage]):
    """What placing and cancelling share. The key is the order id."""

    conflict_reason = Reason.ORDER_CONFLICT
    reply_type = OrderResult
    owner_only = True

    def key(self) -> str:
        return self.message.order_id

    def reply_ids(self) -> dict[str, Any]:
        return {"command": self.message.type, "order_id": self.key()}

    def order_ids(self) -> Iterable[str]:
        return (self.key(),)

    def replay(self, stored: Operation, batch: BatchState) -> Reply:
        """A repeat shows the order as it is now, not as it was when first answered."""
        return super().replay(stored, batch).model_copy(update={"order": self._summary(batch)})

    def _order(self, batch: BatchState) -> Order | None:
        return batch.orders.get(OrderId(self.bet_id, self.key()))

    def _summary(self, batch: BatchState) -> OrderSummary:
        return batch.orders[OrderId(self.bet_id, self.key())].summary(batch.bets[self.bet_id])


class Place(OrderCommand[PlaceOrder]):
    kind = "place"

    def input_hash(self) -> bytes:
        steps = [
            f"{exact(step.cashout_stake)}\t{exact(step.at_least)}"
            + (f"\t{exact(step.at_most)}" if step.at_most else "")
            for step in self.message.steps
        ]
        return digest([self.message.expires_at, *steps])

    def decide(self, batch: BatchState) -> Reply:
        if self._order(batch):  # Its cancellation arrived first, so it stays cancelled.
            return self.reply("applied", order=self._summary(batch))
        order = self._new_order(batch)
        batch.change_order(order, self.origin)
        status = "rejected" if order.state is OrderState.REJECTED else "applied"
        summary = self._summary(batch)
        return self.reply(status, order=summary, reason=order.reason, cause=order.cause)

    def check_amounts(self, batch: BatchState) -> None:
        self._steps(batch.bets[self.bet_id])

    def _new_order(self, batch: BatchState) -> Order:
        """Build the order. A suspension or a plain stop does not reject it, but makes it wait."""
        bet = batch.bets[self.bet_id]
        order = Order(
            bet.bet_id,
            self.key(),
            OrderState.WORKING,
            *self.origin,
            steps=self._steps(bet),
            expires_at=self.message.expires_at,
            placed_at=self.received.sent_at(batch.now),
        )
        if reason := ended_reason(bet):
            return order.move_to(OrderState.REJECTED, reason=reason)
        if cause := _cause_to_reject(bet, order, batch):
            return order.move_to(OrderState.REJECTED, reason=Reason.OFFER_UNAVAILABLE, cause=cause)
        if len(bet.live_orders) >= MAX_LIVE_ORDERS:
            return order.move_to(OrderState.REJECTED, reason=Reason.TOO_MANY_ORDERS)
        return order.move_to(OrderState.EXPIRED) if order.has_expired(batch.now) else order

    def _steps(self, bet: Bet) -> tuple[Step, ...]:
        def minor(amount: Decimal, number: int, name: str) -> int:
            return to_minor(amount, bet.exponent, f"steps.{number}.{name}")

        return tuple(
            Step(
                minor(step.cashout_stake, number, "cashout_stake"),
                minor(step.at_least, number, "at_least") if step.at_least else 1,
                minor(step.at_most, number, "at_most") if step.at_most else None,
            )
            for number, step in enumerate(self.message.steps)
        )


def _cause_to_reject(bet: Bet, order: Order, batch: BatchState) -> Cause | None:
    if is_in_shadow(bet, batch.snapshot) or is_canceled_by_stop(order, bet, batch.snapshot):
        return Cause.DISABLED
    if not is_eligible(bet):
        return Cause.NOT_ELIGIBLE
    if not steps_fit(bet, order.steps, batch.terms):
        return Cause.STAKE_OUT_OF_RANGE
    return unreachable_cause(bet, order.steps, batch)


def unreachable_cause(bet: Bet, steps: Iterable[Step], batch: BatchState) -> Cause | None:
    """Why no price could meet one of the steps, whatever the margin.

    We cannot tell yet for a bet that is not eligible, or that waits for its starting price.
    """
    if not is_eligible(bet) or awaits_starting_price(bet):
        return None
    best = batch.best_outcome(bet)
    if best.decided_lines[0] == best.open_lines[0] == 0:
        return Cause.BET_LOST
    if any(step.at_least_minor > amount_for(step.stake_minor, best.total) for step in steps):
        return Cause.ABOVE_BEST_RETURN
    return None


def ended_reason(bet: Bet) -> Reason | None:
    """Why the bet has ended, if it has. A pending cashout only makes an order wait."""
    reason = blocking_reason(bet)
    cashout_is_pending = reason is Reason.LOCK_CONFLICT
    return None if cashout_is_pending else reason


def steps_fit(bet: Bet, steps: Iterable[Step], terms: Terms) -> bool:
    """Whether each step's stake is allowed, once the steps before it have filled."""
    for step in steps:
        if not stake_in_range(bet, step.stake_minor, terms):
            return False
        bet = replace(bet, cashed_minor=bet.cashed_minor + step.stake_minor)
    return True


class Cancel(OrderCommand[CancelOrder]):
    kind = "cancel"

    def input_hash(self) -> bytes:
        return digest([])

    def is_over_limit(self, batch: BatchState) -> bool:
        """An order that may still fill can always be cancelled."""
        is_live = self.key() in batch.bets[self.bet_id].live_orders
        return not is_live and super().is_over_limit(batch)

    def decide(self, batch: BatchState) -> Reply:
        order = self._order(batch)
        if order is None:
            # Its placement may still be on the way, and must find it cancelled.
            cancelled = Order(self.bet_id, self.key(), OrderState.CANCELED, *self.origin)
            batch.change_order(cancelled, self.origin)
        elif order.state in (OrderState.WORKING, OrderState.PARTIALLY_FILLED):
            in_delay = order.is_in_delay(batch.bets[self.bet_id])
            state = OrderState.CANCEL_REQUESTED if in_delay else OrderState.CANCELED
            batch.change_order(order.move_to(state), self.origin)
        return self.reply("applied", order=self._summary(batch))
