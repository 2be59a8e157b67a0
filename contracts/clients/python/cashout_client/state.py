"""The client's state, which a user interface subscribes to."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from cashout_contracts.base import Model
from cashout_contracts.cashouts import CashoutResult
from cashout_contracts.http import BetSnapshot, CashoutBody, OrderBody
from cashout_contracts.orders import OrderSummary
from cashout_contracts.quotes import QuoteOffered

log = logging.getLogger("cashout_client")


class Command(Model):
    """A cashout request. It is saved before it is sent, so that every resend is identical."""

    key: str
    offer: QuoteOffered
    body: CashoutBody


class Phase(StrEnum):
    CONFIRMING = "confirming"
    """The request is on its way, or the engine has not answered yet."""
    DELAYED = "delayed"
    CHECKING = "checking"
    """An answer was lost, and the client is finding out what happened."""
    UNKNOWN = "unknown"
    """The retries ran out. The cashout may have been paid, so its key is kept."""
    COMMITTED = "committed"
    REJECTED = "rejected"
    FAILED = "failed"
    """The request was not sent, or was refused before the engine started it. Nothing was paid."""

    @property
    def final(self) -> bool:
        return self in (Phase.COMMITTED, Phase.REJECTED, Phase.FAILED)


@dataclass(frozen=True)
class Operation:
    command: Command
    phase: Phase
    result: CashoutResult | None = None
    """The engine's latest answer."""
    reason: str | None = None
    """Why the cashout is `rejected` or `failed`."""


class OrderCommand(Model):
    """A request to place or cancel an order. It is saved before it is sent."""

    action: Literal["place", "cancel"]
    bet_id: str
    order_id: str
    terms: OrderBody | None = None

    @property
    def key(self) -> str:
        """The key under which the request is saved."""
        return f"{self.action}/{self.order_id}"

    def places_on(self, bet_id: str) -> bool:
        return self.action == "place" and self.bet_id == bet_id


class OrderPhase(StrEnum):
    PENDING_NEW = "pending_new"
    PENDING_CANCEL = "pending_cancel"
    UNKNOWN = "unknown"
    """The retries ran out. The request may have been applied, so it is kept."""
    APPLIED = "applied"
    REJECTED = "rejected"
    FAILED = "failed"
    """The request never reached the engine."""

    @property
    def answered(self) -> bool:
        return self in (OrderPhase.APPLIED, OrderPhase.REJECTED, OrderPhase.FAILED)


@dataclass(frozen=True)
class OrderRequest:
    command: OrderCommand
    phase: OrderPhase
    order: OrderSummary | None = None
    """The order when the engine answered. It may have filled before a cancel applied."""
    reason: str | None = None
    cause: str | None = None


class Connection(StrEnum):
    STOPPED = "stopped"
    CONNECTING = "connecting"
    LIVE = "live"
    """The socket is subscribed, and the bets have been read since it connected."""
    RECONNECTING = "reconnecting"
    UNAUTHORIZED = "unauthorized"


@dataclass(frozen=True)
class State:
    bets: Mapping[str, BetSnapshot] = field(default_factory=dict)
    """The account's bets by id, newest first."""
    operations: Mapping[str, Operation] = field(default_factory=dict)
    """Each bet's cashout, by bet id. A final one stays until it is dismissed or another starts."""
    order_requests: Mapping[str, OrderRequest] = field(default_factory=dict)
    """Requests by order id. Each stays until its bet shows the outcome, or it is dismissed."""
    connection: Connection = Connection.STOPPED
    last_reconciled_at: datetime | None = None


class Store:
    def __init__(self) -> None:
        self.state = State()
        self._listeners: dict[object, Callable[[State], None]] = {}

    def subscribe(self, listener: Callable[[State], None]) -> Callable[[], object]:
        handle = object()
        self._listeners[handle] = listener
        return lambda: self._listeners.pop(handle, None)

    def update(self, **change: Any) -> None:
        self.state = replace(self.state, **change)
        for listener in list(self._listeners.values()):
            try:
                listener(self.state)
            except Exception:
                # An error in a listener must not interrupt a cashout.
                log.exception("listener_failed")
