"""A standing order as it is stored, and the states that it may move through."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from cashout_contracts.cashouts import Accept
from cashout_contracts.money import from_minor
from cashout_contracts.orders import OrderState, OrderSummary, StepSummary
from cashout_domain.bets import Bet, CashoutRequest

_PRICE_PLACES = 6

_FROM_WORKING = {
    OrderState.PARTIALLY_FILLED,
    OrderState.FILLED,
    OrderState.CANCEL_REQUESTED,
    OrderState.CANCELED,
    OrderState.EXPIRED,
}
TRANSITIONS: Mapping[OrderState, set[OrderState]] = {
    OrderState.WORKING: _FROM_WORKING | {OrderState.REJECTED},
    OrderState.PARTIALLY_FILLED: _FROM_WORKING,
    OrderState.CANCEL_REQUESTED: {OrderState.FILLED, OrderState.CANCELED},
}


class OrderId(NamedTuple):
    bet_id: str
    order_id: str


@dataclass(frozen=True, slots=True)
class Step:
    stake_minor: int
    at_least_minor: int
    at_most_minor: int | None = None
    """Present if the step is a stop-loss."""

    def is_met_by(self, amount_minor: int) -> bool:
        is_too_high = self.at_most_minor is not None and amount_minor > self.at_most_minor
        return amount_minor >= self.at_least_minor and not is_too_high


@dataclass(frozen=True, slots=True)
class Order:
    bet_id: str
    order_id: str
    state: OrderState
    correlation_id: str
    traceparent: str
    steps: tuple[Step, ...] = ()
    fills_minor: tuple[int, ...] = ()
    """What each filled step paid. Steps fill in order."""
    expires_at: datetime | None = None
    reason: str | None = None
    cause: str | None = None
    placed_at: datetime | None = None
    """When Kafka took its placement. The events of early versions do not have it."""

    @property
    def id(self) -> OrderId:
        return OrderId(self.bet_id, self.order_id)

    @property
    def next_step(self) -> Step:
        return self.steps[len(self.fills_minor)]

    def next_request(self) -> CashoutRequest:
        """The next step as a cashout: it takes the current price, if that meets the step."""
        step = self.next_step
        return CashoutRequest(
            idempotency_key=f"{self.order_id}/{len(self.fills_minor) + 1}",
            stake_minor=step.stake_minor,
            quoted_minor=step.at_least_minor,
            accept=Accept.ANY,
            min_amount_minor=step.at_least_minor,
            order_id=self.order_id,
            at_most_minor=step.at_most_minor,
        )

    def is_in_delay(self, bet: Bet) -> bool:
        return bet.pending is not None and bet.pending.request.order_id == self.order_id

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def move_to(self, state: OrderState, **changes: Any) -> "Order":
        if state not in TRANSITIONS.get(self.state, ()):
            raise ValueError(f"an order cannot go from {self.state} to {state}")
        return replace(self, state=state, **changes)

    def fill(self, amount_minor: int) -> "Order":
        """The order after its next step has paid this amount."""
        fills_minor = (*self.fills_minor, amount_minor)
        if len(fills_minor) == len(self.steps):
            state = OrderState.FILLED
        elif self.state is OrderState.CANCEL_REQUESTED:
            state = OrderState.CANCELED
        else:
            state = OrderState.PARTIALLY_FILLED
        return self.move_to(state, fills_minor=fills_minor)

    def summary(self, bet: Bet) -> OrderSummary:
        fills = dict(enumerate(self.fills_minor))
        filled_minor = sum(self.steps[number].stake_minor for number in fills)
        paid_minor, average = sum(self.fills_minor), None
        if filled_minor:
            average = from_minor(paid_minor * 10**_PRICE_PLACES // filled_minor, _PRICE_PLACES)
        return OrderSummary(
            order_id=self.order_id,
            state=self.state,
            filled_stake=bet.money(filled_minor),
            paid=bet.money(paid_minor),
            average_price=None if average is None else average.normalize(),
            steps=tuple(
                StepSummary(
                    cashout_stake=bet.money(step.stake_minor),
                    at_least=bet.money(step.at_least_minor),
                    at_most=bet.money(step.at_most_minor) if step.at_most_minor else None,
                    paid=bet.money(fills[number]) if number in fills else None,
                )
                for number, step in enumerate(self.steps)
            ),
            expires_at=self.expires_at,
            reason=self.reason,
            cause=self.cause,
        )
