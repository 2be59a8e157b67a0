"""The part of Betfair's Exchange Stream that prices depend on.

betfairlightweight trusts its input, and a delta that it misreads leaves every later price wrong. So
each line is checked here first.
"""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

MAX_LINE_CHARACTERS = 32 * 1024 * 1024

_ByPrice = list[tuple[float, float]] | None
_ByLevel = list[tuple[int, float, float]] | None


class _StreamModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False)


class RunnerChange(_StreamModel):
    id: int
    hc: float | None = None
    ltp: float | None = None
    atb: _ByPrice = None
    atl: _ByPrice = None
    batb: _ByLevel = None
    batl: _ByLevel = None
    bdatb: _ByLevel = None
    bdatl: _ByLevel = None

    @property
    def has_order_book(self) -> bool:
        return any((self.atb, self.atl, self.batb, self.batl, self.bdatb, self.bdatl))


class RunnerDefinition(_StreamModel):
    id: int
    hc: float | None = None
    status: Literal["ACTIVE", "WINNER", "LOSER", "PLACED", "REMOVED", "REMOVED_VACANT", "HIDDEN"]
    adjustment_factor: float | None = None
    removal_date: AwareDatetime | None = None
    name: str | None = None


class MarketDefinition(_StreamModel):
    status: Literal["INACTIVE", "OPEN", "SUSPENDED", "CLOSED"]
    bet_delay: int
    in_play: bool | None = None
    version: int | None = None
    name: str | None = None
    event_name: str | None = None
    betting_type: str | None = None
    number_of_winners: int | None = None
    event_id: str | int | None = None
    market_time: str | None = None
    event_type_id: str | int | None = None
    runners: list[RunnerDefinition]


class MarketRecord(_StreamModel):
    id: str
    img: bool | None = None
    con: bool | None = None
    """Whether several changes were merged into this one."""
    market_definition: MarketDefinition | None = None
    rc: list[RunnerChange] | None = None


class Message(_StreamModel):
    op: Literal["mcm", "connection", "status", "ocm", "rcm", "ccm"]
    pt: Annotated[int, Field(ge=0, lt=10**14)] | None = None
    mc: list[MarketRecord] | None = None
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
    def _a_change_has_its_time(self) -> Self:
        if self.mc and self.pt is None:
            raise ValueError("changes a market but has no pt")
        return self
