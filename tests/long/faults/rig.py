"""The system under test: servers of its own, real service processes, and ways to look at them."""

import asyncio
import base64
import os
import secrets
import sys
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from confluent_kafka import ConsumerGroupTopicPartitions, IsolationLevel, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    ConfigResource,
    ConfigSource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from cashout_local.stack import Kafka, migrate
from cashout_local.stack.ports import HOST
from tests.long.faults.proxy import Proxy
from tests.long.faults.store import Store, fetch
from tests.long.faults.waiting import must
from tests.support.engine import Replica, as_environment

PARTITIONS = 4
SESSION_SECONDS = 3
REQUEST_TIMEOUT_SECONDS = SESSION_SECONDS + 5
CALL_TIMEOUT_SECONDS = 2
"""For the notifier's calls to the webhook receiver and the wallet."""
GROUPS = {
    "commit": {"commit": "commands", "commit-bulk": "bulk"},
    "quote": {"quote": "quote-requests", "quote-markets": "markets", "quote-controls": "controls"},
    "notifier": {"notifier": "events", "notifier-offers": "quotes"},
}
"""Each service's consumer groups, with their topics."""
GROUP_OF = {topic: group for groups in GROUPS.values() for group, topic in groups.items()}
ANSWERED = {"commit": ("commands", "bulk"), "quote": ("quote-requests",)}
STATE_TOPICS = ("markets", "controls")

_SETTINGS = {
    "topic_partitions": PARTITIONS,
    "kafka_session_timeout_seconds": SESSION_SECONDS,
    "log_level": "WARNING",
    "wallet_timeout_seconds": CALL_TIMEOUT_SECONDS,
    "webhook_timeout_seconds": CALL_TIMEOUT_SECONDS,
    "webhook_retry_seconds": "0.5,1,1,2,2,2,5,5,5,5,10,10,10,30,30",
}


class Servers(NamedTuple):
    store: Store
    kafka: Kafka


@contextmanager
def own_servers(directory, brokers):
    store = Store(directory)
    # Leadership goes back soon to a broker that has returned, which is one more disturbance.
    properties = {"leader.imbalance.check.interval.seconds": "30"}
    kafka = Kafka(directory, brokers, properties=properties)
    try:
        store.primary.launch()
        kafka.start()
        store.primary.wait_ready()
        yield Servers(store, kafka)
    finally:
        kafka.kill()
        store.close()


class _Planted(Replica):
    bug = None

    def launch(self):
        launcher = [sys.executable, "-P", Path(__file__).with_name("planted.py"), self.bug]
        command = [*launcher, "serve", self._service, "--port", str(self.port)]
        self._launch(command, env={**os.environ, **self.settings})


