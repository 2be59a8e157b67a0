"""Reports of whether the wallet applied an event's `wallet_delta`. Never pay from these."""

from datetime import datetime
from typing import Literal

from cashout_contracts.base import Model
from cashout_contracts.fields import DecimalText


class TransferOutcome(Model):
    type: str
    event_id: str
    """The event that caused the transfer. It is also the wallet's idempotency key."""
    bet_id: str
    bet_version: int
    account_id: str
    correlation_id: str
    amount: DecimalText
    """A negative amount takes money back."""
    currency: str
    occurred_at: datetime


class TransferConfirmed(TransferOutcome):
    """The wallet has applied the transfer. This is final."""

    type: Literal["transfer.confirmed"] = "transfer.confirmed"


class TransferRefused(TransferOutcome):
    """The wallet refused the transfer. The money is still owed, and an operator can resend it."""

    type: Literal["transfer.refused"] = "transfer.refused"
