"""The prices and terms that decided a cashout. They show the margin, so only staff may see them."""

from datetime import datetime

from cashout_contracts.base import Model
from cashout_contracts.cashouts import Accept
from cashout_contracts.fields import DecimalText, Seconds
from cashout_contracts.markets import Probabilities, Result


class SelectionEvidence(Model):
    """A selection and its market, as they were when the cashout was decided."""

    market_id: str
    selection_id: str
    sequence: int | None = None
    """This and `as_of` identify the update that gave the price. Absent if there was no update."""
    as_of: datetime | None = None
    vouched_at: datetime | None = None
    """The time of the last heartbeat from the market's source."""
    status: str | None = None
    """The market's status. An open market may show `source_down`, or `inactive` for a selection."""
    delay_seconds: Seconds | None = None
    """Present if the market was in play."""
    doubt: str | None = None
    """Why the market could not be trusted, if it could not."""
    doubt_since: datetime | None = None
    current_odds: DecimalText | None = None
    probabilities: Probabilities | None = None
    result: Result | None = None


class MarketEvidence(SelectionEvidence):
    """A selection that the bet is on."""

    odds: DecimalText
    """The odds taken, before any deduction."""
    base_odds: DecimalText | None = None
    """The odds before a boost, used in place of `odds`."""
    deduction: DecimalText | None = None
    chance: DecimalText | None = None
    """The chance of a win with the overround removed, used in place of 1 ÷ `current_odds`."""
    unmeasured: bool | None = None
    """The overround could not be measured, so the margin was applied once for this leg."""
    parts: tuple[SelectionEvidence, ...] | None = None
    """Present for a bet builder."""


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
    """Present if a policy set this term."""
    grace_seconds: Seconds | None = None
    """Present if the grace period applied, so that the offer was at least the stake."""
    policies: dict[str, PolicyId] | None = None
    """For each term, the policy that set it. A term that is not listed came from the settings."""

    current_amount: DecimalText | None = None
    """What `cashout_stake` was worth at these prices. Absent if there was no offer."""
    quoted_amount: DecimalText
    """The offer that was taken, or the `at_least` of an order's step."""
    accept: Accept
    min_amount: DecimalText | None = None
    at_most: DecimalText | None = None
    """Present for a stop-loss, which is paid only if `current_amount` is no higher."""
