"""Asking the brokers what a topic is like right now. Nothing here comes from a client's cache."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Self

from aiokafka.client import AIOKafkaClient, CoordinationType
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)
from aiokafka.protocol.offset import OffsetRequest

from cashout_contracts.topics import Topic
from cashout_kafka.errors import (
    MissingRightError,
    MissingTopicError,
    deadline,
    diagnose_connection,
)
from cashout_kafka.options import client_options
from cashout_kafka.patches.requests import DescribeGroupRequest, MetadataRequest
from cashout_kafka.rights import Operation, Right
from cashout_runtime.settings import KafkaSettings

Offsets = dict[int, int]
"""An offset for each partition of one topic."""

_TIMEOUT_SECONDS = 3
_EARLIEST, _LATEST = -2, -1
_CONSUMER = -1


class TopicState(NamedTuple):
    topic_id: str
    """It changes when the topic is deleted and made again. Empty before Kafka 2.8."""
    starts: Offsets
    ends: Offsets
    """The true ends, which count the records of a transaction that is still open."""


class Layout(NamedTuple):
    topic_id: str
    leaders: dict[int, int]
    """The broker that leads each partition."""


class Cluster:
    """Connects when first used, and again after an error."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._client: AIOKafkaClient | None = None
        self._lock = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def describe(self, topic: Topic, *, committed_only: bool = False) -> TopicState:
        """Raises `KafkaDownError` if the topic is missing or a partition has no leader.

        With `committed_only`, a partition ends where its first open transaction starts.
        """
        async with self._connected() as client:
            return await _describe(client, self._settings.topic(topic), committed_only)

    async def layout(self, topic: Topic) -> Layout:
        """Cheaper than `describe`, and it needs no partition's leader."""
        async with self._connected() as client:
            return await read_layout(client, self._settings.topic(topic), "Read")

    async def topic_operations(self, name: str) -> int | None:
        """A bit for each operation that we may do on the topic, or None if we may not see it."""
        async with self._connected() as client:
            topic = await _topic_metadata(client, name, with_operations=True)
        if topic["error_code"] == TopicAuthorizationFailedError.errno:
            return None
        return int(topic.get("authorized_operations", 0))

    async def group_operations(self, name: str) -> int | None:
        """The same for a consumer group."""
        async with self._connected() as client:
            try:
                coordinator = await client.coordinator_lookup(CoordinationType.GROUP, name)
                response = await client.send(coordinator, DescribeGroupRequest(name))
                [group] = response.to_object()["groups"]
                _raise_for(group["error_code"])
            except GroupAuthorizationFailedError:
                return None
        return int(group["authorized_operations"])

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            # TLS waits half a minute for a silent broker to say goodbye. That can go on without us.
            await asyncio.wait([asyncio.gather(client.close(), return_exceptions=True)], timeout=1)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[AIOKafkaClient]:
        async with self._lock:
            try:
                async with deadline(_TIMEOUT_SECONDS):
                    yield self._client or await self._connect()
            except BaseException:
                await self.close()
                raise

    async def _connect(self) -> AIOKafkaClient:
        self._client = AIOKafkaClient(**client_options(self._settings))
        async with diagnose_connection(self._settings):
            await self._client.bootstrap()
        return self._client


async def _topic_metadata(client: AIOKafkaClient, name: str, with_operations: bool = False) -> Any:
    response = await client.send(client.get_random_node(), MetadataRequest(name, with_operations))
    [topic] = response.to_object()["topics"]
    return topic


async def read_layout(client: AIOKafkaClient, name: str, purpose: Operation) -> Layout:
    """If we may not see the topic, the error names the right that `purpose` needs."""
    topic = await _topic_metadata(client, name)
    if topic["error_code"] == UnknownTopicOrPartitionError.errno:
        raise MissingTopicError(name)
    if topic["error_code"] == TopicAuthorizationFailedError.errno:
        raise MissingRightError(Right(purpose, "topic", name))
    _raise_for(topic["error_code"])
    return Layout(
        "".join(f"{n % 2**64:016x}" for n in topic.get("id", {}).values()),
        {each["partition"]: each["leader"] for each in topic["partitions"]},
    )


async def _describe(client: AIOKafkaClient, name: str, committed_only: bool) -> TopicState:
    layout = await read_layout(client, name, "Read")
    by_leader: dict[int, list[int]] = defaultdict(list)
    for partition, leader in layout.leaders.items():
        by_leader[leader].append(partition)
    state = TopicState(layout.topic_id, {}, {})
    for leader, partitions in by_leader.items():
        for offsets, which in ((state.starts, _EARLIEST), (state.ends, _LATEST)):
            wanted = [(name, [(partition, which) for partition in partitions])]
            response = await client.send(
                leader, OffsetRequest(_CONSUMER, int(committed_only), wanted)
            )
            for partition, error_code, _, offset in response.topics[0][1]:
                _raise_for(error_code)
                offsets[partition] = offset
    return state


def _raise_for(error_code: int) -> None:
    if error_code:
        raise for_code(error_code)
