"""The commands that register, amend and settle a bet, and their result."""

from collections.abc import Iterable
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from cashout_contracts.base import Incoming, Refusable, Request
from cashout_contracts.fields import (
    Amount,
    AnyCase,
    Counter,
    Currency,
    DecimalText,
    Id,
    Odds,
    OddsTaken,
    PositiveAmount,
    Time,
)
from cashout_contracts.markets import Result
from cashout_contracts.metadata import WithMetadata, check_metadata

MAX_LEGS = 50


class BetState(StrEnum):
    OPEN = "open"
    PARTIALLY_CASHED_OUT = "partially_cashed_out"
    CASHED_OUT = "cashed_out"
    SETTLED = "settled"


class Outcome(StrEnum):
    WON = "won"
    LOST = "lost"
    VOID = "void"
    REOPENED = "reopened"


class BetStatus(StrEnum):
    APPLIED = "applied"
    REJECTED = "rejected"
    PENDING = "pending"
    INVALID = "invalid"


class BaseLeg(Incoming):
    """A selection, and the odds taken on it."""

    amount_fields: ClassVar[tuple[str, ...]] = ("starting_price", "base_odds", "result")

    market_id: Id
    selection_id: Id
    odds: OddsTaken
    """Decimal, fractional or American odds, or "SP" for the starting price. Events use decimal."""
    starting_price: bool | None = None
    """The odds are not known yet, so the bet gets no offer. "SP" sets this, and odds of 1."""
    base_odds: Odds | None = None
    """The odds before a boost. Cashout is priced on these."""
    result: Result | None = None
    """Overrides the market's result, for this bet alone."""

    @field_validator("base_odds")
    @classmethod
    def _check_base_odds(cls, base_odds: Decimal | None, info: ValidationInfo) -> Decimal | None:
        if base_odds == info.data.get("odds"):  # An export may fill the column on every row.
            return None
        if base_odds and info.data.get("starting_price"):
            raise ValueError("cannot go with a starting price. Send both odds in the amendment")
        if base_odds and base_odds > info.data.get("odds", base_odds):
            raise ValueError("is above odds, which must be the odds after the boost")
        return base_odds

    # "SP" is turned into a flag, because readers of events and snapshots expect numeric odds.
    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        data = super()._read_keys(data)  # type: ignore[operator]
        if isinstance(data, dict) and str(data.get("odds")).strip().upper() == "SP":
            return data | {"odds": 1, "starting_price": True}
        return data


class Leg(BaseLeg):
    amount_fields = (*BaseLeg.amount_fields, "banker", "place")

    banker: bool | None = None
    """The leg is in every line of a system bet."""
    place: BaseLeg | None = None
    """What the second half of an each-way bet is on."""

    @property
    def market_ids(self) -> set[str]:
        return {self.market_id, (self.place or self).market_id}


def count_combined(legs: Iterable[Leg]) -> int:
    """Count the legs that a system bet makes its combinations from: all but the bankers."""
    return sum(not leg.banker for leg in legs)


def _check_distinct_markets(legs: tuple[Leg, ...]) -> tuple[Leg, ...]:
    market_ids = [market_id for leg in legs for market_id in leg.market_ids]
    if len(set(market_ids)) < len(market_ids):
        raise ValueError("has two legs on one market")
    return legs


Legs = Annotated[
    tuple[Leg, ...],
    Field(min_length=1, max_length=MAX_LEGS),
    AfterValidator(_check_distinct_markets),
]


