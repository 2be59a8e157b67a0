"""The part of Betfair's Exchange Stream that prices depend on.

A message, its markets and their runners are read one at a time, so that a fault in one part leaves
the others readable.
"""

import json
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from cashout_contracts.fields import Id, Name, Time
from cashout_contracts.parsing import first_fault
from cashout_feed.common.changes import FeedError

MAX_LINE_CHARACTERS = 32 * 1024 * 1024

_NON_RUNNERS = ("REMOVED", "REMOVED_VACANT")
_HANDICAPS = ("ASIAN_HANDICAP_SINGLE_LINE", "ASIAN_HANDICAP_DOUBLE_LINE")
_HORSES, _GREYHOUNDS = "7", "4339"

_Price = Annotated[Decimal, Field(ge=0, le=10**6, decimal_places=20)]
_Size = Annotated[Decimal, Field(ge=0, le=10**12)]
_ByLevel = list[tuple[Annotated[int, Field(ge=0)], _Price, _Size]] | None


class _StreamModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Runner(_StreamModel):
    id: int
    hc: Annotated[Decimal, Field(ge=-(10**6), le=10**6, decimal_places=6)] | None = None

    @cached_property
    def selection_id(self) -> str:
        # A handicap market lists one runner once for each line.
        return f"{self.id}:{self.hc.normalize():+f}" if self.hc else str(self.id)


class RunnerChange(Runner):
    ltp: _Price | None = None
    atl: list[tuple[_Price, _Size]] | None = None
    batl: _ByLevel = None
    bdatl: _ByLevel = None
    # The back side only shows that there is an order book.
    atb: object = None
    batb: object = None
    bdatb: object = None

    @property
    def has_order_book(self) -> bool:
        return any((self.atb, self.atl, self.batb, self.batl, self.bdatb, self.bdatl))

    @model_validator(mode="after")
    def _prices_are_odds(self) -> Self:
        levels = (level[1:] for level in (*(self.batl or ()), *(self.bdatl or ())))
        offered = (price for price, size in (*(self.atl or ()), *levels) if size)
        if any(price <= 1 for price in offered) or (self.ltp and self.ltp <= 1):
            raise ValueError("has a price that is not above 1")
        return self


class RunnerDefinition(Runner):
    status: Literal["ACTIVE", "WINNER", "LOSER", "PLACED", "REMOVED", "REMOVED_VACANT", "HIDDEN"]
    adjustment_factor: Annotated[Decimal, Field(ge=0, le=100, decimal_places=20)] | None = None
    removal_date: Time | None = None
    name: Name = None
    fault: str | None = None
    """Not Betfair's: why only the runner's id could be read."""

    @property
    def is_removed(self) -> bool:
        return self.status in _NON_RUNNERS

    @model_validator(mode="wrap")
    @classmethod
    def _keep_if_unreadable(cls, data: object, read: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return read(data)
        except ValidationError as error:
            if not isinstance(data, dict):
                raise
            may_be_removed = data.get("status") in _NON_RUNNERS or data.get("removalDate")
            known = {"id": data.get("id"), "hc": data.get("hc"), "fault": str(first_fault(error))}
            return read(known | {"status": "REMOVED" if may_be_removed else "HIDDEN"})


class MarketDefinition(_StreamModel):
    status: Literal["INACTIVE", "OPEN", "SUSPENDED", "CLOSED"]
    bet_delay: int
    in_play: bool | None = None
    bsp_reconciled: bool | None = None
    version: int | None = None
    name: Name = None
    event_name: Name = None
    betting_type: str | None = None
    market_type: str | None = None
    number_of_winners: int | None = None
    event_id: Id | None = None
    market_time: Time | None = None
    event_type_id: Id | None = None
    runners: list[RunnerDefinition]

    @property
    def has_odds(self) -> bool:
        """A line market's prices are scores, and an each-way price is for two bets at once."""
        return self.betting_type in (None, "ODDS", *_HANDICAPS) and self.market_type != "EACH_WAY"

    @cached_property
    def is_handicap(self) -> bool:
        return self.betting_type in _HANDICAPS or any(runner.hc for runner in self.runners)

    @property
    def has_any_number_of_winners(self) -> bool:
        """Each line of a handicap has a winner of its own."""
        return self.number_of_winners == 0 or self.is_handicap or not self.has_odds

    @property
    def is_racing(self) -> bool:
        return self.event_type_id in (_HORSES, _GREYHOUNDS)

    @property
    def is_greyhounds(self) -> bool:
        return self.event_type_id == _GREYHOUNDS


class MarketId(_StreamModel):
    id: Id


class MarketChange(MarketId):
    img: bool | None = None
    con: bool | None = None
    """Whether several changes were merged into this one."""
    market_definition: object = None
    rc: list[object] | None = None


class Message(_StreamModel):
    op: str
    id: int | None = None
    """The request that this answers. For a change, that is its subscription."""
    pt: Annotated[int, Field(ge=0, lt=10**14)] | None = None
    mc: list[object] | None = None
    ct: str | None = None
    segment_type: Literal["SEG_START", "SEG", "SEG_END"] | None = None
    initial_clk: str | None = None
    clk: str | None = None
    con: bool | None = None
    status: int | None = None
    heartbeat_ms: int | None = None
    conflate_ms: int | None = None
    status_code: str | None = None
    error_code: str | None = None

    @model_validator(mode="after")
    def _a_change_is_whole(self) -> Self:
        if self.mc and (self.op != "mcm" or self.pt is None):
            raise ValueError("changes a market, so it needs a pt and the op mcm")
        return self


_Part = TypeVar("_Part", bound=_StreamModel)


def read_message(line: bytes) -> Message:
    try:
        data = json.loads(line.rstrip().decode("utf-8-sig"), parse_float=Decimal)
    except UnicodeDecodeError:
        raise FeedError("is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise FeedError(f"is not JSON, from column {error.pos + 1}") from None
    except (ValueError, ArithmeticError, RecursionError):
        raise FeedError("has a number or a nesting that is too large") from None
    return read_part(Message, data)


def read_part(model: type[_Part], data: object) -> _Part:
    if not isinstance(data, dict):
        raise FeedError("is not a JSON object")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise FeedError(str(first_fault(error)).removeprefix("message: ")) from None
