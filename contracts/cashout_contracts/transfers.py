"""What became of an event's `wallet_delta` in the wallet. Never pay on these."""

from datetime import datetime
from typing import Literal

from cashout_contracts.base import Model
from cashout_contracts.fields import DecimalText


class TransferOutcome(Model):
    type: str
    event_id: str
    """The event that called for the transfer, and its key in the wallet."""
    bet_id: str
    bet_version: int
    account_id: str
    correlation_id: str
    amount: DecimalText
    """Signed: a negative one takes money back."""
    currency: str
    occurred_at: datetime


class TransferConfirmed(TransferOutcome):
    """The wallet has applied it. This is final."""

    type: Literal["transfer.confirmed"] = "transfer.confirmed"


class TransferRefused(TransferOutcome):
    """The wallet has refused it. The money is still owed, and a redrive may confirm it."""

    type: Literal["transfer.refused"] = "transfer.refused"
