"""The events that change a bet, and `evolve`, which applies one.

Each event says how it changes the bet, which message publishes it and what it pays for. Events
are stored in `bet_events`, so their `type` and their fields are a data format: only add to them.
"""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from hashlib import sha1
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args
from uuid import UUID

from pydantic import Field, TypeAdapter

from cashout_contracts import bets as bet_messages
from cashout_contracts import events as messages
from cashout_contracts.bets import Outcome
from cashout_contracts.cashouts import Cashout
from cashout_contracts.evidence import Evidence
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet, Leg, PendingCashout
from cashout_domain.orders import Order

HOUSE_CASHOUTS = "house:cashouts"
HOUSE_SETTLEMENTS = "house:settlements"

_EVENT_NAMESPACE = UUID("6f0a5c1e-52d3-4f0b-9d0e-0c5b7a9e4c21").bytes


class Payment(NamedTuple):
    """What an event's ledger entry is for, and the house account on its other side."""

    source: str
    house_account: str


class BetEvent:
    # Not an `ABC`, which would make each `isinstance` several times slower.
    __slots__ = ()

    @abstractmethod
    def apply(self, bet: Bet, at: datetime) -> Bet:
        """The bet after this event, one version later."""

    @abstractmethod
    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        """The event as it is published. `common` has the fields that all such messages share."""

    def payment(self) -> Payment | None:
        """None for an event that never moves money."""
        return None


@dataclass(frozen=True, slots=True)
class BetRegistered(BetEvent):
    bet: Bet
    type: Literal["registered"] = "registered"

    def apply(self, bet: Bet, at: datetime) -> Bet:
        raise ValueError("a bet cannot be registered twice")

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        return messages.BetRegistered(legs=_leg_messages(after), **common)


@dataclass(frozen=True, slots=True)
class BetAmended(BetEvent):
    revision: int
    legs: tuple[Leg, ...]
    eligible: bool | None = None
    """None leaves the bet's eligibility as it is."""
    keeps_legs: bool | None = None
    """The amendment gave no legs, so these are the ones that the bet had."""
    more_cashed_minor: int | None = None
    """How much more of the stake another system has cashed out."""
    payout_minor: int | None = None
    """If that system has also paid the settlement: what it paid, given that smaller stake."""
    type: Literal["amended"] = "amended"

    def apply(self, bet: Bet, at: datetime) -> Bet:
        changes = bet.cashed_after(self.more_cashed_minor or 0)
        if (payout_minor := self.payout_minor) is not None:
            changes |= {"settlement_paid_minor": payout_minor, "paid_elsewhere_minor": payout_minor}
        return bet.next(
            priced_version=bet.version + 1,
            amendment=max(self.revision, bet.amendment or 0),
            legs=self.legs,
            eligible=bet.eligible if self.eligible is None else self.eligible,
            **changes,
        )

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        return messages.BetAmended(
            revision=self.revision,
            legs=_leg_messages(after),
            eligible=self.eligible,
            cashed_twice=after.money(after.cashed_twice_minor) or None,
            **common,
        )


@dataclass(frozen=True, slots=True)
class BetSettled(BetEvent):
    """The bet was settled, settled again or reopened."""

    revision: int
    outcome: Outcome
    payout_minor: int
    full_return_minor: int | None = None
    """What the whole stake returns. Early versions did not store it."""
    paid_elsewhere: bool | None = None
    type: Literal["settled"] = "settled"

    def apply(self, bet: Bet, at: datetime) -> Bet:
        moved_minor = self.payout_minor - bet.settlement_paid_minor if self.paid_elsewhere else 0
        return bet.next(
            priced_version=bet.version + 1,
            revision=self.revision,
            outcome=self.outcome,
            settlement_paid_minor=self.payout_minor,
            paid_elsewhere_minor=bet.paid_elsewhere_minor + moved_minor,
        )

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        common = common | {"revision": self.revision, "paid_elsewhere": self.paid_elsewhere}
        if self.outcome is Outcome.REOPENED:
            return messages.BetReopened(**common)
        full_return_minor = self.full_return_minor
        return messages.BetSettled(
            outcome=self.outcome,
            payout=after.money(self.payout_minor),
            full_return=None if full_return_minor is None else after.money(full_return_minor),
            **common,
        )

    def payment(self) -> Payment:
        return Payment(f"settlement:{self.revision}", HOUSE_SETTLEMENTS)


