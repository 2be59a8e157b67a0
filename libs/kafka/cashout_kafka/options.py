"""The connection options of every aiokafka client in the engine."""

from typing import Any

from cashout_connection.kafka import connection_options
from cashout_connection.settings import KafkaSettings
from cashout_kafka import patches


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Every client is made with these, so this is also where aiokafka is patched."""
    patches.install()
    return connection_options(settings)
