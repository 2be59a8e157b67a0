"""Real Kafka, real PostgreSQL and the services, run on loopback with nothing but Python."""

from cashout_local.stack.kafka import Kafka, KafkaNode
from cashout_local.stack.postgres import Postgres
from cashout_local.stack.provision import conda_prefix
from cashout_local.stack.reporting import StackError
from cashout_local.stack.service import Service, migrate
from cashout_local.stack.stack import Stack, running_stack, stop_stack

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
