"""The request that asks a wallet to apply an event's `wallet_delta`, and reports of its outcome."""

from datetime import datetime
from typing import Literal

from cashout_contracts.fields import DecimalText
from cashout_contracts.metadata import BetGroups, WithMetadata


class TransferRequest(WithMetadata):
    """The body of the notifier's PUT to the wallet."""

    account_id: str
    bet_id: str
    amount: DecimalText
    currency: str
    groups: BetGroups = ()


class TransferOutcome(WithMetadata):
    """Says whether the wallet applied a transfer. Never pay from it."""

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
    groups: BetGroups = ()


class TransferConfirmed(TransferOutcome):
    """The wallet has applied the transfer. This is final."""

    type: Literal["transfer.confirmed"] = "transfer.confirmed"


class TransferRefused(TransferOutcome):
    """The wallet refused the transfer. The money is still owed, and an operator can resend it."""

    type: Literal["transfer.refused"] = "transfer.refused"
