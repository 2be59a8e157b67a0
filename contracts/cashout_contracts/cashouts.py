"""Taking an offer."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from cashout_contracts.base import Model, Refusable, Request
from cashout_contracts.fields import Amount, AnyCase, DecimalText, Id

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
    """Take an offer. Repeat it with the same key as often as needed: it pays at most once."""

    type: Literal["cashout.commit"] = "cashout.commit"
    account_id: Id
    idempotency_key: Id
    offer_token: OfferToken
    accept: Annotated[Accept, AnyCase] = Accept.QUOTED
    min_amount: Amount | None = None
    """Never pay less than this. Meant for `any`, which otherwise has no floor."""


class Cashout(Model):
    """A committed cashout. It is never undone."""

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
    """This cashout if it is committed. In a refusal, the earlier one that took the stake."""
    current_amount: DecimalText | None = None
    """With `price_changed`: what the same stake fetches now."""
    due_at: datetime | None = None
    """While pending in play: the earliest time at which it is decided."""
