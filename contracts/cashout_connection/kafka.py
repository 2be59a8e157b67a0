"""Connecting with aiokafka: its options, why they fail, and stopping without a hang."""

import asyncio
import ssl
import weakref
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError, SaslAuthenticationFailed, UnsupportedSaslMechanismError

from cashout_connection.oauth import NoTokenError, TokenEndpoint, TokenFile
from cashout_connection.settings import KafkaSettings
from cashout_connection.tls import certificate_fault, client_context

_token_sources: dict[int, object] = {}
"""One for each settings object, so that all the clients of a service share a token."""


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    if id(settings) not in _token_sources:
        _token_sources[id(settings)] = _new_token_source(settings)
        weakref.finalize(settings, _token_sources.pop, id(settings))
    password = settings.kafka_sasl_password
    return {
        "bootstrap_servers": settings.kafka_bootstrap,
        "security_protocol": settings.kafka_security_protocol,
        "ssl_context": settings.kafka_tls(),
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_sasl_username,
        "sasl_plain_password": password.get_secret_value() if password else None,
        "sasl_oauth_token_provider": _token_sources[id(settings)],
    }


def _new_token_source(settings: KafkaSettings) -> object:
    if not (settings.kafka_sasl_token_url or settings.kafka_sasl_token_file):
        return None
    if settings.kafka_sasl_token_file:
        return TokenFile(settings.kafka_sasl_token_file, settings.kafka_sasl_extensions)
    assert settings.kafka_sasl_username
    assert settings.kafka_sasl_password
    return TokenEndpoint(
        str(settings.kafka_sasl_token_url),
        settings.kafka_sasl_username,
        settings.kafka_sasl_password.get_secret_value(),
        settings.kafka_sasl_scope,
        client_context(settings.tls_strict),
        settings.kafka_sasl_extensions,
    )


async def sign_in_fault(settings: KafkaSettings) -> str | None:
    """If TLS or SASL fails, say why. aiokafka reports a wrong password as a dead broker."""
    options = connection_options(settings)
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


async def stop_client(client: AIOKafkaConsumer | None) -> None:
    """Stop a consumer, ignoring its errors.

    Stopping hangs while the broker is down, so after two seconds it carries on in the background.
    """
    if client is not None:
        stopping = asyncio.gather(_stop(client), return_exceptions=True)
        await asyncio.wait([stopping], timeout=2)


async def _stop(consumer: AIOKafkaConsumer) -> None:
    try:
        await consumer.stop()
    except asyncio.CancelledError:
        # `stop` cancels each fetch. One that was waiting to try again passes that on, and `stop`
        # ends before it has closed the connections. No public method closes them then.
        await asyncio.wait_for(consumer._client.close(), 1)
