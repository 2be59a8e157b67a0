"""A market as it is stored, and a snapshot of the markets that some bets depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from cashout_contracts import markets as messages
from cashout_contracts.markets import MarketStatus
from cashout_contracts.odds import odds_ratio
from cashout_domain.policies import Policy


@dataclass(frozen=True, slots=True)
class Result:
    """How a selection was decided."""

    won: bool
    void_factor: Decimal = Decimal(0)
    dead_heat_factor: Decimal = Decimal(1)

    @staticmethod
    def of(sent: messages.Result | None) -> "Result | None":
        return Result(sent.won, sent.void_factor, sent.dead_heat_factor) if sent else None


@dataclass(frozen=True, slots=True)
class Selection:
    odds: Decimal | None = None
    probability: Decimal | None = None
    result: Result | None = None
    held_until: datetime | None = None
    """Set by the jump guard: until then this price gives no offer."""
    trusted_chance: Fraction | None = None
    """The last chance that the jump guard trusted, kept while the price is held or missing."""
    half_win: Decimal | None = None
    """This and the next two are probabilities, beside `probability`, which is that of a win."""
    refund: Decimal | None = None
    half_lose: Decimal | None = None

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
            refund=chances.refund or None,
            half_lose=chances.half_lose or None,
        )

    @property
    def chance(self) -> Fraction | None:
        """The feed's probability of a win and half that of a half win, or else 1 ÷ odds."""
        if self.probability is not None:
            return Fraction(self.probability) + Fraction(self.half_win or 0) / 2
        return 1 / Fraction(*odds_ratio(self.odds)) if self.odds else None

    @property
    def refunded_share(self) -> Fraction:
        """How much of the stake can be expected back. A half win or loss refunds half of it."""
        halves = Fraction(self.half_win or 0) + Fraction(self.half_lose or 0)
        return Fraction(self.refund or 0) + halves / 2

    def usable(self, now: datetime) -> bool:
        """Whether it has a price that the jump guard is not holding."""
        priced = self.odds is not None or self.probability is not None
        return priced and (self.held_until is None or now >= self.held_until)


class Position(NamedTuple):
    """An update's place in the order of its market's updates."""

    sequence: int
    as_of: datetime

    def reaches(self, other: "Position") -> bool:
        """Whether it is at or after the other, by sequence or by time."""
        return self >= other or self.as_of > other.as_of


@dataclass(frozen=True, slots=True)
class Deduction:
    at: datetime
    fraction: Decimal


@dataclass(frozen=True, slots=True)
class Names:
    event: str | None = None
    market: str | None = None
    selections: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Market:
    market_id: str
    sequence: int
    as_of: datetime
    status: MarketStatus
    delay_seconds: float
    groups: tuple[str, ...]
    selections: dict[str, Selection]
    halted: Position | None = None
    """The highest sequence and the latest time at which the market was suspended or closed."""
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
    """When its source was last known to be down, by the database's clock."""

    @property
    def current_at(self) -> datetime:
        """The latest time at which its prices are known to have been current."""
        return max(self.as_of, self.vouched_at) if self.vouched_at else self.as_of

    @property
    def position(self) -> Position:
        return Position(self.sequence, self.as_of)

    def halted_since(self, start: Position) -> bool:
        """Whether it was suspended or closed after `start`, by sequence or by time."""
        return self.halted is not None and self.halted.reaches(start)

    def is_inactive(self, selection_id: str, since: Position | None = None) -> bool:
        """Whether the selection is inactive now, or with `since`, was so at any time from then."""
        last = self.inactive and self.inactive.get(selection_id)
        return last.reaches(since or self.position) if last else False


@dataclass(frozen=True, slots=True)
class MarketSnapshot:
    """Markets, controls and policies, as one read of the database found them."""

    now: datetime
    """The time of the read, by the database's clock."""
    markets: Mapping[str, Market]
    switched_off: frozenset[tuple[str, str]] = frozenset()
    """The scope and id of each control that is off."""
    off_until: Mapping[tuple[str, str], datetime] = field(default_factory=dict, kw_only=True)
    """When each control was last known to be off. It is read only for cashouts that are due."""
    caught_up_at: datetime | None = field(default=None, kw_only=True)
    """Every update and control that Kafka had by then is in the snapshot. None counts as `now`."""
    policies: Mapping[tuple[str, str], Policy] = field(default_factory=dict, kw_only=True)
    """By scope and id."""

    def with_controls_off_since(self, start: datetime) -> "MarketSnapshot":
        """The snapshot in which a control is off if it was off at any time since `start`."""
        were_off = {control for control, until in self.off_until.items() if until >= start}
        return replace(self, switched_off=self.switched_off | were_off) if were_off else self
