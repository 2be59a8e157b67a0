"""A bet as it is stored. A field's `alias` is its name in stored JSON."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import ConfigDict, Field, with_config

from cashout_contracts.bets import BetState, Outcome
from cashout_contracts.cashouts import Accept, Cashout
from cashout_contracts.events import BetSummary
from cashout_contracts.money import from_minor
from cashout_domain.markets import Position, Result

_STORED_BY_ALIAS = ConfigDict(serialize_by_alias=True)


@dataclass(frozen=True, slots=True)
class Leg:
    market_id: str
    selection_id: str
    odds: Decimal
    """The odds that the customer took. `odds_ratio` gives their exact value."""
    result: Result | None = None
    """Overrides the market's result, for this bet alone."""
    # The flags are None and never False, so that stored JSON leaves them out.
    starting_price: bool | None = None
    """The odds are not known yet."""
    banker: bool | None = None
    place: "Leg | None" = None
    odds_fixed_at: datetime | None = None
    """When a starting price was sent. Any other odds were fixed when the bet was placed."""
    base_odds: Decimal | None = None
    """The odds before a boost."""

    @property
    def priced_odds(self) -> Decimal:
        """The odds that a cashout is priced on. Only a settlement pays a boost."""
        return self.base_odds or self.odds


@with_config(_STORED_BY_ALIAS)
@dataclass(frozen=True, slots=True)
class CashoutRequest:
    """The stake that a tap or an order's step cashes out, and the amounts that it accepts."""

    idempotency_key: str
    stake_minor: int
    quoted_minor: int
    accept: Accept
    min_amount_minor: Annotated[int, Field(alias="floor_minor")] = 0
    order_id: str | None = None
    """Present if the cashout is a step of a standing order."""
    at_most_minor: int | None = None
    """Present if that step is a stop-loss."""


@with_config(_STORED_BY_ALIAS)
@dataclass(frozen=True, slots=True)
class PendingCashout:
    """A cashout in its in-play delay. Until that ends, the bet takes no other cashout."""

    request: Annotated[CashoutRequest, Field(alias="claim")]
    correlation_id: str
    traceparent: str
    start_positions: Annotated[dict[str, Position], Field(alias="begun")]
    """The last update of each open leg's market when the delay started."""
    in_play_market_ids: Annotated[tuple[str, ...], Field(alias="delayed")]
    """The markets that must be updated after the delay before the cashout can be paid."""
    started_at: datetime | None = None
    """A halt since then refuses it. For a tap, this is when Kafka took it. None in early data."""
    extra_delay_seconds: float | None = None
    """What a policy added to the markets' delay."""


def state_conditions(bet: Any) -> list[tuple[Any, BetState]]:
    """A bet has the state of the first true condition, and is open if none is true.

    `bet` is a `Bet`, or the columns of a SQLAlchemy table, so Python and SQL share this definition.
    """
    settled = (bet.outcome == "won") | (bet.outcome == "lost") | (bet.outcome == "void")
    return [
        (bet.cashed_minor == bet.stake_minor, BetState.CASHED_OUT),
        (settled, BetState.SETTLED),
        (bet.cashed_minor > 0, BetState.PARTIALLY_CASHED_OUT),
    ]


@dataclass(frozen=True)
class Bet:
    bet_id: str
    account_id: str
    currency: str
    exponent: int
    """The currency's decimal places. A `_minor` amount counts units of the last place."""
    stake_minor: int
    legs: tuple[Leg, ...]
    system: tuple[int, ...] = ()
    max_payout_minor: int | None = None
    eligible: bool = True
    version: int = 1
    priced_version: int = 1
    """The version that last changed the stake, legs or settlement. Older offers are void."""
    cashed_minor: int = 0
    """The stake that has been cashed out."""
    cashout_paid_minor: int = 0
    last_cashout: Cashout | None = None
    revision: int | None = None
    """The revision of the settlement."""
    outcome: Outcome | None = None
    settlement_paid_minor: int = 0
    pending: PendingCashout | None = None
    due_at: datetime | None = None
    """When the pending cashout's delay ends."""
    amendment: int | None = None
    """The highest revision of its amendments."""
    live_orders: tuple[str, ...] = ()
    """The ids of the orders that may still fill, oldest first."""
    each_way: bool = False
    free_bet: bool = False
    groups: tuple[str, ...] = ()
    placed_at: datetime | None = None
    """Early versions did not store it. `bet_view` gives such a bet its time of registration."""
    held_from: datetime | None = None
    """When Kafka took the last reversal that put a hold on the bet. A later lift ends it."""
    metadata: str | None = None
    """The sportsbook's own JSON. It is kept as text, so that storing it changes no number."""
    paid_elsewhere_minor: int = 0
    """The part of its settlements that another system paid. Negative if it took money back."""
    cashed_twice_minor: int = 0
    """How far our cashouts and another system's together exceed the stake."""
    is_undated: bool | None = None
    """It was imported with no `placed_at`, so it may be much older than that says."""

    @property
    def priced_legs(self) -> tuple[Leg, ...]:
        """The legs and then, if the bet is each way, their places."""
        if not self.each_way:
            return self.legs
        return self.legs + tuple(leg.place for leg in self.legs if leg.place)

    @property
    def remaining_minor(self) -> int:
        """The stake that has not been cashed out. A settlement pays on this."""
        return self.stake_minor - self.cashed_minor

    @property
    def paid_minor(self) -> int:
        """What the engine has paid in all. Each change in it is a ledger entry."""
        return self.cashout_paid_minor + self.settlement_paid_minor - self.paid_elsewhere_minor

    def cashed_after(self, change_minor: int) -> dict[str, int]:
        """The fields of the bet once this much more, or less, of its stake is cashed out."""
        total_minor = self.cashed_minor + self.cashed_twice_minor + change_minor
        cashed_minor = min(total_minor, self.stake_minor)
        return {"cashed_minor": cashed_minor, "cashed_twice_minor": total_minor - cashed_minor}

    @property
    def state(self) -> BetState:
        for condition, state in state_conditions(self):
            if condition:
                return state
        return BetState.OPEN

    def next(self, **changes: Any) -> "Bet":
        """The bet's next version, with these changes."""
        assert changes.keys() <= vars(self).keys()
        bet = object.__new__(Bet)  # A frozen class's constructor is slow with this many fields.
        vars(bet).update(vars(self), **changes, version=self.version + 1)
        return bet

    def share_of_return(self, full_return_minor: int, stake_minor: int) -> int:
        """What a settlement pays on this much of the stake, rounded down."""
        return full_return_minor * stake_minor // self.stake_minor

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
