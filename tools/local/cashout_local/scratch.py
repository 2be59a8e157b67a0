"""Stacks for tests. They share two servers, and each has a database and topics of its own."""

import asyncio
import os
import secrets
import tempfile
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import asyncpg

from cashout_connection.settings import KafkaSettings
from cashout_kafka.admin import delete_topics
from cashout_local.sign_in import Signer
from cashout_local.stack import signals
from cashout_local.stack.process import start_together, stop_together
from cashout_local.stack.reporting import StackError
from cashout_local.stack.service import CORE_SERVICES, Service, migrate
from cashout_local.stack.stack import running_stack

T = TypeVar("T")

_OWN_SETTINGS = {"CASHOUT_KAFKA_BOOTSTRAP", "CASHOUT_DATABASE_URL", "CASHOUT_TOPIC_PREFIX"}


@dataclass(frozen=True)
class Servers:
    kafka_bootstrap: str
    database_url: str
    """The URL of a user who may create databases."""


@dataclass(frozen=True)
class ScratchStack:
    settings: dict[str, str]
    """The `CASHOUT_*` values that the services have, and `CASHOUT_GATEWAY_URL`."""
    services: dict[str, Service]

    def token(self, account_id: str, scopes: Sequence[str] = ()) -> str:
        """Sign a JWT that the gateway accepts for an hour."""
        return Signer.load().token(account_id, 3600, scopes)


def named_servers() -> Servers | None:
    kafka, postgres = (os.environ.get(f"CASHOUT_TEST_{name}") for name in ("KAFKA", "POSTGRES"))
    if bool(kafka) != bool(postgres):
        raise StackError("set both CASHOUT_TEST_KAFKA and CASHOUT_TEST_POSTGRES, or neither")
    return Servers(kafka, postgres) if kafka and postgres else None


@contextmanager
def local_servers() -> Iterator[Servers]:
    with (
        tempfile.TemporaryDirectory(prefix="cashout-test-") as directory,
        running_stack(Path(directory), services=(), migrated=False) as stack,
    ):
        yield Servers(stack.kafka.bootstrap, stack.postgres.url)


@contextmanager
def scratch_settings(servers: Servers) -> Iterator[dict[str, str]]:
    """Yield the settings of an empty database and unused topics. Both are deleted afterwards."""
    name = f"test{secrets.token_hex(6)}"
    kafka = KafkaSettings(kafka_bootstrap=servers.kafka_bootstrap, topic_prefix=name)
    with scratch_database(servers.database_url, name) as url:
        try:
            yield {
                "CASHOUT_KAFKA_BOOTSTRAP": servers.kafka_bootstrap,
                "CASHOUT_DATABASE_URL": url,
                "CASHOUT_TOPIC_PREFIX": name,
                "CASHOUT_TOPIC_PARTITIONS": "2",
                "CASHOUT_TOPIC_REPLICATION": "1",
                "CASHOUT_OFFER_KEYS": secrets.token_hex(32),
                "CASHOUT_JWT_KEY": secrets.token_hex(32),
            }
        finally:
            run_async(delete_topics(kafka))


@contextmanager
def scratch_stack(
    servers: Servers, directory: Path, extra_settings: Mapping[str, object]
) -> Iterator[ScratchStack]:
    if taken := _OWN_SETTINGS & extra_settings.keys():
        raise StackError(f"a test's stack chooses its own {', '.join(sorted(taken))}")
    with signals.on_stop_signal(signals.interrupt), scratch_settings(servers) as own:
        settings = own | {name: str(value) for name, value in extra_settings.items()}
        migrate(settings)
        services = {name: Service(directory, name, settings) for name in CORE_SERVICES}
        try:
            start_together(list(services.values()))
            yield ScratchStack(
                settings | {"CASHOUT_GATEWAY_URL": services["gateway"].url}, services
            )
        finally:
            stop_together(services.values())


@contextmanager
def scratch_database(server_url: str, name: str) -> Iterator[str]:
    """Yield the URL of an empty database, which is dropped afterwards."""

    async def execute(statement: str) -> None:
        connection = await asyncpg.connect(server_url)
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    run_async(execute(f'CREATE DATABASE "{name}"'))
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        run_async(execute(f'DROP DATABASE "{name}" WITH (FORCE)'))


def run_async(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end, whether or not this thread already has an event loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
