"""Deadlines for calls to Kafka, and turning the client's errors into one `KafkaDownError`."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    TopicAuthorizationFailedError,
    UnsupportedSaslMechanismError,
)

from cashout_contracts.errors import CashoutError
from cashout_kafka.options import client_options
from cashout_kafka.patches.sasl import NoTokenError
from cashout_kafka.rights import Right
from cashout_runtime.settings import KafkaSettings
from cashout_runtime.tls import certificate_fault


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
    """Say why a client could not start: aiokafka reports a wrong password as a dead broker."""
    try:
        yield
    except KafkaConnectionError as error:
        if cause := await _find_cause(settings):
            raise KafkaDownError(f"cannot connect to Kafka: {cause}") from error
        raise


async def _find_cause(settings: KafkaSettings) -> str | None:
    options = client_options(settings)
    for host, port, _ in collect_hosts(options.pop("bootstrap_servers")):
        try:
            (await create_conn(host, port, request_timeout_ms=2000, **options)).close()
        except NoTokenError as error:
            return str(error.args[0])
        except SaslAuthenticationFailed:
            if settings.kafka_sasl_mechanism == "OAUTHBEARER":
                return "it refused the token: check its issuer, audience, scope and expiry"
            return "it refused the user or password (CASHOUT_KAFKA_SASL_USERNAME and _PASSWORD)"
        except UnsupportedSaslMechanismError:
            return (
                f"it does not offer {settings.kafka_sasl_mechanism} (CASHOUT_KAFKA_SASL_MECHANISM)"
            )
        except ssl.SSLError as error:
            fault = certificate_fault(error, "CASHOUT_KAFKA_SSL_CA_FILE")
            return fault or f"the TLS handshake failed: {error.reason}"
        except (KafkaError, OSError):
            continue
    return None