class Rig:
    def __init__(self, servers, directory, receiver, wallet):
        self.store, self.kafka = servers
        self.receiver, self.wallet = receiver, wallet
        self.name = f"faults{secrets.token_hex(4)}"
        self.proxy = Proxy()
        self.replicas = {}
        """By service."""
        self.spares = {}
        """By service: a replica that runs only to cause rebalances. It has no wallet URL."""
        self.client_options = {
            "bootstrap.servers": self.kafka.bootstrap,
            "reconnect.backoff.max.ms": 1000,
            "log_level": 0,
        }
        self.environment = {}
        self.partition_counts = defaultdict(lambda: PARTITIONS)
        self.notes = Counter()
        """What faults have counted, for the summary."""
        self._directory = directory

    async def start(self, replicas, bug):
        await fetch(self.store.primary.url, f"CREATE DATABASE {self.name}")
        # Whatever the shell has set must not point a service at anything but this rig.
        inherited = {name: "" for name in os.environ if name.startswith(("CASHOUT_", "OTEL_"))}
        self.environment = inherited | as_environment(
            {
                **_SETTINGS,
                "kafka_bootstrap": self.kafka.bootstrap,
                "database_url": self._url(self.store.ports),
                "topic_prefix": self.name,
                "offer_keys": secrets.token_hex(32),
                "wallet_url": await self.wallet.listen(),
                "webhook_url": await self.receiver.listen(),
                "webhook_secret": f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
            }
        )
        await asyncio.to_thread(migrate, self.environment)
        for service, count in replicas.items():
            self.replicas[service] = [await self._add(service, n + 1, bug) for n in range(count)]
            self.spares[service] = await self._add(service, "spare", bug)
            self.spares[service].settings["CASHOUT_WALLET_URL"] = ""
        for replica in self.members(*replicas):
            replica.launch()
        for replica in self.members(*replicas):
            await asyncio.to_thread(replica.wait_ready)

    def close(self):
        for replica in (*self.members(*self.replicas), *self.spares.values()):
            replica.kill()
        self.proxy.close()
        self.receiver.close()

    def members(self, *services):
        return [replica for service in services for replica in self.replicas.get(service, ())]

    @asynccontextmanager
    async def killed(self, *processes):
        """SIGKILL now, and launch again after the block. Nothing else is ever restarted."""
        for process in processes:
            process.check()
        await asyncio.gather(*(asyncio.to_thread(process.kill) for process in processes))
        yield
        for process in processes:
            await asyncio.to_thread(process.launch)

    async def start_command(self, *arguments):
        """Start `cashout` with these arguments, as an operator would."""
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "cashout_tools", *arguments),
            env=os.environ | self.environment,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )

    async def run_command(self, *arguments):
        """Its exit status, and the end of its output."""
        process = await self.start_command(*arguments)
        try:
            output, _ = await asyncio.wait_for(process.communicate(), 1800)
        finally:
            if process.returncode is None:
                process.kill()
        return process.returncode, output.decode(errors="replace")[-2000:]

    async def query(self, statement, *arguments):
        return await fetch(self._url([self.store.primary.port]), statement, *arguments)

    async def value(self, statement, *arguments):
        rows = await self.query(statement, *arguments)
        return rows[0][0] if rows else None

    async def ends(self, topic, *, committed=False):
        """The next offset of each partition. With `committed`, an open transaction holds it."""
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        wanted = {place: OffsetSpec.latest() for place in self._places(topic)}
        found = await self._ask(AdminClient.list_offsets, wanted, isolation_level=level)
        return [found[place].offset for place in wanted]

    async def acknowledged(self, group, topic, partition=None):
        places = [place for place in self._places(topic) if partition in (None, place.partition)]
        request = ConsumerGroupTopicPartitions(f"{self.name}.{group}", places)
        (found,) = (await self._ask(AdminClient.list_consumer_group_offsets, [request])).values()
        return sum(max(place.offset, 0) for place in found.topic_partitions)

    async def unread(self, topic):
        return sum(await self.ends(topic)) - await self.acknowledged(GROUP_OF[topic], topic)

    async def add_partition(self, topic):
        request = NewPartitions(f"{self.name}.{topic}", self.partition_counts[topic] + 1)
        await self._ask(AdminClient.create_partitions, [request])
        self.partition_counts[topic] += 1
        await must(lambda: self.ends(topic), f"the new partition of {topic} has no leader")

    async def recreate(self, topic, gap_seconds):
        """Delete the topic, and make it again as `cashout migrate` first did."""
        name = f"{self.name}.{topic}"
        described = await self._ask(AdminClient.describe_configs, [ConfigResource("topic", name)])
        (entries,) = described.values()
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        config = {key: entry.value for key, entry in entries.items() if entry.source == own}
        await self._ask(AdminClient.delete_topics, [name])
        await asyncio.sleep(gap_seconds)
        await self._ask(AdminClient.create_topics, [NewTopic(name, PARTITIONS, config=config)])
        self.partition_counts[topic] = PARTITIONS
        await must(lambda: self.ends(topic), f"the new {topic} has no leaders")

    async def rewind(self, group, topic):
        """Whether the group now stands at zero. Kafka refuses while it still has members."""
        request = ConsumerGroupTopicPartitions(f"{self.name}.{group}", self._places(topic, 0))
        await self._ask(AdminClient.alter_consumer_group_offsets, [request])
        return await self.acknowledged(group, topic) == 0

    async def partitions(self):
        """The leader and the replicas in sync of every partition in the cluster."""
        cluster = await asyncio.to_thread(
            lambda: AdminClient(self.client_options).list_topics(timeout=5)
        )
        return [p for topic in cluster.topics.values() for p in topic.partitions.values()]

    async def _ask(self, call, request, **options):
        def ask():
            # A new client each time: an old one remembers leaders from before a fault.
            admin = AdminClient(self.client_options)
            asked = call(admin, request, request_timeout=15, **options)
            return {name: answer.result() for name, answer in asked.items()}

        return await asyncio.to_thread(ask)

    def _places(self, topic, *offset):
        partitions = range(self.partition_counts[topic])
        return [TopicPartition(f"{self.name}.{topic}", p, *offset) for p in partitions]

    def _url(self, ports):
        url = urlsplit(self.store.primary.url)
        hosts = ",".join(f"{HOST}:{port}" for port in ports)
        netloc = f"{url.username}:{url.password}@{hosts}"
        return url._replace(netloc=netloc, path=f"/{self.name}", query="sslmode=disable").geturl()

    async def _add(self, service, suffix, bug):
        kind = _Planted if bug else Replica
        replica = kind(self._directory, service, self.environment, label=f"{service}-{suffix}")
        replica.bug = bug
        if service == "commit":
            ports = [await self.proxy.listen(replica, port) for port in self.store.ports]
            replica.settings["CASHOUT_DATABASE_URL"] = self._url(ports)
        return replica
