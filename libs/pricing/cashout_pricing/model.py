"""What pricing needs to know: a bet, its markets, the house's terms and the time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from cashout_contracts import markets
from cashout_contracts.bets import BetState, Outcome
from cashout_contracts.cashouts import Accept, Cashout
from cashout_contracts.events import BetSummary
from cashout_contracts.markets import MarketStatus
from cashout_contracts.money import from_minor


@dataclass(frozen=True, slots=True)
class Result:
    won: bool
    void_factor: Decimal = Decimal(0)
    dead_heat_factor: Decimal = Decimal(1)

    @staticmethod
    def of(sent: markets.Result | None) -> "Result | None":
        return Result(sent.won, sent.void_factor, sent.dead_heat_factor) if sent else None


@dataclass(frozen=True, slots=True)
class Selection:
    odds: Decimal | None = None
    probability: Decimal | None = None
    result: Result | None = None
    held_until: datetime | None = None
    """Set by the jump guard: until then this price gives no offer."""
    trusted_chance: Fraction | None = None
    """The last price that was trusted, kept while this one is held or missing."""

    @property
    def chance(self) -> Fraction | None:
        if self.probability is not None:
            return Fraction(self.probability)
        return 1 / Fraction(self.odds) if self.odds else None

    def usable(self, now: datetime) -> bool:
        priced = self.odds is not None or self.probability is not None
        return priced and (self.held_until is None or now >= self.held_until)


class Position(NamedTuple):
    """Where an update stands in its market's history."""

    sequence: int
    as_of: datetime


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
    """The highest position at which the market was not open."""

    @property
    def position(self) -> Position:
        return Position(self.sequence, self.as_of)


@dataclass(frozen=True, slots=True)
class Leg:
    market_id: str
    selection_id: str
    odds: Decimal
    result: Result | None = None


@dataclass(frozen=True, slots=True)
class Claim:
    """What a customer has asked to be paid for, and on what terms."""

    idempotency_key: str
    stake_minor: int
    quoted_minor: int
    accept: Accept
    floor_minor: int = 0
    order_id: str | None = None


@dataclass(frozen=True, slots=True)
class Pending:
    """A claim in its in-play delay. It is the bet's logical lock."""

    claim: Claim
    correlation_id: str
    traceparent: str
    begun: dict[str, Position]
    """Where each open leg's market stood when the delay began."""
    delayed: tuple[str, ...]
    """The markets that must be heard from after the delay."""


@dataclass(frozen=True)
class Bet:
    bet_id: str
    account_id: str
    currency: str
    exponent: int
    stake_minor: int
    legs: tuple[Leg, ...]
    system: tuple[int, ...] = ()
    max_payout_minor: int | None = None
    eligible: bool = True
    version: int = 1
    priced_version: int = 1
    """The version that last changed the stake, legs or settlement. Older offers are void."""
    cashed_minor: int = 0
    cashout_paid_minor: int = 0
    last_cashout: Cashout | None = None
    revision: int | None = None
    outcome: Outcome | None = None
    settlement_paid_minor: int = 0
    pending: Pending | None = None
    due_at: datetime | None = None
    amendment: int | None = None
    """The revision of the legs."""
    live_orders: tuple[str, ...] = ()
    """Oldest first."""

    @property
    def remaining_minor(self) -> int:
        """The stake not cashed out: still at risk, or else what the settlement was paid on."""
        return self.stake_minor - self.cashed_minor

    @property
    def paid_minor(self) -> int:
        return self.cashout_paid_minor + self.settlement_paid_minor

    @property
    def state(self) -> BetState:
        if self.cashed_minor == self.stake_minor:
            return BetState.CASHED_OUT
        if self.outcome is not None and self.outcome is not Outcome.REOPENED:
            return BetState.SETTLED
        return BetState.PARTIALLY_CASHED_OUT if self.cashed_minor else BetState.OPEN

    def next(self, **changes: object) -> "Bet":
        """The following version. `dataclasses.replace` would cost more than pricing the bet."""
        bet = object.__new__(Bet)
        vars(bet).update(vars(self), version=self.version + 1, **changes)
        if len(vars(bet)) != len(vars(self)):
            raise TypeError(f"a bet has no field {min(changes.keys() - vars(self).keys())}")
        return bet

    def money(self, minor: int) -> Decimal:
        return from_minor(minor, self.exponent)

    def summary(self) -> BetSummary:
        return BetSummary(
            state=self.state,
            stake=self.money(self.stake_minor),
            cashed_stake=self.money(self.cashed_minor),
            remaining_stake=self.money(self.remaining_minor),
            cashout_paid=self.money(self.cashout_paid_minor),
            settlement_paid=self.money(self.settlement_paid_minor),
        )


@dataclass(frozen=True, slots=True)
class Terms:
    """The house's rules. Quote and commit must be given the same ones."""

    margin: Decimal = Decimal("0.05")
    tolerance: Decimal = Decimal("0.02")
    quote_ttl: timedelta = timedelta(seconds=10)
    max_price_age: timedelta = timedelta(seconds=600)
    max_live_price_age: timedelta = timedelta(seconds=20)
    min_stake: Mapping[str, Decimal] = field(default_factory=dict)
    min_amount: Mapping[str, Decimal] = field(default_factory=dict)
    currencies: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Board:
    """The markets as they stood at `now`, by the database's clock."""

    now: datetime
    markets: Mapping[str, Market]
    switched_off: frozenset[tuple[str, str]] = frozenset()
    """The scope and id of each control that is off."""
