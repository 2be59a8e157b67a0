"""The gateway's bodies. A quote or a cashout is answered with the same message as on Kafka."""

from datetime import datetime
from typing import Annotated

from cashout_contracts.base import Incoming, Model
from cashout_contracts.cashouts import Accept, Cashout, CashoutResult, OfferToken
from cashout_contracts.events import BetSummary
from cashout_contracts.fields import Amount, AnyCase, Counter, DecimalText, Seconds, Time
from cashout_contracts.orders import OrderResult, OrderSummary, Steps
from cashout_contracts.quotes import QuotedLeg, QuoteUnavailable


class QuoteBody(Incoming):
    cashout_stake: Amount | None = None
    """Without it, the offer is for all that remains."""


class CashoutBody(Incoming):
    offer_token: OfferToken
    accept: Annotated[Accept, AnyCase] = Accept.QUOTED
    min_amount: Amount | None = None


class OrderBody(Incoming):
    steps: Steps
    expires_at: Time | None = None


class ControlBody(Incoming):
    enabled: bool
    sequence: Counter | None = None
    """Without it, one is taken that outranks the stored control: the time in milliseconds."""


class LegNow(QuotedLeg):
    result: str | None = None
    """`won`, `lost` or `void`, once the leg is decided."""


class Indicative(Model):
    """What all the remaining stake would fetch, or why nothing. It is not an offer."""

    amount: DecimalText | None = None
    reason: str | None = None
    cause: str | None = None
    delay_seconds: Seconds = 0


class StakeRange(Model):
    """A partial cashout takes at least `min` and leaves at least `min`. `max` leaves nothing."""

    min: DecimalText
    max: DecimalText
    step: DecimalText


class PendingCashout(Model):
    idempotency_key: str
    cashout_stake: DecimalText
    due_at: datetime
    order_id: str | None = None
    """Present if it is a step of a standing order, and not a tap."""


class WalletStatus(Model):
    state: str
    """`confirmed`: all that the bet has paid is in the wallet. Or `in_progress`, or `refused`."""
    credited: DecimalText
    """The sum of the transfers that the wallet has confirmed."""


class BetSnapshot(BetSummary):
    """A bet as it is stored now. This is the truth; what the stream pushes is a hint."""

    bet_id: str
    bet_version: int
    currency: str
    legs: tuple[LegNow, ...]
    system: tuple[int, ...] = ()
    outcome: str | None = None
    indicative: Indicative
    stake_range: StakeRange | None = None
    """Absent when no stake can be cashed out any more."""
    pending: PendingCashout | None = None
    last_cashout: Cashout | None = None
    orders: tuple[OrderSummary, ...] = ()
    """Those that are live, then the latest that have ended: 20 at most."""
    wallet: WalletStatus | None = None
    """Absent until the notifier has a transfer for this bet, and always if it pays no wallet."""


class BetPage(Model):
    """Newest first."""

    bets: tuple[BetSnapshot, ...]
    next_cursor: str | None = None
    """Pass it as `cursor` for the next page. Absent on the last."""


class Problem(Model):
    """An RFC 9457 error."""

    type: str = "about:blank"
    title: str
    status: int
    reason: str
    detail: str | None = None
    field: str | None = None
    cause: str | None = None
    result: CashoutResult | QuoteUnavailable | OrderResult | None = None
    """The engine's own answer, if it gave one."""
