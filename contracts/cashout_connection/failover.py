"""Keeps one silent broker from stalling an aiokafka client. It uses aiokafka's private parts.

A killed broker refuses connections, but a frozen or cut-off one just never answers. aiokafka waits
out a whole request timeout on it, again and again, and connects to no other broker meanwhile.
"""

import asyncio
import logging
import random
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any, TypeVar

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.client import ConnectionGroup
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest

_ASK_NEXT_SECONDS = 0.25
_LATE_SECONDS = 0.5
_CONNECTION_OPTIONS = (
    *("client_id", "request_timeout_ms", "ssl_context", "security_protocol", "sasl_mechanism"),
    *("sasl_plain_username", "sasl_plain_password", "sasl_oauth_token_provider"),
)

_Client = TypeVar("_Client", AIOKafkaConsumer, AIOKafkaProducer)
_log = logging.getLogger("aiokafka")


class FailoverClient(AIOKafkaClient):  # type: ignore[misc]
    """While an answer is late, it asks the other brokers which of them are still in the cluster.

    Once Kafka has dropped a broker, whatever waits on it fails at once, as if it had been killed.
    A broker that is only slow is still in the cluster, and keeps its full timeout.
    """

    _get_conn_lock = nullcontext()  # One lock for all brokers. `_connecting` does its job.
    _sync_task: asyncio.Task[None] | None

    @cached_property
    def _connecting(self) -> dict[tuple[int, int], asyncio.Task[Any]]:
        return {}

    async def bootstrap(self) -> None:
        metadata = await _first_metadata(partial(self._ask_host, *each[:2]) for each in self.hosts)
        if metadata is None:
            raise KafkaConnectionError(f"Unable to bootstrap from {self.hosts}")
        self.cluster.update_metadata(metadata)
        self._sync_task = self._sync_task or asyncio.create_task(self._md_synchronizer())

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            self._disconnect_all_but(())

    async def send(self, node_id: int, request: Any, **options: Any) -> Any:
        wait_ms = request._max_wait_ms if isinstance(request, FetchRequest) else 0
        with self._refreshing_metadata(after_seconds=wait_ms / 1000 + _LATE_SECONDS):
            return await super().send(node_id, request, **options)

    async def _get_conn(self, node_id: int, *, group: int = ConnectionGroup.DEFAULT) -> Any:
        key = node_id, group
        if (connection := self._conns.get(key)) and connection.connected():
            return connection
        if not (task := self._connecting.get(key)) or task.done():
            task = asyncio.create_task(super()._get_conn(node_id, group=group))
            self._connecting[key] = task
        with self._refreshing_metadata(after_seconds=_LATE_SECONDS):
            await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    async def _metadata_update(self, cluster: Any, topics: Collection[str] | None) -> bool:
        request = MetadataRequest(list(topics) if topics else None)
        nodes = [broker.nodeId for broker in self.cluster.brokers()]
        random.shuffle(nodes)
        metadata = await _first_metadata(partial(self._ask_node, node, request) for node in nodes)
        if metadata is None:
            cluster.failed_update(None)
            return False
        cluster.update_metadata(metadata)
        self._disconnect_all_but({broker.nodeId for broker in cluster.brokers()})
        return True

    async def _ask_host(self, host: str, port: int) -> Any:
        options = {name: getattr(self, f"_{name}") for name in _CONNECTION_OPTIONS}
        connection = await create_conn(host, port, **options)
        try:
            return await connection.send(MetadataRequest([]))
        finally:
            connection.close()

    async def _ask_node(self, node_id: int, request: Any) -> Any:
        if (connection := await self._get_conn(node_id)) is None:
            raise KafkaConnectionError(f"no connection to node {node_id}")
        return await connection.send(request)

    def _disconnect_all_but(self, nodes: Collection[int]) -> None:
        for (node_id, _), task in self._connecting.items():
            if node_id not in nodes:
                task.cancel()
        for (node_id, _), connection in self._conns.items():
            if node_id not in nodes and connection.connected():
                connection._writer.transport.abort()  # Closing TLS would wait for the broker.
                connection.close()

    @contextmanager
    def _refreshing_metadata(self, after_seconds: float) -> Iterator[None]:
        timer: asyncio.TimerHandle

        def refresh() -> None:
            nonlocal timer
            self.force_metadata_update()
            timer = self._loop.call_later(_LATE_SECONDS, refresh)

        timer = self._loop.call_later(after_seconds, refresh)
        try:
            yield
        finally:
            timer.cancel()


def with_failover(client: _Client) -> _Client:
    """Change one client that has not started, and leave the program's other clients as they are."""
    connections = client.client if isinstance(client, AIOKafkaProducer) else client._client
    connections.__class__ = FailoverClient
    return client


async def _first_metadata(questions: Iterable[Callable[[], Awaitable[Any]]]) -> Any:
    """Ask the next broker whenever one fails or is slow. Return None if all of them fail."""
    unasked, pending = deque(questions), set[asyncio.Task[Any]]()
    try:
        while unasked or pending:
            if unasked:
                pending.add(asyncio.create_task(_metadata_or_none(unasked.popleft())))
            done, pending = await asyncio.wait(
                pending,
                timeout=_ASK_NEXT_SECONDS if unasked else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
            for task in done:
                if metadata := task.result():
                    return metadata
        return None
    finally:
        for task in pending:
            task.cancel()


async def _metadata_or_none(ask: Callable[[], Awaitable[Any]]) -> Any:
    try:
        metadata = await ask()
    except (KafkaError, OSError) as error:
        _log.warning("Unable to request metadata: %r", error)
        return None
    return metadata if metadata.brokers else None
