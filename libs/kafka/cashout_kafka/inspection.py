"""Reading how the cluster and our topics are set up, and what time the brokers have."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAuthorizationFailedError, UnknownTopicOrPartitionError, for_code

from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic
from cashout_kafka.errors import deadline, diagnose_connection
from cashout_kafka.options import client_options
from cashout_kafka.patches.accessors import stop_without_flushing
from cashout_kafka.records import LOG_APPEND_TIME

_TIMEOUT_SECONDS = 15


class TopicSetup(NamedTuple):
    replicas: int
    in_sync: int
    """`replicas` and `in_sync` are each the lowest among the topic's partitions."""
    config: dict[str, str]


class ClusterSetup(NamedTuple):
    brokers: int
    """How many are running."""
    topics: dict[Topic, TopicSetup]
    hidden: set[Topic]
    """Topics whose settings we may not read. One that is not here or in `topics` is missing."""


async def describe_setup(settings: KafkaSettings) -> ClusterSetup:
    topics = {settings.topic(topic): topic for topic in Topic}
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        async with deadline(_TIMEOUT_SECONDS), diagnose_connection(settings):
            await admin.start()
            setup = ClusterSetup(len((await admin.describe_cluster())["brokers"]), {}, set())
            [reply] = await admin.describe_configs(
                [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics]
            )
            # Some brokers create a missing topic when asked for it by name, so ask for all.
            partitions = {t["topic"]: t["partitions"] for t in await admin.describe_topics()}
            for code, _, _, name, entries in reply.resources:
                if not code and name in partitions:
                    setup.topics[topics[name]] = _topic_setup(partitions[name], entries)
                elif not code or code == TopicAuthorizationFailedError.errno:
                    setup.hidden.add(topics[name])
                elif code != UnknownTopicOrPartitionError.errno:
                    raise for_code(code)
            return setup
    finally:
        await admin.close()


def _topic_setup(partitions: list[dict[str, Any]], entries: list[Any]) -> TopicSetup:
    return TopicSetup(
        min(len(partition["replicas"]) for partition in partitions),
        min(len(partition["isr"]) for partition in partitions),
        {name: value for name, value, *_ in entries},
    )


@asynccontextmanager
async def broker_clocks(
    settings: KafkaSettings, topic: Topic, probe: bytes
) -> AsyncIterator[dict[int, Callable[[], Awaitable[float]]]]:
    """Yield, for each broker that leads a partition of the topic, a function that reads its clock.

    Each call publishes `probe`. The result is empty if we may not publish, or if the topic does not
    use LogAppendTime.
    """
    name = settings.topic(topic)
    producer = AIOKafkaProducer(**client_options(settings), acks="all")

    async def read_clock(partition: int) -> float:
        stored = await producer.send_and_wait(name, probe, partition=partition)
        return float(stored.timestamp) / 1000

    try:
        async with deadline(_TIMEOUT_SECONDS):
            await producer.start()
            clocks: dict[int, Callable[[], Awaitable[float]]] = {}
            with suppress(TopicAuthorizationFailedError):
                if (await producer.send_and_wait(name, probe)).timestamp_type == LOG_APPEND_TIME:
                    leader_of = producer.client.cluster.leader_for_partition
                    for number in await producer.partitions_for(name):
                        leader = leader_of(TopicPartition(name, number))
                        clocks[leader] = partial(read_clock, number)
            yield clocks
    finally:
        await stop_without_flushing(producer)
