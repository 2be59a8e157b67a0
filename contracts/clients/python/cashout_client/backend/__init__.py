"""The client for a sportsbook's backend, on Kafka. It needs the `backend` extra."""

from cashout_client.backend.engine import Engine
from cashout_client.backend.errors import CannotConnectError, UnknownOutcomeError
from cashout_connection.settings import KafkaSettings
from cashout_contracts.errors import InvalidMessageError

__all__ = [
    "CannotConnectError",
    "Engine",
    "InvalidMessageError",
    "KafkaSettings",
    "UnknownOutcomeError",
]
