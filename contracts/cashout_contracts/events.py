"""Events: one for each change to a bet. Pay customers from these, and from no other message."""

from datetime import datetime
from typing import Literal

from cashout_contracts.base import Model
from cashout_contracts.bets import Leg, Outcome
from cashout_contracts.cashouts import Cashout
from cashout_contracts.fields import DecimalText
from cashout_contracts.metadata import BetGroups, WithMetadata
from cashout_contracts.orders import OrderSummary


class BetSummary(Model):
    """The bet just after the event."""

    state: str
    stake: DecimalText
    cashed_stake: DecimalText
    remaining_stake: DecimalText
    cashout_paid: DecimalText
    settlement_paid: DecimalText


class Event(WithMetadata):
    """The fields of every event, including event types that a later release adds."""

    type: str
    event_id: str
    """The same each time that this event is delivered."""
    bet_id: str
    account_id: str
    bet_version: int
    """Starts at 1 and has no gaps."""
    occurred_at: datetime
    correlation_id: str
    wallet_delta: DecimalText
    """The signed change to the wallet, which may be zero. Apply it once for each `event_id`."""
    currency: str
    bet: BetSummary
    groups: BetGroups = ()


class BetRegistered(Event):
    """The bet was registered and can be quoted."""

    type: Literal["bet.registered"] = "bet.registered"
    legs: tuple[Leg, ...]


class BetAmended(Event):
    """The bet's legs, its eligibility or its cashed-out stake were changed."""

    type: Literal["bet.amended"] = "bet.amended"
    revision: int
    legs: tuple[Leg, ...]
    eligible: bool | None = None
    """Present if the amendment set it."""
    cashed_twice: DecimalText | None = None
    """Present if the engine and another system have together cashed out more than the stake."""


class CashoutPending(Event):
    """A cashout has started its in-play delay."""

    type: Literal["cashout.pending"] = "cashout.pending"
    idempotency_key: str
    cashout_stake: DecimalText
    due_at: datetime
    order_id: str | None = None
    """Present if the cashout is a step of a standing order."""


class CashoutCommitted(Event):
    """A cashout was committed. `wallet_delta` is the amount to pay."""

    type: Literal["cashout.committed"] = "cashout.committed"
    idempotency_key: str
    cashout: Cashout
    order_id: str | None = None
    """Present if the cashout is a step of a standing order."""


class CashoutRejected(Event):
    """A pending cashout was rejected."""

    type: Literal["cashout.rejected"] = "cashout.rejected"
    idempotency_key: str
    reason: str
    cause: str | None = None
    current_amount: DecimalText | None = None
    """With `price_changed`: what the stake had fallen to."""
    order_id: str | None = None
    """Present if the cashout is a step of a standing order."""


class CashoutReversed(Event):
    """A cashout was undone, and its stake is at risk again.

    `wallet_delta` takes back the amount, less what a settled bet now pays on that stake.
    """

    # This event has no `cashout` field, because clients show that field as the last cashout paid.
    type: Literal["cashout.reversed"] = "cashout.reversed"
    cashout_id: str
    idempotency_key: str
    cashout_stake: DecimalText
    amount: DecimalText
    """What the cashout had paid."""
    order_id: str | None = None
    """Present if the cashout was a step of a standing order."""


class BetSettled(Event):
    """The bet was settled. `wallet_delta` is the payout less any earlier settlement's payout."""

    type: Literal["bet.settled"] = "bet.settled"
    revision: int
    outcome: Outcome
    payout: DecimalText
    """What is due on the stake that was not cashed out."""
    full_return: DecimalText | None = None
    """What the whole stake would have returned. Absent if version 0.1.0 settled the bet."""
    paid_elsewhere: bool | None = None
    """If true, another system paid it, and `wallet_delta` is 0."""


class BetReopened(Event):
    """A settlement was withdrawn, and `wallet_delta` takes its payout back."""

    type: Literal["bet.reopened"] = "bet.reopened"
    revision: int
    paid_elsewhere: bool | None = None
    """If true, another system took the payout back, and `wallet_delta` is 0."""


class BetPaidElsewhere(Event):
    """A settlement that another system paid came after a higher revision, which still stands.

    That revision was paid without knowing of this one, so `wallet_delta` corrects it.
    """

    type: Literal["bet.paid_elsewhere"] = "bet.paid_elsewhere"
    revision: int
    payout: DecimalText
    """What the other system paid."""


class OrderChanged(Event):
    """A standing order was placed, filled a step, or ended. `cashout.committed` pays a step."""

    type: Literal["order.changed"] = "order.changed"
    order: OrderSummary
