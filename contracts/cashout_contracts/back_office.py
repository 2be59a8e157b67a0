"""The bodies of the gateway's routes for trading, support and finance."""

from datetime import datetime

from cashout_contracts.base import Model
from cashout_contracts.cashouts import Cashout
from cashout_contracts.evidence import Evidence
from cashout_contracts.fields import DecimalText, Seconds
from cashout_contracts.quotes import QuotedLeg


class ControlState(Model):
    scope: str
    id: str
    enabled: bool
    sequence: int
    """-1 for a reversal's hold, and for a stop with an unreadable sequence. Any lift ends them."""
    actor: str | None = None
    set_at: datetime | None = None
    """Absent until the control is known to have taken effect."""
    note: str | None = None
    expires_at: datetime | None = None
    cancel_orders: bool | None = None
    """Present if the stop cancels standing orders."""
    ignored_fields: tuple[str, ...] | None = None
    """In the answer to a PUT, the request's fields that were not known."""


class ControlPage(Model):
    """A page of the stops that hold, or of the history of controls. The oldest is first."""

    controls: tuple[ControlState, ...]
    next_cursor: str | None = None


class PolicyState(Model):
    """One version of a policy. It has no terms if it removed the policy."""

    scope: str
    id: str
    sequence: int
    margin: DecimalText | None = None
    price_tolerance: DecimalText | None = None
    max_amount: dict[str, DecimalText] | None = None
    overround: str | None = None
    shadow: bool | None = None
    grace_seconds: Seconds | None = None
    extra_delay_seconds: Seconds | None = None
    actor: str | None = None
    set_at: datetime | None = None
    """Absent until the policy is known to have taken effect."""


class PolicyPage(Model):
    """A page of the policies in force, or of their history. The oldest is first."""

    policies: tuple[PolicyState, ...]
    next_cursor: str | None = None


class LoggedOffer(Model):
    """The answer to one request for a quote, without its token."""

    at: datetime
    type: str
    """`quote.offered` or `quote.unavailable`."""
    bet_id: str
    correlation_id: str
    cashout_stake: DecimalText | None = None
    amount: DecimalText | None = None
    currency: str | None = None
    expires_at: datetime | None = None
    delay_seconds: Seconds | None = None
    legs: tuple[QuotedLeg, ...] | None = None
    reason: str | None = None
    cause: str | None = None


class OfferPage(Model):
    """A page of offers made and refused, oldest first."""

    offers: tuple[LoggedOffer, ...]
    next_cursor: str | None = None


class Reversal(Model):
    at: datetime
    actor: str | None = None
    note: str | None = None
    approved_by: str | None = None
    """The second operator, if the reversal needed one."""


class Explained(Model):
    """What staff can see of a decided cashout."""

    pricing: Evidence | None = None
    no_pricing: str | None = None
    """Why `pricing` is absent: `not_priced`, or `earlier_release` if version 0.1.0 decided it."""
    reversal: Reversal | None = None


class StepAttempt(Explained):
    """A step of a standing order that was paid, or was rejected after its in-play delay."""

    key: str
    status: str
    reason: str | None = None
    cause: str | None = None
    decided_at: datetime


class Attempt(Explained):
    """One request that reached the commit service."""

    at: datetime
    bet_id: str
    kind: str
    """`cashout`, `place`, `cancel`, `step`, or `unreadable` for one that failed its schema."""
    key: str | None = None
    """The idempotency key, or the order id."""
    correlation_id: str
    status: str
    """For a key's first attempt, the current status. For a repeat, the status in its reply."""
    replayed: bool
    reason: str | None = None
    cause: str | None = None
    decided_at: datetime | None = None
    cashout: Cashout | None = None
    transfer: str | None = None
    """The state of the cashout's wallet transfer, if the notifier has one."""
    steps: tuple[StepAttempt, ...] | None = None
    """For a `place`, the steps of the order that have been decided."""


class AttemptPage(Model):
    """A page of attempts, oldest first."""

    attempts: tuple[Attempt, ...]
    next_cursor: str | None = None


class LedgerEntry(Model):
    event_id: str
    posted_at: datetime
    bet_id: str
    account_id: str
    source: str
    """What is paid for: `cashout:KEY`, `step:ORDER/N`, `reversal:ID` or `settlement:REVISION`."""
    debit: str
    credit: str
    amount: DecimalText
    """Always positive. `debit` and `credit` give the direction."""
    currency: str


class LedgerTotal(Model):
    """What customers were paid, less what was taken back."""

    currency: str
    entries: int
    cashouts: DecimalText
    """What cashouts paid, less what reversals took back."""
    settlements: DecimalText
    net: DecimalText


class LedgerPage(Model):
    """A page of ledger entries, oldest first."""

    entries: tuple[LedgerEntry, ...]
    totals: tuple[LedgerTotal, ...] | None = None
    """The totals of the whole period. Only the first page has them."""
    next_cursor: str | None = None
