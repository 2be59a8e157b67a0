"""Prices and results, as the sportsbook's feed publishes them."""

from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from cashout_contracts.base import Incoming
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import AnyCase, Counter, Id, Name, Odds, Proportion, Seconds, Time

MAX_PARTS = 50


class MarketStatus(StrEnum):
    OPEN = "open"
    SUSPENDED = "suspended"
    CLOSED = "closed"


class Result(Incoming):
    """How a selection was decided."""

    amount_fields = ("void_factor", "dead_heat_factor")

    won: bool
    void_factor: Proportion = Decimal(0)
    """The share of the stake that is handed back: 1 for a void, 0.5 for a half win or loss."""
    dead_heat_factor: Proportion = Decimal(1)
    """The share of a win that is paid: 0.25 in a four-way dead heat. A win cannot have 0."""


def check_sent_result(result: Result | None, path: str) -> None:
    """Refuse a win with a dead heat factor of 0, which is how a serializer writes an unset number.

    `Result` itself allows it, because events and evidence that are already stored may have one.
    """
    if result and result.won and not result.dead_heat_factor:
        detail = "must be above 0. Leave it out unless there was a dead heat"
        raise InvalidMessageError(f"{path}.dead_heat_factor", detail)


class Probabilities(Incoming):
    """The chances of a selection that may be refunded, or half won or half lost."""

    win: Proportion
    half_win: Proportion = Decimal(0)
    refund: Proportion = Decimal(0)
    half_lose: Proportion = Decimal(0)

    @model_validator(mode="after")
    def _check_sum(self) -> Self:
        if sum(map(Fraction, (self.win, self.half_win, self.refund, self.half_lose))) > 1:
            raise ValueError("add up to more than 1")
        return self


class Deduction(Incoming):
    """A cut in the winnings of the bets that were placed before `at`, as for a non-runner."""

    amount_fields = ("fraction",)

    at: Time
    fraction: Proportion | None = None
    """Leave it out if it is not known. Those bets then get no offer."""


class Void(Incoming):
    """The bets that were placed from `from` to `to` are void. Either end may be left out."""

    model_config = ConfigDict(serialize_by_alias=True)
    refuses_unknown = True  # A misspelled end would be an open one, and void more bets.

    from_: Annotated[Time | None, Field(alias="from")] = None
    to: Time | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.from_ and self.to and self.from_ > self.to:
            raise ValueError("ends before it begins")
        return self


class Part(Incoming):
    """A selection that must win for a bet builder to win."""

    market_id: Id
    selection_id: Id


class Selection(Incoming):
    amount_fields = ("active", "result")

    selection_id: Id
    odds: Odds | None = None
    probability: Proportion | None = None
    """Used as it is, in place of the chance that the engine works out from the odds."""
    probabilities: Probabilities | None = None
    """If given, these are used in place of `odds` and `probability`."""
    active: bool | None = None
    """If false, this selection is suspended and the rest of the market is not."""
    result: Result | None = None
    name: Name = None


def _hide_default(schema: dict[str, Any]) -> None:
    """Hide a default from the schema, since generated code would send it as if it were set."""
    schema.pop("default", None)


class MarketUpdated(Incoming):
    """A market's whole state. The highest (`sequence`, `as_of`) wins."""

    amount_fields = (
        *("delay_seconds", "deductions", "starts_at"),
        *("can_refund", "voids", "depends_on"),
    )

    type: Literal["market.updated"] = "market.updated"
    market_id: Id
    sequence: Counter
    """Must keep increasing across restarts of the feed. Epoch milliseconds work."""
    as_of: Time
    """When these prices were last known to be current. A future time counts as the arrival time."""
    status: Annotated[MarketStatus, AnyCase]
    delay_seconds: Seconds = 0
    """Above 0 the market is in play, and a cashout waits this long."""
    groups: Annotated[tuple[Id, ...], Field(json_schema_extra=_hide_default)] = ()
    """If this is left out, the market keeps its groups. `[]` clears them."""
    selections: tuple[Selection, ...] = ()
    event_id: Id | None = None
    """Legs on markets of one event are related. If this is left out, the market keeps its event."""
    deductions: Annotated[tuple[Deduction, ...], Field(max_length=100)] | None = None
    """Every deduction so far. If this is left out, the market keeps them. `[]` clears them."""
    source: Id | None = None
    """The source whose heartbeats keep this update fresh. If it is down, there are no offers."""
    name: Name = None
    """Names are only for display. If a name is left out, the market keeps the one that it had."""
    event_name: Name = None
    winners: Counter | None = None
    """How many selections win: 3 for three places, 2 for a double chance, 0 for any number.

    If this, `starts_at` or `can_refund` is left out, the market keeps it.
    """
    starts_at: Time | None = None
    """When play begins. From then on, a price with no `delay_seconds` gives no offer."""
    can_refund: bool | None = None
    """The stake can come back, as in draw no bet. An offer then needs `probabilities`."""
    voids: Annotated[tuple[Void, ...], Field(max_length=100)] | None = None
    """A leg is void if its bet was placed in one of these periods.

    If this is left out, the market keeps them. `[]` clears them.
    """
    depends_on: Annotated[tuple[Part, ...], Field(max_length=MAX_PARTS)] | None = None
    """The parts of a bet builder. It takes on their suspensions, delays, doubt and controls.

    If this is left out, the market keeps them. `[]` clears them.
    """

    @field_validator("selections")
    @classmethod
    def _check_distinct_selections(cls, selections: tuple[Selection, ...]) -> tuple[Selection, ...]:
        if len({s.selection_id for s in selections}) < len(selections):
            raise ValueError("names a selection twice")
        return selections

    @field_validator("depends_on")
    @classmethod
    def _check_other_markets(
        cls, parts: tuple[Part, ...] | None, info: ValidationInfo
    ) -> tuple[Part, ...] | None:
        if any(part.market_id == info.data.get("market_id") for part in parts or ()):
            raise ValueError("names the market itself")
        return parts

    @property
    def has_groups(self) -> bool:
        """Whether the message says what the groups are, even if it says that there are none."""
        return "groups" in self.model_fields_set

    # With a return annotation, pydantic would publish that type as the message's schema.
    @model_serializer(mode="wrap")
    def _omit_unset_groups(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        fields: dict[str, Any] = serialize(self)
        if not self.has_groups:
            fields.pop("groups", None)
        return fields


class ResetMarket(Incoming):
    """Suspend a market and forget its `sequence`, so that its next update wins."""

    type: Literal["market.reset"] = "market.reset"
    market_id: Id
