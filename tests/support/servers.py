"""A real Kafka and a real PostgreSQL for tests, from wherever this machine can get them."""

import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml

from cashout_local.scratch import Servers, local_servers, named_servers
from cashout_local.stack.ports import HOST, free_port

COMPOSE_FILE = Path(__file__).parents[2] / "docker-compose.yml"


@contextmanager
def servers():
    """Servers named in the environment, or else containers, or else the local stack.

    They are shared, so a test that stops or kills a server starts its own instead.
    """
    if named := named_servers():
        yield named
    else:
        with _containers() if has_docker() else local_servers() as started:
            yield started


def has_docker():
    """Whether DOCKER_HOST names an engine, or else the `docker` command finds one."""
    if os.environ.get("DOCKER_HOST"):
        return True
    # Docker's Python client leaves a socket open when nothing answers, and warnings are errors.
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=20).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def compose_services():
    return yaml.safe_load(COMPOSE_FILE.read_text())["services"]


@contextmanager
def _containers():
    """The images and the server settings of docker-compose.yml, on free ports."""
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import ExecWaitStrategy, LogMessageWaitStrategy

    compose = compose_services()
    kafka_port, postgres_port, password = free_port(), free_port(), secrets.token_hex()
    advertised = {
        "KAFKA_ADVERTISED_LISTENERS": f"INSIDE://localhost:19092,HOST://{HOST}:{kafka_port}"
    }
    kafka = DockerContainer(
        compose["kafka"]["image"],
        env=compose["kafka"]["environment"] | advertised,
    )
    # Set directly, since `with_bind_ports` would open the port on every address.
    kafka.ports["9092/tcp"] = (HOST, kafka_port)
    kafka.waiting_for(LogMessageWaitStrategy("Kafka Server started"))
    postgres = DockerContainer(
        compose["postgres"]["image"],
        command=compose["postgres"]["command"],
        env=compose["postgres"]["environment"] | {"POSTGRES_PASSWORD": password},
    )
    postgres.ports["5432/tcp"] = (HOST, postgres_port)
    postgres.waiting_for(ExecWaitStrategy(compose["postgres"]["healthcheck"]["test"][1:]))
    with kafka, postgres:
        yield Servers(
            f"{HOST}:{kafka_port}",
            f"postgresql://cashout:{password}@{HOST}:{postgres_port}/cashout",
        )
