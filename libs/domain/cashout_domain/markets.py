"""A market as it is stored, and a snapshot of the markets that some bets depend on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from operator import attrgetter
from typing import NamedTuple

from cashout_contracts import markets as messages
from cashout_contracts.controls import EVENT_GROUP_PREFIX
from cashout_contracts.markets import MarketStatus
from cashout_domain.policies import Policy

UNTIL_LIFTED = datetime(9999, 1, 1, tzinfo=UTC)
"""The end of a hold that has no expiry."""


@dataclass(frozen=True, slots=True)
class Result:
    """How a selection was decided."""

    won: bool
    void_factor: Decimal = Decimal(0)
    dead_heat_factor: Decimal = Decimal(1)

    @staticmethod
    def of(sent: messages.Result | None) -> "Result | None":
        return Result(sent.won, sent.void_factor, sent.dead_heat_factor) if sent else None

    @property
    def is_full_win(self) -> bool:
        return self.won and not self.void_factor and self.dead_heat_factor == 1

    @property
    def is_full_loss(self) -> bool:
        return not self.won and not self.void_factor


# A selection and a market are not frozen, because that doubles the time to make one. Only the code
# that has just made a market may change it, and nothing changes a selection.
@dataclass(slots=True)
class Selection:
    odds: Decimal | None = None
    probability: Decimal | None = None
    result: Result | None = None
    held_until: datetime | None = None
    """Set by the jump guard: until then this price gives no offer."""
    trusted_chance: Fraction | None = None
    """The last chance that the jump guard trusted, kept while the price is blocked or missing."""
    half_win: Decimal | None = None
    """The chance of a half win. `refund` and `half_lose` are chances too."""
    refund: Decimal | None = None
    """None unless the feed gave `probabilities`."""
    half_lose: Decimal | None = None
    fair_chance: Decimal | None = field(default=None, kw_only=True)
    """1 ÷ odds with the market's overround removed, if the market has one that was measured."""

    @staticmethod
    def of(
        odds: Decimal | None, chances: messages.Probabilities | None, result: Result | None = None
    ) -> "Selection":
        if chances is None:
            return Selection(odds, None, result)
        return Selection(
            odds,
            chances.win,
            result,
            half_win=chances.half_win or None,
            refund=chances.refund,
            half_lose=chances.half_lose or None,
        )

    @property
    def has_price(self) -> bool:
        """Odds of 1 are no price: nothing is certain while it is undecided."""
        return self.probability is not None or (self.odds is not None and self.odds > 1)


class Book(StrEnum):
    """What the sum of 1 ÷ odds over a market's undecided selections shows."""

    FAIR = "fair"
    """The odds have no overround."""
    OVERROUND = "overround"
    """They have one, and each selection has a `fair_chance` without it."""
    UNMEASURED = "unmeasured"
    """They are only part of a market, or any number of its selections may win."""
    IMPOSSIBLE = "impossible"
    """No real market has such odds."""
    NO_WINNER_LEFT = "no_winner_left"
    """All the winners are known, so the other selections' prices are out of date."""


class DoubtReason(StrEnum):
    """Why a market cannot be trusted."""

    UNREADABLE = "unreadable"
    OUT_OF_SEQUENCE = "out_of_sequence"
    SOURCE_DOWN = "source_down"
    IMPOSSIBLE_BOOK = "impossible_book"
    SOURCE_SILENT = "source_silent"
    INTAKE_BEHIND = "intake_behind"
    STARTED = "started"
    TOO_OLD = "too_old"


class Position(NamedTuple):
    """An update's place in the order of its market's updates."""

    sequence: int
    as_of: datetime

    def reaches(self, other: "Position") -> bool:
        """Whether it is at or after the other, by sequence or by time."""
        return self >= other or self.as_of > other.as_of


@dataclass(frozen=True, slots=True)
class MissedUpdate:
    """An update that may be newer than the stored one, and that could not be applied."""

    reason: DoubtReason
    since: datetime
    """When the first of a run of such updates arrived."""
    as_of: datetime
    sequence: int | None = None
    """The doubt ends with an update that reaches this or `as_of`. If None, only `as_of` counts."""
    had_deductions: bool = False
    """If so, the stored deductions may be out of date until another update gives them."""
    had_voids: bool = False
    """The same, for the voids."""
    had_parts: bool = False
    """The same, for `depends_on`."""


@dataclass(frozen=True, slots=True)
class Deduction:
    at: datetime
    fraction: Decimal | None = None
    """None if its size is not known."""


@dataclass(frozen=True, slots=True)
class Void:
    """A period whose bets are void. It includes both ends, and a missing end is open."""

    start: datetime | None = None
    end: datetime | None = None

    def covers(self, placed_at: datetime | None) -> bool:
        """A bet with no `placed_at` counts as earlier than any time, as it does for deductions."""
        if placed_at is None:
            return self.start is None
        return (self.start or placed_at) <= placed_at <= (self.end or placed_at)


@dataclass(frozen=True, slots=True)
class Part:
    """A selection that must win for a bet builder to win."""

    market_id: str
    selection_id: str


