"""The gateway's HTTP bodies. Quotes and cashouts get the same replies as on Kafka."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import ModelWrapValidatorHandler, model_validator

from cashout_contracts.base import Incoming, Model
from cashout_contracts.bets import BetResult
from cashout_contracts.cashouts import Accept, Cashout, CashoutResult, CommitCashout, OfferToken
from cashout_contracts.events import BetSummary
from cashout_contracts.fields import Amount, AnyCase, Counter, DecimalText, Note, Seconds, Time
from cashout_contracts.orders import OrderResult, OrderSummary, Steps
from cashout_contracts.policies import PolicyTerms
from cashout_contracts.quotes import QuotedLeg, QuoteUnavailable, RequestQuote
from cashout_contracts.unknown import refuse_unknown_fields


class _Body(Incoming):
    """A body that treats unknown fields in the same way as the matching Kafka message."""

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_unknown(cls, data: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        body = read(data)
        if isinstance(data, dict):
            refuse_unknown_fields(cls, data)
        return body


class QuoteBody(_Body):
    amount_fields = RequestQuote.amount_fields

    cashout_stake: Amount | None = None
    """Defaults to all the remaining stake."""


class CashoutBody(_Body):
    amount_fields = CommitCashout.amount_fields

    offer_token: OfferToken
    accept: Annotated[Accept, AnyCase] = Accept.QUOTED
    min_amount: Amount | None = None


class OrderBody(_Body):
    refuses_unknown = True

    steps: Steps
    expires_at: Time | None = None


class ControlBody(Incoming):
    enabled: bool
    note: Note | None = None
    expires_at: Time | None = None
    """When this stop ends by itself."""
    cancel_orders: bool | None = None
    """The stop also cancels the standing orders that it covers, and refuses new ones."""
    sequence: Counter | None = None
    """Defaults to the time in milliseconds, raised if needed to exceed the stored sequence."""


class PolicyBody(_Body, PolicyTerms):
    sequence: Counter | None = None
    """Defaults to the time in milliseconds, raised if needed to exceed the stored sequence."""


class ReversalBody(Incoming):
    note: Note | None = None
    resume: bool | None = None
    """If true, the bet gets offers again at once. Otherwise it is held until a control lifts it."""
    max_paid_out: Amount | None = None
    """This counts as an approval only if the reversal pays the customer no more than this."""


class LegNow(QuotedLeg):
    """A leg with its current odds or its result."""

    result: str | None = None
    """`won`, `lost` or `void`, once the leg is decided."""
    result_detail: str | None = None
    """`half_won`, `half_lost` or `dead_heat`, if `result` applies to only part of the stake."""


class Indicative(Model):
    """The current value of all the remaining stake, or the reason for none. It is not an offer."""

    amount: DecimalText | None = None
    reason: str | None = None
    cause: str | None = None
    delay_seconds: Seconds = 0
    shadow: bool | None = None
    """Only for staff: the bet is in shadow, so its customer gets no offer."""


class StakeRange(Model):
    """A partial cashout takes at least `min` and leaves at least `min`. `max` is a full cashout."""

    min: DecimalText
    max: DecimalText
    step: DecimalText


class PendingCashout(Model):
    idempotency_key: str
    cashout_stake: DecimalText
    due_at: datetime
    order_id: str | None = None
    """Present if the cashout is a step of a standing order."""


class WalletStatus(Model):
    state: str
    """`in_progress`, `refused`, or `confirmed` once all the bet's payments are in the wallet."""
    credited: DecimalText
    """The sum of the transfers that the wallet has confirmed."""
    held: DecimalText | None = None
    """The sum of the payments that wait behind a refused transfer."""


class BetChange(Model):
    """Something that the sportsbook did to a bet, other than settle it for the first time."""

    type: str
    """`amended`, `reopened`, `settled_again` or `reversed`."""
    at: datetime
    cashout_id: str | None = None
    amount: DecimalText | None = None
    """For a reversal, what the cashout had paid."""


class BetSnapshot(BetSummary):
    """A bet as it is stored now. Trust it over the stream, which can miss or delay updates."""

    bet_id: str
    bet_version: int
    currency: str
    legs: tuple[LegNow, ...]
    system: tuple[int, ...] = ()
    each_way: bool | None = None
    free_bet: bool | None = None
    outcome: str | None = None
    indicative: Indicative
    stake_range: StakeRange | None = None
    """Absent when no stake can be cashed out any more."""
    pending: PendingCashout | None = None
    last_cashout: Cashout | None = None
    """The latest cashout that has not been reversed."""
    orders: tuple[OrderSummary, ...] = ()
    """The live orders, then the most recent ended ones: 20 at most."""
    wallet: WalletStatus | None = None
    """Absent until the bet has paid something, and always absent if no wallet is configured."""
    changes: tuple[BetChange, ...] | None = None
    """The latest five changes, oldest first."""


class BetPage(Model):
    """A page of bets, newest first."""

    bets: tuple[BetSnapshot, ...]
    next_cursor: str | None = None
    """Pass this as `cursor` to get the next page. The last page has none."""


class Problem(Model):
    """An RFC 9457 error."""

    type: str = "about:blank"
    title: str
    status: int
    reason: str
    detail: str | None = None
    field: str | None = None
    cause: str | None = None
    result: CashoutResult | QuoteUnavailable | OrderResult | BetResult | None = None
    """The engine's own answer, if it gave one."""
