"""What priced a cashout. It shows the margin, so it is for staff and never for a customer."""

from datetime import datetime

from cashout_contracts.base import Model
from cashout_contracts.cashouts import Accept
from cashout_contracts.fields import DecimalText
from cashout_contracts.markets import Probabilities, Result


class MarketEvidence(Model):
    """A selection that the bet is on, as the decision found it."""

    market_id: str
    selection_id: str
    odds: DecimalText
    """The odds taken, before any deduction."""
    deduction: DecimalText | None = None
    sequence: int | None = None
    """With `as_of`, the update that gave the price. Absent if the market had none."""
    as_of: datetime | None = None
    vouched_at: datetime | None = None
    """The time of the last heartbeat from the market's source."""
    status: str | None = None
    """The market's. For an open one it may also be `source_down`, or the selection's `inactive`."""
    doubt: str | None = None
    """Why the market could not be trusted, if it could not."""
    doubt_since: datetime | None = None
    current_odds: DecimalText | None = None
    chance: DecimalText | None = None
    """What was used in place of 1 ÷ `current_odds`, once the overround was removed."""
    unmeasured: bool | None = None
    """The overround could not be measured, so this leg paid the margin by itself."""
    probabilities: Probabilities | None = None
    result: Result | None = None


class LegEvidence(MarketEvidence):
    banker: bool | None = None
    place: MarketEvidence | None = None
    """Present if the bet is each way."""


class PolicyId(Model):
    scope: str
    id: str
    sequence: int


class Evidence(Model):
    """All that is needed to price the cashout again."""

    formula: int = 1
    """The version of the pricing rules that decided the cashout."""
    currency: str
    stake: DecimalText
    """The bet's whole stake."""
    cashout_stake: DecimalText
    legs: tuple[LegEvidence, ...]
    system: tuple[int, ...] | None = None
    each_way: bool | None = None
    free_bet: bool | None = None
    max_payout: DecimalText | None = None

    margin: DecimalText
    price_tolerance: DecimalText
    max_amount: DecimalText | None = None
    overround: str | None = None
    """Present if a policy gave it."""
    policies: dict[str, PolicyId] | None = None
    """By term, the policy that gave it. A term that is not listed came from the settings."""

    current_amount: DecimalText | None = None
    """What `cashout_stake` was worth at these prices. Absent if there was no offer."""
    quoted_amount: DecimalText
    """The offer that was taken, or the `at_least` of an order's step."""
    accept: Accept
    min_amount: DecimalText | None = None
