"""Every call to Kafka has a deadline, and fails with one error of our own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.errors import KafkaError

from cashout_contracts.errors import CashoutError


class KafkaDownError(CashoutError):
    """Kafka did not do what was asked. Whatever was being sent may or may not have arrived."""


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise KafkaDownError(f"Kafka is unavailable: no answer in {seconds:g} s") from None
    except (KafkaError, OSError) as error:
        raise KafkaDownError(f"Kafka is unavailable: {type(error).__name__}") from error


def missing_topic(name: str) -> str:
    return f"topic {name} does not exist: run `cashout migrate`"
