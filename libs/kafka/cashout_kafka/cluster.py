"""Asking the brokers what a topic is like right now. Nothing here comes from a client's cache."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Self

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.client import AIOKafkaClient, CoordinationType
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)
from aiokafka.protocol.offset import OffsetRequest

from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic
from cashout_kafka.errors import (
    KafkaDownError,
    MissingRightError,
    MissingTopicError,
    deadline,
    diagnose_connection,
)
from cashout_kafka.options import client_options
from cashout_kafka.patches.accessors import client_of
from cashout_kafka.patches.requests import DescribeGroupRequest, MetadataRequest
from cashout_kafka.rights import Operation, Right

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
    """The end offsets, including the records of open Kafka transactions."""


class Layout(NamedTuple):
    topic_id: str
    leaders: dict[int, int]
    """The broker that leads each partition."""


class Cluster:
    """Connects when first used, and again after an error."""

    def __init__(self, settings: KafkaSettings, needs: Operation = "Read") -> None:
        """`needs` is the right to name in the error if Kafka denies us a topic or a group."""
        self._needs: Operation = needs
        self._settings = settings
        self._admin: AIOKafkaAdminClient | None = None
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
            name = self._settings.topic(topic)
            layout = await read_layout(client, name, self._needs)
            return await _read_offsets(client, name, layout, committed_only)

    async def layout(self, topic: Topic) -> Layout:
        """This is cheaper than `describe`, and works while a partition has no leader."""
        async with self._connected() as client:
            return await read_layout(client, self._settings.topic(topic), self._needs)

    async def group_offsets(
        self, group_id: str, topic: Topic, partitions: Iterable[int]
    ) -> dict[int, tuple[int, str]]:
        """The offset and the metadata that the group has acknowledged, where it has one."""
        wanted = [TopicPartition(self._settings.topic(topic), number) for number in partitions]
        async with self._connected() as client:
            assert self._admin
            try:
                coordinator = await client.coordinator_lookup(CoordinationType.GROUP, group_id)
            except GroupAuthorizationFailedError as error:
                raise MissingRightError(Right(self._needs, "group", group_id)) from error
            found = await self._admin.list_consumer_group_offsets(group_id, coordinator, wanted)
        if len(found) < len(wanted):  # aiokafka ignores an error for the whole group.
            raise KafkaDownError(f"Kafka is unavailable: group {group_id} has not been loaded")
        return {place.partition: saved for place, saved in found.items() if saved.offset >= 0}

    async def topic_operations(self, name: str) -> int | None:
        """Return a bit mask of what we may do to the topic, or None if we may not see it."""
        async with self._connected() as client:
            topic = await _topic_metadata(client, name, with_operations=True)
        if topic["error_code"] == TopicAuthorizationFailedError.errno:
            return None
        return int(topic.get("authorized_operations", 0))

    async def group_operations(self, name: str) -> int | None:
        """Return a bit mask of what we may do to the group, or None if we may not see it."""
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
        admin, self._admin = self._admin, None
        if admin:
            # Closing TLS to a silent broker takes half a minute, so let it end in the background.
            await asyncio.wait([asyncio.gather(admin.close(), return_exceptions=True)], timeout=1)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[AIOKafkaClient]:
        async with self._lock:
            try:
                async with deadline(_TIMEOUT_SECONDS):
                    yield client_of(self._admin or await self._connect())
            except BaseException:
                await self.close()
                raise

    async def _connect(self) -> AIOKafkaAdminClient:
        self._admin = AIOKafkaAdminClient(**client_options(self._settings))
        async with diagnose_connection(self._settings):
            await self._admin.start()
        return self._admin


async def _topic_metadata(client: AIOKafkaClient, name: str, with_operations: bool = False) -> Any:
    response = await client.send(client.get_random_node(), MetadataRequest(name, with_operations))
    [topic] = response.to_object()["topics"]
    return topic


async def read_layout(client: AIOKafkaClient, name: str, needs: Operation) -> Layout:
    """Read the topic's id and leaders. If access is denied, the error names the right `needs`."""
    topic = await _topic_metadata(client, name)
    if topic["error_code"] == UnknownTopicOrPartitionError.errno:
        raise MissingTopicError(name)
    if topic["error_code"] == TopicAuthorizationFailedError.errno:
        raise MissingRightError(Right(needs, "topic", name))
    _raise_for(topic["error_code"])
    return Layout(
        "".join(f"{n % 2**64:016x}" for n in topic.get("id", {}).values()),
        {each["partition"]: each["leader"] for each in topic["partitions"]},
    )


async def _read_offsets(
    client: AIOKafkaClient, name: str, layout: Layout, committed_only: bool
) -> TopicState:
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
