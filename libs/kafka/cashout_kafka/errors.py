"""Deadlines for calls to Kafka, and turning the client's errors into one `KafkaDownError`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaConnectionError,
    KafkaError,
    TopicAuthorizationFailedError,
)

from cashout_connection.kafka import sign_in_fault
from cashout_connection.settings import KafkaSettings
from cashout_contracts.errors import CashoutError
from cashout_kafka.rights import Right


class KafkaDownError(CashoutError):
    """Kafka did not do what was asked. Whatever was being sent may or may not have arrived."""


class MissingTopicError(KafkaDownError):
    def __init__(self, name: str) -> None:
        super().__init__(f"topic {name} does not exist: run `cashout migrate`")


class MissingRightError(KafkaDownError):
    def __init__(self, *rights: Right, note: str = "see docs/kafka.md") -> None:
        super().__init__(f"Kafka's ACLs do not allow {', '.join(map(str, rights))}: {note}")


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    """Raise `KafkaDownError` if the block takes too long, or if the client fails in it."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise KafkaDownError(f"Kafka is unavailable: no answer in {seconds:g} s") from None
    except (KafkaError, OSError) as error:
        if rights := _denied_reads(error):
            raise MissingRightError(*rights) from error
        raise KafkaDownError(f"Kafka is unavailable: {type(error).__name__}") from error


def _denied_reads(error: Exception) -> list[Right]:
    """Return the Read rights that a consumer's authorization error says are missing."""
    names = [n for arg in error.args for n in (sorted(arg) if isinstance(arg, set) else [arg])]
    if isinstance(error, TopicAuthorizationFailedError):
        return [Right("Read", "topic", name) for name in names]
    if isinstance(error, GroupAuthorizationFailedError):
        return [Right("Read", "group", name) for name in names]
    return []


@asynccontextmanager
async def diagnose_connection(settings: KafkaSettings) -> AsyncIterator[None]:
    """Say why a client could not start, if the cause is TLS or SASL."""
    try:
        yield
    except KafkaConnectionError as error:
        if cause := await sign_in_fault(settings):
            raise KafkaDownError(f"cannot connect to Kafka: {cause}") from error
        raise