@dataclass(frozen=True, slots=True)
class BetPaidElsewhere(BetEvent):
    """A settlement that another system paid came after a higher revision that the engine paid."""

    revision: int
    payout_minor: int
    full_return_minor: int
    moved_minor: int
    """The payout less that of the revision before it. The engine had moved this too."""
    type: Literal["paid_elsewhere"] = "paid_elsewhere"
    paid_elsewhere: ClassVar[bool] = True

    def apply(self, bet: Bet, at: datetime) -> Bet:
        return bet.next(paid_elsewhere_minor=bet.paid_elsewhere_minor + self.moved_minor)

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        payout = after.money(self.payout_minor)
        return messages.BetPaidElsewhere(revision=self.revision, payout=payout, **common)

    def payment(self) -> Payment:
        return Payment(f"settlement:{self.revision}", HOUSE_SETTLEMENTS)


@dataclass(frozen=True, slots=True)
class CashoutPending(BetEvent):
    """A cashout started its in-play delay."""

    pending: PendingCashout
    due_at: datetime
    type: Literal["delayed"] = "delayed"

    def apply(self, bet: Bet, at: datetime) -> Bet:
        return bet.next(pending=self.pending, due_at=self.due_at)

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        request = self.pending.request
        return messages.CashoutPending(
            idempotency_key=request.idempotency_key,
            cashout_stake=after.money(request.stake_minor),
            due_at=self.due_at,
            order_id=request.order_id,
            **common,
        )


@dataclass(frozen=True, slots=True)
class CashoutCommitted(BetEvent):
    idempotency_key: str
    stake_minor: int
    amount_minor: int
    order_id: str | None = None
    evidence: Evidence | None = None
    """Early versions did not store it."""
    type: Literal["cashed_out"] = "cashed_out"

    def cashout(self, bet: Bet, version: int, at: datetime) -> Cashout:
        return Cashout(
            cashout_id=event_id(bet.bet_id, version),
            cashout_stake=bet.money(self.stake_minor),
            amount=bet.money(self.amount_minor),
            currency=bet.currency,
            committed_at=at,
        )

    def apply(self, bet: Bet, at: datetime) -> Bet:
        return bet.next(
            priced_version=bet.version + 1,
            cashed_minor=bet.cashed_minor + self.stake_minor,
            cashout_paid_minor=bet.cashout_paid_minor + self.amount_minor,
            last_cashout=self.cashout(bet, bet.version + 1, at),
            pending=None,
            due_at=None,
        )

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        assert after.last_cashout
        return messages.CashoutCommitted(
            idempotency_key=self.idempotency_key,
            cashout=after.last_cashout,
            order_id=self.order_id,
            **common,
        )

    def payment(self) -> Payment:
        kind = "cashout" if self.order_id is None else "step"
        return Payment(f"{kind}:{self.idempotency_key}", HOUSE_CASHOUTS)


