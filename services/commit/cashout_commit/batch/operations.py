"""What commit stores about the requests that it has answered."""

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


class OperationId(NamedTuple):
    """Two commands with the same id are the same operation, and are decided only once."""

    bet_id: str
    kind: str
    key: str


class Operation(NamedTuple):
    """A command's key, the hash of its input, and its reply."""

    bet_id: str
    kind: str
    key: str
    input_hash: bytes
    status: str
    result: str
    """The reply, as JSON."""
    parked: str | None
    """The command itself, as JSON, while it waits for its bet or for a second operator."""
    correlation_id: str
    created_at: datetime
    decided_at: datetime | None
    evidence: str | None = None
    """As JSON, what priced a cashout that was rejected at once and so has no event."""

    @property
    def id(self) -> OperationId:
        return OperationId(self.bet_id, self.kind, self.key)


class WaitingRepeat(NamedTuple):
    """A repeat of a pending operation. It gets a copy of the final reply."""

    bet_id: str
    kind: str
    key: str
    correlation_id: str
    traceparent: str


class Refusal(NamedTuple):
    """An `invalid` reply. It holds no key, so it is stored for the one record that got it."""

    record_id: str
    bet_id: str
    result: str
    """The reply, as JSON."""
    refused_at: datetime


class BetPartition(NamedTuple):
    """A partition of `commands` on which one of a bet's commands has come."""

    bet_id: str
    partition: int
    from_sportsbook: bool
    """It registers, amends or settles. A customer's commands may come by another producer."""


class ReadyTimer(NamedTuple):
    """A due cashout or a met order. It pays once the commands from before now are decided."""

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
