"""Real Kafka, real PostgreSQL and the services, run on loopback with nothing but Python."""

from cashout_tools.stack.errors import StackError
from cashout_tools.stack.kafka import Kafka, KafkaNode
from cashout_tools.stack.postgres import Postgres
from cashout_tools.stack.provision import conda_prefix
from cashout_tools.stack.service import Service, migrate
from cashout_tools.stack.stack import Stack, running_stack, stop_stack

__all__ = [
    "Kafka",
    "KafkaNode",
    "Postgres",
    "Service",
    "Stack",
    "StackError",
    "conda_prefix",
    "migrate",
    "running_stack",
    "stop_stack",
]
