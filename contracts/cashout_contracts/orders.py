"""Standing orders, which cash out automatically when the bet's value reaches an amount."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from cashout_contracts.base import Incoming, Model, Refusable, Request
from cashout_contracts.bets import BetStatus
from cashout_contracts.fields import Amount, DecimalText, Id, PositiveAmount, Time

MAX_STEPS = 20
MAX_LIVE_ORDERS = 10
"""The most live orders that one bet may have."""


class OrderState(StrEnum):
    WORKING = "working"
    PARTIALLY_FILLED = "partially_filled"
    FILLED = "filled"
    CANCEL_REQUESTED = "cancel_requested"
    CANCELED = "canceled"
    REJECTED = "rejected"
    EXPIRED = "expired"

    @property
    def live(self) -> bool:
        """Whether a step may still fill."""
        return self in (
            OrderState.WORKING,
            OrderState.PARTIALLY_FILLED,
            OrderState.CANCEL_REQUESTED,
        )


class Step(Incoming):
    """Cash out `cashout_stake` when it is worth `at_least` or more, and `at_most` or less."""

    refuses_unknown = True

    cashout_stake: PositiveAmount
    at_least: Amount | None = None
    """The step never pays less. Only a stop-loss may leave it out, or give 0."""
    at_most: PositiveAmount | None = None
    """Makes the step a stop-loss, which waits until its stake is worth this or less."""

    @field_validator("at_most")
    @classmethod
    def _check_range(cls, at_most: Decimal | None, info: ValidationInfo) -> Decimal | None:
        if at_most is not None and at_most < (info.data.get("at_least") or 0):
            raise ValueError("must not be below at_least")
        return at_most

    @model_validator(mode="after")
    def _require_an_amount(self) -> Self:
        if not (self.at_least or self.at_most):
            kind = "missing" if self.at_least is None else "greater_than"
            # Unlike a `ValueError`, this names the field.
            raise ValidationError.from_exception_data(
                "Step", [{"type": kind, "loc": ("at_least",), "input": None, "ctx": {"gt": 0}}]
            )
        return self


Steps = Annotated[tuple[Step, ...], Field(min_length=1, max_length=MAX_STEPS)]


class PlaceOrder(Request):
    """Place a standing order. Its steps fill in the order given, each once."""

    refuses_unknown = True

    type: Literal["order.place"] = "order.place"
    account_id: Id
    order_id: Id
    """Chosen by the client. It is also the idempotency key."""
    steps: Steps
    expires_at: Time | None = None


class CancelOrder(Request):
    """Cancel an order. A step that is in its in-play delay may still fill."""

    type: Literal["order.cancel"] = "order.cancel"
    account_id: Id
    order_id: Id


class StepSummary(Model):
    cashout_stake: DecimalText
    at_least: DecimalText
    """The currency's smallest unit, for a stop-loss that gave none."""
    at_most: DecimalText | None = None
    """Present if the step is a stop-loss."""
    paid: DecimalText | None = None
    """Present once the step has filled."""


class OrderSummary(Model):
    order_id: str
    state: OrderState
    filled_stake: DecimalText
    paid: DecimalText
    average_price: DecimalText | None = None
    """`paid` ÷ `filled_stake`, rounded down to six places. Absent until a step fills."""
    steps: tuple[StepSummary, ...] = ()
    expires_at: datetime | None = None
    reason: str | None = None
    """Why it was rejected, or cancelled by the engine."""
    cause: str | None = None


class OrderResult(Refusable):
    """The answer to `order.place` or `order.cancel`. A repeat shows the order as it is now."""

    type: Literal["order.result"] = "order.result"
    command: str | None = None
    order_id: str | None = None
    status: BetStatus
    replayed: bool = False
    cause: str | None = None
    order: OrderSummary | None = None
