"""The request for a cashout offer, and its replies."""

from datetime import datetime
from typing import Literal

from cashout_contracts.base import Answer, Model, Refusable, Request
from cashout_contracts.cashouts import Cashout
from cashout_contracts.fields import Amount, DecimalText, Id, Seconds, ShownOdds


class RequestQuote(Request):
    """Ask for a signed offer, or only for its amount."""

    amount_fields = ("cashout_stake",)

    type: Literal["quote.request"] = "quote.request"
    account_id: Id
    cashout_stake: Amount | None = None
    """Defaults to all the remaining stake."""
    indicative: bool | None = None
    """Ask for `quote.indicative`, which has no token. It also prices a bet in shadow."""


class ShownLeg(Model):
    market_id: str
    selection_id: str
    odds: ShownOdds
    """The odds taken, before any deduction."""
    base_odds: ShownOdds | None = None
    """Present if `odds` were boosted. Cashout is priced on these."""
    starting_price: bool | None = None
    """If true, the odds taken are not known yet: show "SP" in place of `odds`."""
    deduction: DecimalText | None = None
    """The share of the winnings that is taken off, for non-runners since the bet was placed."""
    current_odds: ShownOdds | None = None
    """Absent once the leg is decided, or if the feed gives only a probability."""
    name: str | None = None
    """The selection's name. Each of the three names is absent unless the feed has sent it."""
    market_name: str | None = None
    event_name: str | None = None


class QuotedPlace(ShownLeg):
    result: str | None = None
    """`won`, `lost` or `void`, once the place is decided."""
    result_detail: str | None = None


class QuotedLeg(ShownLeg):
    banker: bool | None = None
    place: QuotedPlace | None = None
    """Present if the bet is each way."""


class QuoteOffered(Answer):
    """A cashout offer. Nothing is reserved or paid until `cashout.commit` sends its token."""

    type: Literal["quote.offered"] = "quote.offered"
    bet_id: str
    account_id: str
    offer_token: str
    cashout_stake: DecimalText
    amount: DecimalText
    currency: str
    bet_version: int
    issued_at: datetime
    expires_at: datetime
    delay_seconds: Seconds
    legs: tuple[QuotedLeg, ...]


class QuoteIndicative(Answer):
    """What an offer would be now. It cannot be taken, and is not logged as an offer."""

    type: Literal["quote.indicative"] = "quote.indicative"
    bet_id: str
    account_id: str
    cashout_stake: DecimalText
    amount: DecimalText
    currency: str
    bet_version: int
    issued_at: datetime
    delay_seconds: Seconds
    shadow: bool
    """If true, the bet is in shadow, so its customer gets no offer from the engine."""


class QuoteUnavailable(Refusable):
    """No offer can be made. `reason` and `cause` say why."""

    type: Literal["quote.unavailable"] = "quote.unavailable"
    account_id: str | None = None
    """The account id that the request gave."""
    reason: str
    cause: str | None = None
    cashout: Cashout | None = None
    """With `already_cashed_out`: the cashout that used up the stake."""
    indicative: bool | None = None
    """True if the request was indicative. Such an answer is not logged."""