@dataclass(frozen=True, slots=True)
class CashoutRejected(BetEvent):
    """A pending cashout was rejected. One that is rejected at once does not change the bet."""

    idempotency_key: str
    reason: str
    cause: str | None = None
    order_id: str | None = None
    evidence: Evidence | None = None
    type: Literal["refused"] = "refused"

    def apply(self, bet: Bet, at: datetime) -> Bet:
        return bet.next(pending=None, due_at=None)

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        evidence = self.evidence if self.reason == Reason.PRICE_CHANGED else None
        return messages.CashoutRejected(
            current_amount=evidence.current_amount if evidence else None,
            idempotency_key=self.idempotency_key,
            reason=self.reason,
            cause=self.cause,
            order_id=self.order_id,
            **common,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class CashoutReversed(BetEvent):
    cashout_id: str
    idempotency_key: str
    order_id: str | None = None
    stake_minor: int
    amount_minor: int
    payout_minor: int
    """What the bet's settlement pays, now that the stake is at risk again. 0 if it has none."""
    last_cashout: Cashout | None = None
    """The latest of the bet's other cashouts that has not been reversed."""
    actor: str | None = None
    note: str | None = None
    approved_by: str | None = None
    held_from: datetime | None = None
    """When the bet's hold began. None if the reversal let offers go on."""
    type: Literal["reversed"] = "reversed"

    def apply(self, bet: Bet, at: datetime) -> Bet:
        return bet.next(
            priced_version=bet.version + 1,
            **bet.cashed_after(-self.stake_minor),
            cashout_paid_minor=bet.cashout_paid_minor - self.amount_minor,
            settlement_paid_minor=self.payout_minor,
            last_cashout=self.last_cashout,
            held_from=max(filter(None, (self.held_from, bet.held_from)), default=None),
        )

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        return messages.CashoutReversed(
            cashout_id=self.cashout_id,
            idempotency_key=self.idempotency_key,
            order_id=self.order_id,
            cashout_stake=after.money(self.stake_minor),
            amount=after.money(self.amount_minor),
            **common,
        )

    def payment(self) -> Payment:
        return Payment(f"reversal:{self.cashout_id}", HOUSE_CASHOUTS)


@dataclass(frozen=True, slots=True)
class OrderChanged(BetEvent):
    order: Order
    type: Literal["order_changed"] = "order_changed"

    def apply(self, bet: Bet, at: datetime) -> Bet:
        live = dict.fromkeys((*bet.live_orders, self.order.order_id))
        if not self.order.state.live:
            del live[self.order.order_id]
        return bet.next(live_orders=tuple(live))

    def message(self, after: Bet, common: dict[str, Any]) -> messages.Event:
        return messages.OrderChanged(order=self.order.summary(after), **common)


_AnyEvent = (
    BetRegistered
    | BetAmended
    | BetSettled
    | BetPaidElsewhere
    | CashoutPending
    | CashoutCommitted
    | CashoutRejected
    | CashoutReversed
    | OrderChanged
)
STORED_EVENT: TypeAdapter[BetEvent] = TypeAdapter(Annotated[_AnyEvent, Field(discriminator="type")])
"""Reads an event's stored JSON."""
_WRITERS = {kind: TypeAdapter(kind).serializer for kind in get_args(_AnyEvent)}


class PastEvent(NamedTuple):
    event: BetEvent
    version: int
    at: datetime


def stored_json(event: BetEvent) -> str:
    return _WRITERS[type(event)].to_json(event, exclude_none=True).decode()


def evolve(bet: Bet | None, event: BetEvent, at: datetime) -> Bet:
    """The bet after the event. Nothing else changes a bet, so replaying its events rebuilds it."""
    if bet is not None:
        return event.apply(bet, at)
    if isinstance(event, BetRegistered):
        return event.bet
    raise ValueError("a bet's first event must be its registration")


@lru_cache(maxsize=8192)  # A cashout needs its id twice: in the bet, and in the message.
def event_id(bet_id: str, version: int) -> str:
    """The same for every copy of an event, so that consumers can drop the copies."""
    # This is `uuid.uuid5`, which is several times slower.
    d = sha1(_EVENT_NAMESPACE + f"{bet_id}\n{version}".encode(), usedforsecurity=False).hexdigest()
    return f"{d[:8]}-{d[8:12]}-5{d[13:16]}-{'89ab'[int(d[16], 16) % 4]}{d[17:20]}-{d[20:32]}"


def _leg_messages(bet: Bet) -> tuple[bet_messages.Leg, ...]:
    return tuple(bet_messages.Leg.model_validate(leg, from_attributes=True) for leg in bet.legs)
