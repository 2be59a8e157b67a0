"""How long the oldest undecided command has waited, so that hopeless taps are turned away."""

import math
import time
from collections import deque

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from prometheus_client import Gauge

from cashout_contracts.topics import Topic
from cashout_gateway.problems import ProblemError
from cashout_gateway.settings import Settings
from cashout_runtime.kafka.errors import KafkaDownError, deadline, missing_topic

_WAIT = Gauge("cashout_gateway_commit_wait_seconds", "How long the oldest command has waited")


class Backlog:
    """Notes where the topic ends as time passes, and sees which of those ends commit has passed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._ends: deque[tuple[float, dict[TopicPartition, int]]] = deque()
        self._wait_seconds = 0.0
        self._clients: tuple[AIOKafkaAdminClient, AIOKafkaConsumer] | None = None

    def admit(self) -> None:
        """Refuse before publishing if a quote would expire in the queue."""
        if self._wait_seconds > self._settings.quote_ttl_seconds:
            retry_seconds = math.ceil(min(self._settings.quote_ttl_seconds / 2, 5))
            raise ProblemError(503, "overloaded", retry_seconds, detail="Nothing was sent")

    async def measure(self) -> None:
        try:
            async with deadline(5):
                ends, done = await self._offsets()
        except Exception:
            self._wait_seconds = 0  # Not known. A tap goes on, and its outcome is unknown.
            await self.close()
            raise
        now = time.monotonic()
        if not self._ends or self._ends[-1][1] != ends:
            self._ends.append((now, ends))
        while self._ends and all(done.get(p, end) >= end for p, end in self._ends[0][1].items()):
            self._ends.popleft()
        self._wait_seconds = now - self._ends[0][0] if self._ends else 0
        _WAIT.set(self._wait_seconds)

    async def close(self) -> None:
        clients, self._clients = self._clients, None
        if clients:
            async with deadline(2):
                await clients[0].close()
                await clients[1].stop()

    async def _offsets(self) -> tuple[dict[TopicPartition, int], dict[TopicPartition, int]]:
        if self._clients is None:
            options = self._settings.client_options()
            self._clients = AIOKafkaAdminClient(**options), AIOKafkaConsumer(**options)
            for client in self._clients:
                await client.start()
        admin, consumer = self._clients
        name = self._settings.topic(Topic.COMMANDS)
        if name not in await admin.list_topics():
            raise KafkaDownError(missing_topic(name))
        [topic] = await admin.describe_topics([name])
        partitions = [TopicPartition(name, each["partition"]) for each in topic["partitions"]]
        ends = await consumer.end_offsets(partitions)
        done = await consumer.beginning_offsets(partitions)
        group = await admin.list_consumer_group_offsets(self._settings.group("commit"))
        for partition in done.keys() & group.keys():
            done[partition] = max(done[partition], group[partition].offset)
        return ends, done
