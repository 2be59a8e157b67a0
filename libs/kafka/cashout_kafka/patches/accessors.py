"""Access to parts of aiokafka's clients that have no public method."""

import asyncio
from contextlib import suppress

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient


def client_of(admin: AIOKafkaAdminClient) -> AIOKafkaClient:
    """The admin client's connections, on which any request can be sent."""
    return admin._client


def buffered_partitions(consumer: AIOKafkaConsumer) -> set[TopicPartition]:
    """The partitions for which the consumer holds a response that has not been read to its end."""
    return set(consumer._fetcher._records)


def refresh_metadata(consumer: AIOKafkaConsumer) -> None:
    """Make the consumer look at its topics again now, and not in five minutes."""
    consumer._client.force_metadata_update()


def raise_group_error(consumer: AIOKafkaConsumer) -> None:
    """Raise if the group has refused the consumer. Otherwise only a poll would tell."""
    consumer._coordinator.check_errors()


async def stop_without_flushing(producer: AIOKafkaProducer) -> None:
    """Stop the producer without flushing. `stop` alone would hang while the broker is down."""
    for close in (producer._sender.close, producer.stop, producer.client.close):
        with suppress(Exception):
            await asyncio.wait_for(close(), 1)