@dataclass(frozen=True, slots=True)
class Names:
    event: str | None = None
    market: str | None = None
    selections: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Market:
    market_id: str
    sequence: int
    as_of: datetime
    status: MarketStatus
    delay_seconds: float
    groups: tuple[str, ...]
    selections: dict[str, Selection]
    halted: Position | None = None
    """The highest sequence and the latest time at which it was suspended, closed or in doubt."""
    orders_wait_until: datetime | None = None
    """Set when the market reopens: until then no standing order fills on it."""
    event_id: str | None = None
    deductions: tuple[Deduction, ...] | None = None
    inactive: dict[str, Position] | None = None
    """By selection, the highest sequence and the latest time at which it was not active."""
    source: str | None = None
    names: Names | None = None
    vouched_at: datetime | None = None
    """The time of its source's last heartbeat on its partition."""
    source_is_down: bool = False
    source_down_until: datetime | None = None
    """When its source was last known to be down on any partition, by the database's clock."""
    winners: int | None = None
    """How many selections win: from the feed, or inferred from the odds. 0 means any number."""
    starts_at: datetime | None = None
    can_refund: bool | None = None
    book: Book | None = None
    book_held_until: datetime | None = None
    """Until then the jump guard blocks one of the prices behind the fair chances."""
    missed_update: MissedUpdate | None = None
    last_halt_at: datetime | None = None
    """When Kafka took the last update that halted or reopened the market or a selection."""
    voids: tuple[Void, ...] | None = None
    depends_on: tuple[Part, ...] | None = None
    """Its parts, if it is a bet builder."""
    priced_at: datetime | None = None
    """The `as_of` of the update that last changed its prices."""
    decided_at: datetime | None = None
    """The `as_of` of the update that last changed its results or deductions, if any has."""

    @property
    def all_groups(self) -> tuple[str, ...]:
        """Its groups, with that of its event."""
        return (*self.groups, EVENT_GROUP_PREFIX + self.event_id) if self.event_id else self.groups

    @property
    def current_at(self) -> datetime:
        """The latest time at which its prices are known to have been current."""
        return max(self.as_of, self.vouched_at) if self.vouched_at else self.as_of

    @property
    def position(self) -> Position:
        return Position(self.sequence, self.as_of)

    def halted_since(self, start: Position) -> bool:
        """Whether it was halted after `start`, by sequence or by time."""
        return self.halted is not None and self.halted.reaches(start)

    def is_inactive(self, selection_id: str, since: Position | None = None) -> bool:
        """Whether the selection is inactive now, or with `since`, was so at any time from then."""
        last = self.inactive and self.inactive.get(selection_id)
        return last.reaches(since or self.position) if last else False

    def price_inputs(self, selection_ids: Iterable[str]) -> object:
        """All that these selections' offers depend on, apart from the time."""
        selections = {
            id_: (self.selections.get(id_), self.is_inactive(id_)) for id_ in selection_ids
        }
        return _price_fields(self), selections


# A field counts as part of the price unless it is listed here, so a new one cannot be overlooked.
_READ_BY_SELECTION = {"selections", "inactive"}
_NOT_PRICED = {"sequence", "as_of", "vouched_at", "names", "priced_at", "decided_at"}
_NOT_PRICED |= {"halted", "last_halt_at", "source_down_until"}
_price_fields = attrgetter(
    *(each.name for each in fields(Market) if each.name not in _READ_BY_SELECTION | _NOT_PRICED)
)


@dataclass(frozen=True, slots=True)
class MarketSnapshot:
    """Markets, holds and policies, as one read of the database found them."""

    now: datetime
    """The time of the read, by the database's clock."""
    markets: Mapping[str, Market]
    held_until: Mapping[tuple[str, str], datetime] = field(default_factory=dict)
    """When the last hold ends, by scope and id. With `holds_since`, that may be in the past."""
    caught_up_at: datetime | None = field(default=None, kw_only=True)
    """Every update and control that Kafka had by then is in the snapshot. None counts as `now`."""
    deferred_at: Mapping[str, datetime] = field(default_factory=dict, kw_only=True)
    """The exceptions, by market: when Kafka took an update that quote has not applied yet."""
    policies: Mapping[tuple[str, str], Policy] = field(default_factory=dict, kw_only=True)
    """By scope and id."""
    orders_canceled_until: Mapping[tuple[str, str], datetime] = field(
        default_factory=dict, kw_only=True
    )
    """When the last hold with `cancel_orders` ends or ended. Only commit reads it."""

    def __post_init__(self) -> None:
        builders = [market for market in self.markets.values() if market.depends_on]
        if builders:
            joined = {each.market_id: _with_delay_of_parts(each, self.markets) for each in builders}
            object.__setattr__(self, "markets", {**self.markets, **joined})


def _with_delay_of_parts(builder: Market, markets: Mapping[str, Market]) -> Market:
    """A bet builder is in play once any of its parts is."""
    parts = (markets.get(part.market_id) for part in builder.depends_on or ())
    delay_seconds = max(market.delay_seconds for market in (builder, *filter(None, parts)))
    return replace(builder, delay_seconds=delay_seconds)
