"""The backend client's errors. A refusal by the engine is an answer, and never one of these."""

from aiokafka.errors import BrokerResponseError, TopicAuthorizationFailedError

from cashout_contracts.errors import CashoutError


class CannotConnectError(CashoutError):
    """Kafka cannot be reached, refuses this user, or lacks a topic. The call sent nothing."""


class UnknownOutcomeError(CashoutError):
    """The message may or may not take effect. To find out, make the same call with the same key."""


def is_refusal(error: Exception) -> bool:
    """Whether a broker has said no, so that trying again would not help."""
    return isinstance(error, BrokerResponseError) and not error.retriable


def describe(error: Exception, operation: str, topic: str) -> str:
    """Say why a Read or a Write failed, without the error's own text, which may quote a record."""
    if isinstance(error, TopicAuthorizationFailedError):
        return f"Kafka's ACLs do not allow {operation} on topic {topic}"
    return f"cannot {operation.lower()} {topic}: {type(error).__name__}"
