"""The commands that accept an offer and reverse a cashout, and a cashout's result."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from cashout_contracts.base import Model, Refusable, Request
from cashout_contracts.fields import Amount, AnyCase, DecimalText, Id, Note

OfferToken = Annotated[str, Field(min_length=1, max_length=4096)]


class Accept(StrEnum):
    """What the customer will take if the price has moved since the quote."""

    QUOTED = "quoted"
    HIGHER = "higher"
    ANY = "any"


class CashoutStatus(StrEnum):
    COMMITTED = "committed"
    REJECTED = "rejected"
    PENDING = "pending"
    INVALID = "invalid"

    @property
    def final(self) -> bool:
        return self in (CashoutStatus.COMMITTED, CashoutStatus.REJECTED)


class CommitCashout(Request):
    """Accept an offer. It is safe to resend with the same key: it pays at most once."""

    amount_fields = ("accept", "min_amount")

    type: Literal["cashout.commit"] = "cashout.commit"
    account_id: Id
    idempotency_key: Id
    offer_token: OfferToken
    accept: Annotated[Accept, AnyCase] = Accept.QUOTED
    min_amount: Amount | None = None
    """Never pay less than this. Meant for `any`, which otherwise has no minimum."""


class ReverseCashout(Request):
    """Undo a cashout, so that its stake is at risk again. A repeat changes nothing."""

    amount_fields = ("needs_approval", "max_paid_out")

    type: Literal["cashout.reverse"] = "cashout.reverse"
    cashout_id: Id
    actor: Id | None = None
    """Who reversed it. This and `note` are kept for staff, and are not in the event."""
    note: Note | None = None
    resume: bool | None = None
    """If true, the bet gets offers again at once. Otherwise it is held until a control lifts it."""
    needs_approval: bool | None = None
    """If true, a reversal that the customer would gain by waits until a second `actor` sends it."""
    max_paid_out: Amount | None = None
    """This counts as an approval only if the reversal pays the customer no more than this."""


class Cashout(Model):
    """A committed cashout. Only `cashout.reverse` undoes it."""

    cashout_id: str
    cashout_stake: DecimalText
    amount: DecimalText
    currency: str
    committed_at: datetime


class CashoutResult(Refusable):
    """The answer to `cashout.commit`. Only `committed` and `rejected` are final."""

    type: Literal["cashout.result"] = "cashout.result"
    idempotency_key: str | None = None
    status: CashoutStatus
    replayed: bool = False
    cause: str | None = None
    cashout: Cashout | None = None
    """If committed, this cashout. If rejected, the earlier cashout that used up the stake."""
    current_amount: DecimalText | None = None
    """With `price_changed`: what the same stake is worth now."""
    due_at: datetime | None = None
    """During the in-play delay: the earliest time at which the cashout is decided."""
