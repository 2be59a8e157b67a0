"""The connection options of every aiokafka client."""

import weakref
from typing import Any

from cashout_kafka import patches
from cashout_runtime.settings import KafkaSettings
from cashout_runtime.tls import client_context

_token_sources: dict[int, object] = {}
"""One for each settings object, so that all the clients of a service share a token."""


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Every client is made with these, so this is also where aiokafka is patched."""
    patches.install()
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
    from cashout_kafka import oauth  # It loads an HTTP client, which is slow.

    if settings.kafka_sasl_token_file:
        return oauth.TokenFile(settings.kafka_sasl_token_file, settings.kafka_sasl_extensions)
    assert settings.kafka_sasl_username
    assert settings.kafka_sasl_password
    return oauth.TokenEndpoint(
        str(settings.kafka_sasl_token_url),
        settings.kafka_sasl_username,
        settings.kafka_sasl_password.get_secret_value(),
        settings.kafka_sasl_scope,
        client_context(settings.tls_strict),
        settings.kafka_sasl_extensions,
    )
