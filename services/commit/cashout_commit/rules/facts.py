"""What can happen to a bet, and `evolve`, the only function that changes one.

Facts are stored in `bet_events`. Their names and fields are a data format: only add to them.
"""

from dataclasses import dataclass
from datetime import datetime
from hashlib import sha1
from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field, TypeAdapter

from cashout_contracts.bets import Outcome
from cashout_contracts.cashouts import Cashout
from cashout_pricing.model import Bet, Leg, Pending
from cashout_pricing.orders import Order

_EVENT_NAMESPACE = UUID("6f0a5c1e-52d3-4f0b-9d0e-0c5b7a9e4c21").bytes


@dataclass(frozen=True, slots=True)
class Registered:
    bet: Bet
    type: Literal["registered"] = "registered"


@dataclass(frozen=True, slots=True)
class Delayed:
    pending: Pending
    due_at: datetime
    type: Literal["delayed"] = "delayed"


@dataclass(frozen=True, slots=True)
class CashedOut:
    idempotency_key: str
    stake_minor: int
    amount_minor: int
    order_id: str | None = None
    type: Literal["cashed_out"] = "cashed_out"


@dataclass(frozen=True, slots=True)
class Refused:
    """A cashout was refused in or after its delay."""

    idempotency_key: str
    reason: str
    cause: str | None = None
    order_id: str | None = None
    type: Literal["refused"] = "refused"


@dataclass(frozen=True, slots=True)
class Settled:
    revision: int
    outcome: Outcome
    payout_minor: int
    type: Literal["settled"] = "settled"


@dataclass(frozen=True, slots=True)
class Amended:
    revision: int
    legs: tuple[Leg, ...]
    type: Literal["amended"] = "amended"


@dataclass(frozen=True, slots=True)
class OrderChanged:
    order: Order
    type: Literal["order_changed"] = "order_changed"


Fact = Registered | Amended | Delayed | CashedOut | Refused | Settled | OrderChanged
FACT: TypeAdapter[Fact] = TypeAdapter(Annotated[Fact, Field(discriminator="type")])


def event_id(bet_id: str, version: int) -> str:
    """What `uuid.uuid5` gives, in a third of the time."""
    h = sha1(_EVENT_NAMESPACE + f"{bet_id}\n{version}".encode()).hexdigest()
    variant = "89ab"[int(h[16], 16) % 4]
    return f"{h[:8]}-{h[8:12]}-5{h[13:16]}-{variant}{h[17:20]}-{h[20:32]}"


def evolve(bet: Bet | None, fact: Fact, at: datetime) -> Bet:
    """The bet after the fact, one version later."""
    if bet is None and isinstance(fact, Registered):
        return fact.bet
    if bet is None or isinstance(fact, Registered):
        raise ValueError("a bet's first fact, and no other, is its registration")
    version = bet.version + 1
    match fact:
        case CashedOut():
            cashout = Cashout(
                cashout_id=event_id(bet.bet_id, version),
                cashout_stake=bet.money(fact.stake_minor),
                amount=bet.money(fact.amount_minor),
                currency=bet.currency,
                committed_at=at,
            )
            return bet.next(
                priced_version=version,
                cashed_minor=bet.cashed_minor + fact.stake_minor,
                cashout_paid_minor=bet.cashout_paid_minor + fact.amount_minor,
                last_cashout=cashout,
                pending=None,
                due_at=None,
            )
        case Delayed():
            return bet.next(pending=fact.pending, due_at=fact.due_at)
        case Refused():
            return bet.next(pending=None, due_at=None)
        case Amended(revision, legs):
            return bet.next(priced_version=version, amendment=revision, legs=legs)
        case OrderChanged(order):
            live = dict.fromkeys((*bet.live_orders, order.order_id))
            if not order.state.live:
                del live[order.order_id]
            return bet.next(live_orders=tuple(live))
        case Settled():
            return bet.next(
                priced_version=version,
                revision=fact.revision,
                outcome=fact.outcome,
                settlement_paid_minor=fact.payout_minor,
            )
