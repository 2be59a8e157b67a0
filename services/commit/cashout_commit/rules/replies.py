"""Small types that the rules share: replies, origins, waiting repeats, timers and attempts."""

from datetime import datetime
from typing import NamedTuple

from cashout_contracts.bets import BetResult
from cashout_contracts.cashouts import CashoutResult
from cashout_contracts.orders import OrderResult

Reply = BetResult | CashoutResult | OrderResult


class Origin(NamedTuple):
    """The ids that tie a reply or an event to the request that caused it."""

    correlation_id: str
    traceparent: str


class WaitingRepeat(NamedTuple):
    """A repeat of a pending operation. It gets a copy of the final reply."""

    bet_id: str
    kind: str
    key: str
    correlation_id: str
    traceparent: str


class ReadyTimer(NamedTuple):
    """A due cashout or a met order, which pays once the bet's earlier commands are decided."""

    bet_id: str
    bet_version: int
    steps: int
    """How many steps of the bet's orders were met."""


class Attempt(NamedTuple):
    """A request that made no operation, such as a repeat. It is stored for support."""

    bet_id: str
    account_id: str | None
    kind: str
    key: str | None
    status: str
    reason: str | None
    replayed: bool
    correlation_id: str
    attempted_at: datetime
