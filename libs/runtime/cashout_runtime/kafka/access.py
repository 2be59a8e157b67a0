"""Saying why Kafka did not let a client in."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)

from cashout_runtime.kafka.errors import KafkaDownError
from cashout_runtime.settings import KafkaSettings


@asynccontextmanager
async def explained(settings: KafkaSettings) -> AsyncIterator[None]:
    """Wraps a client's start, whose error is the same for a wrong password as for a dead broker."""
    try:
        yield
    except KafkaConnectionError as error:
        if cause := await _cause(settings):
            raise KafkaDownError(f"cannot connect to Kafka: {cause}") from error
        raise


async def _cause(settings: KafkaSettings) -> str | None:
    options = settings.client_options()
    for host, port, _ in collect_hosts(options.pop("bootstrap_servers")):
        try:
            (await create_conn(host, port, request_timeout_ms=2000, **options)).close()
        except SaslAuthenticationFailed:
            return "it refused the user or password (CASHOUT_KAFKA_SASL_USERNAME and _PASSWORD)"
        except UnsupportedSaslMechanismError:
            return (
                f"it does not offer {settings.kafka_sasl_mechanism} (CASHOUT_KAFKA_SASL_MECHANISM)"
            )
        except ssl.SSLCertVerificationError as error:
            why = error.verify_message
            return f"its certificate is not trusted: {why} (CASHOUT_KAFKA_SSL_CA_FILE)"
        except ssl.SSLError as error:
            return f"the TLS handshake failed: {error.reason}"
        except (KafkaError, OSError):
            continue
    return None