class RegisterBet(WithMetadata, Request):
    """Register a placed bet. Sending the same bet again changes nothing."""

    amount_fields = (
        *("system", "max_payout", "cashed_stake", "eligible"),
        *("each_way", "free_bet", "placed_at", "groups"),
    )

    type: Literal["bet.register"] = "bet.register"
    account_id: Id
    currency: Currency
    stake: PositiveAmount
    """The total over all lines, and over both halves of an each-way bet."""
    legs: Legs
    system: tuple[Counter, ...] = ()
    """The combination sizes of a system bet: a Yankee is [2, 3, 4]. Bankers do not count."""
    max_payout: PositiveAmount | None = None
    cashed_stake: Amount = Decimal(0)
    """For a bet brought over from another system: the stake that was cashed out there."""
    eligible: bool = True
    """If false, the bet gets no offer."""
    each_way: bool | None = None
    """Half the stake is on the legs, and half on their `place`."""
    free_bet: bool | None = None
    """The stake is not returned."""
    placed_at: Time | None = None
    """When the bet was placed. Only deductions after this time apply.

    If it is left out, or is after Kafka took the command, Kafka's timestamp is used.
    """
    groups: Annotated[tuple[Id, ...], Field(max_length=100)] = ()
    """The controls and policies of these groups apply, as well as those of its markets' groups."""

    _check_metadata = field_validator("metadata")(check_metadata)

    @field_validator("cashed_stake")
    @classmethod
    def _check_cashed_stake(cls, cashed: Decimal, info: ValidationInfo) -> Decimal:
        if cashed > info.data.get("stake", cashed):
            raise ValueError("is more than the stake")
        return cashed

    @field_validator("system")
    @classmethod
    def _check_system_sizes(cls, sizes: tuple[int, ...], info: ValidationInfo) -> tuple[int, ...]:
        legs = count_combined(info.data["legs"]) if "legs" in info.data else MAX_LEGS
        if not all(1 <= size <= legs for size in sizes):
            raise ValueError("each size must be between 1 and the number of legs, bankers aside")
        if len(set(sizes)) < len(sizes):
            raise ValueError("names a size twice")
        return tuple(sorted(sizes))


class AmendBet(Request):
    """Change a bet's legs, eligibility or cashed-out stake, and void its offers.

    The legs and the eligibility each come from the highest revision that gives them.
    """

    amount_fields = ("eligible", "cashed_stake", "legs")

    type: Literal["bet.amend"] = "bet.amend"
    revision: Counter
    eligible: bool | None = None
    """If this is left out, it does not change."""
    cashed_stake: Amount | None = None
    """All the stake that another system has now cashed out. It only rises, and moves no money."""
    legs: Legs | None = Field(default=None, validate_default=True)
    """All the legs. They may be left out only if `eligible` or `cashed_stake` is given."""

    @field_validator("legs")
    @classmethod
    def _check_has_a_change(cls, legs: Legs | None, info: ValidationInfo) -> Legs | None:
        others = info.data.get("eligible"), info.data.get("cashed_stake")
        if legs is None and others == (None, None):
            raise ValueError("is required unless eligible or cashed_stake is given")
        return legs


class SettleBet(Request):
    """Settle, resettle or reopen a bet. The highest revision wins."""

    amount_fields = ("full_return", "paid_elsewhere")

    type: Literal["bet.settle"] = "bet.settle"
    revision: Counter
    outcome: Annotated[Outcome, AnyCase]
    full_return: Amount | None = Field(default=None, validate_default=True)
    """The return on the whole stake, after any payout cap.

    For `won` or `void` it can be 0 only on a free bet. For `void` it is at most the stake, and
    defaults to the stake, or to 0 for a free bet.
    """
    paid_elsewhere: bool | None = None
    """Another system has paid this settlement in full, so it is recorded and moves no money."""

    @field_validator("full_return")
    @classmethod
    def _check_full_return(cls, value: Decimal | None, info: ValidationInfo) -> Decimal | None:
        outcome = info.data.get("outcome")
        if outcome is Outcome.WON and value is None:
            raise ValueError("is required when the outcome is won")
        if outcome is Outcome.LOST and value:
            raise ValueError("must be 0 or absent when the outcome is lost; any return is a win")
        return value


class BetResult(Refusable):
    """The answer to a `bet.*` command, a reversal, or a command whose type is not known."""

    type: Literal["bet.result"] = "bet.result"
    command: str | None = None
    status: BetStatus
    replayed: bool = False
    revision: int | None = None
    cashout_id: str | None = None
    """In the answer to a reversal, the cashout that it named."""
    payout: DecimalText | None = None
    """What is now due on the remaining stake. For information only: pay from the event."""
    cashed_twice: DecimalText | None = None
    """In the answer to an amendment: any stake that both systems have cashed out."""
    ignored_fields: tuple[str, ...] | None = None
    """The paths of the command's fields that were not known and had no effect. At most 100."""
