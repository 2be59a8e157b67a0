"""What commit stores about a command that it has answered. The journal holds these rows too."""

from datetime import datetime
from typing import NamedTuple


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
    """As JSON. Only a cashout that was rejected at once has it here, since that has no event."""

    @property
    def id(self) -> OperationId:
        return OperationId(self.bet_id, self.kind, self.key)


class Refusal(NamedTuple):
    """An `invalid` reply. It leaves its key free, so it is stored under its Kafka record's id."""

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
    """True for a registration, amendment or settlement. Customers may use another partition."""
