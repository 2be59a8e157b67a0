"""The bodies of the routes that sum up or search the whole book, for the staff's console."""

from datetime import date, datetime
from enum import StrEnum

from cashout_contracts.back_office import ControlState, LedgerTotal, Reversal
from cashout_contracts.base import Model
from cashout_contracts.fields import DecimalText


class SignedIn(Model):
    subject: str
    scopes: tuple[str, ...]
    """The staff scopes that the token grants."""


class Match(Model):
    kind: str
    """What the id belongs to: an `account`, a `bet`, a `key` or a `correlation_id`."""
    account_id: str
    bet_id: str | None = None


class Matches(Model):
    matches: tuple[Match, ...]
    """At most 20 of each kind."""


class NamedEvent(Model):
    event_id: str
    name: str
    group: str
    """The group id with which a control stops the event's markets."""


class Events(Model):
    events: tuple[NamedEvent, ...]
    """At most 20 events. Each has a market that has not closed."""


class Coverage(Model):
    """What a control covers."""

    markets: int | None = None
    """How many of its markets have not closed. Absent unless the scope is `market` or `group`."""
    bets: int | None = None
    """How many of its bets can still be cashed out. Absent until they have been counted."""
    as_of: datetime | None = None
    """When the count of bets began."""
    switched_off: ControlState | None = None
    """Of the stops that hold now, the one that lasts longest."""


class MarketExposure(Model):
    """The live bets that have an open leg on a market. A multiple counts in full on each one."""

    market_id: str
    market_name: str | None = None
    event_name: str | None = None
    currency: str
    bets: int
    open_stake: DecimalText
    cashout_value: DecimalText
    unpriced_bets: int
    """How many of the bets have no offer. `cashout_value` leaves them out."""


class ExposurePage(Model):
    """A page of markets by currency, the largest stake first."""

    exposure: tuple[MarketExposure, ...] = ()
    as_of: datetime | None = None
    """When the count began. If it is absent, the first count has not ended yet, so ask again."""
    next_cursor: str | None = None


class SourceHealth(Model):
    source: str
    status: str
    """`up`, `down` or `silent`."""
    as_of: datetime
    """The time of the source's last heartbeat, on the partition that is furthest behind."""


class Sources(Model):
    sources: tuple[SourceHealth, ...]
    intake_is_stale: bool
    """If true, quote is behind, and no market of any source gives an offer."""


class ReversalStatus(StrEnum):
    """What happens to a cashout if the operator who is looking at it reverses it."""

    REVERSIBLE = "reversible"
    APPROVABLE = "approvable"
    """Another operator has asked for it, so this one's reversal takes effect."""
    NEEDS_APPROVAL = "needs_approval"
    AWAITS_APPROVAL = "awaits_approval"
    """This operator has already asked for it."""
    OWN_ACCOUNT = "own_account"
    RETURN_UNKNOWN = "return_unknown"
    REVERSED = "reversed"


class PaidCashout(Model):
    cashout_id: str
    bet_id: str
    account_id: str
    key: str
    order_id: str | None = None
    """Present if the cashout is a step of a standing order."""
    cashout_stake: DecimalText
    amount: DecimalText
    currency: str
    paid_at: datetime
    status: ReversalStatus
    wallet_delta: DecimalText | None = None
    """What its reversal would move, or has moved. Absent if the reversal would be refused."""
    reversal: Reversal | None = None
    reversal_request: Reversal | None = None
    """A reversal that waits for a second operator."""
    reversal_transfer: str | None = None
    """The state of the reversal's wallet transfer, if the notifier has one."""


class PaidCashouts(Model):
    bet_id: str
    account_id: str
    currency: str
    state: str
    outcome: str | None = None
    cashouts: tuple[PaidCashout, ...]
    """The latest 200 cashouts, oldest first."""


class ReversalTotal(Model):
    status: ReversalStatus
    currency: str
    cashouts: int
    amount: DecimalText
    """What the cashouts paid."""
    taken_back: DecimalText
    """The sum of each `wallet_delta` that is below 0, as a positive amount."""
    paid_out: DecimalText
    """The sum of each `wallet_delta` that is above 0."""


class CashoutPage(Model):
    """A page of the cashouts of a market or a group, oldest first."""

    cashouts: tuple[PaidCashout, ...]
    totals: tuple[ReversalTotal, ...]
    """The totals of this page."""
    is_known: bool
    """False if no market and no bet has this id."""
    is_offering: bool | None = None
    """Whether a market of the search still gives offers. Only the first page has it."""
    next_cursor: str | None = None
    """A page can be short, or empty, and still have a next one."""


class DayTotal(LedgerTotal):
    day: date
    """The day in UTC."""


class DayTotals(Model):
    days: tuple[DayTotal, ...]


class UnconfirmedTransfer(Model):
    event_id: str
    bet_id: str
    account_id: str
    amount: DecimalText
    """Negative if it takes money back."""
    currency: str
    state: str
    """`queued` until the notifier has read it, then `new`, `unknown`, `pending` or `refused`."""
    at: datetime


class UnconfirmedTotal(Model):
    currency: str
    transfers: int
    owed: DecimalText
    to_take_back: DecimalText


class UnconfirmedPage(Model):
    """A page of the payments that the wallet has not confirmed, oldest first."""

    transfers: tuple[UnconfirmedTransfer, ...]
    totals: tuple[UnconfirmedTotal, ...] | None = None
    """The totals of the whole period. Only the first page has them."""
    next_cursor: str | None = None
