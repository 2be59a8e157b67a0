"""Creating and deleting the topics."""

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    ClusterAuthorizationFailedError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
)
from tenacity import retry, retry_if_exception_type, wait_fixed

from cashout_connection.settings import KafkaSettings
from cashout_contracts.errors import CashoutError
from cashout_contracts.topics import MAX_MARKET_BYTES, Topic
from cashout_kafka.cluster import Cluster
from cashout_kafka.errors import (
    KafkaDownError,
    MissingRightError,
    MissingTopicError,
    deadline,
    diagnose_connection,
)
from cashout_kafka.options import client_options
from cashout_kafka.patches.decoding import MAX_VALUE_BYTES
from cashout_kafka.rights import READ_BROKER_SETTINGS, Right

MAX_RECORD_BYTES = {
    Topic.MARKETS: 2 * MAX_MARKET_BYTES,
    Topic.DEAD_LETTERS: 2 * MAX_VALUE_BYTES,
    Topic.JOURNAL: 8 * 1024 * 1024,
}
"""For the topics whose records can be larger than Kafka's default limit."""

_MAX_REPLICAS = 3
_WEEK_MS = 7 * 86_400_000
_REPLICATION_SETTINGS = ("default.replication.factor", "offsets.topic.replication.factor")


async def create_topics(settings: KafkaSettings) -> list[str]:
    """Create the missing topics and return their names. Existing topics are not changed."""
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        async with (
            deadline(30),
            diagnose_connection(settings),
            Cluster(settings, "Describe") as cluster,
        ):
            await admin.start()
            topics = {settings.topic(topic): topic for topic in Topic}
            names = [name for name in topics if not await _exists(cluster, topics[name])]
            if not names:
                return []
            replicas = settings.topic_replication or await _choose_replicas(admin, names[0])
            wanted = [_new_topic(settings, topics[name], replicas) for name in names]
            # Failures come back in the reply; they are not raised.
            for name, code, detail in (await admin.create_topics(wanted)).topic_errors:
                if code == TopicAuthorizationFailedError.errno:
                    raise MissingRightError(Right("Create", "topic", name))
                if code and code != TopicAlreadyExistsError.errno:
                    raise CashoutError(f"cannot create topic {name}: {detail}")
            for name in names:
                await _wait_until_served(cluster, topics[name])
            return sorted(names)
    finally:
        await admin.close()


async def delete_topics(settings: KafkaSettings) -> None:
    """Delete the topics that exist, with all their records."""
    admin = AIOKafkaAdminClient(**client_options(settings))
    try:
        async with deadline(30):
            await admin.start()
            await admin.delete_topics([settings.topic(topic) for topic in Topic])
    finally:
        await admin.close()


async def _exists(cluster: Cluster, topic: Topic) -> bool:
    try:
        await cluster.layout(topic)
    except MissingTopicError:
        return False
    return True


@retry(retry=retry_if_exception_type(KafkaDownError), wait=wait_fixed(0.05))
async def _wait_until_served(cluster: Cluster, topic: Topic) -> None:
    """Brokers start to serve a new topic's partitions a moment after the controller has made it."""
    await cluster.describe(topic)


async def _choose_replicas(admin: AIOKafkaAdminClient, new_name: str) -> int:
    """One replica for each broker, up to three. Refuse if a broker is down and would get none."""
    brokers = [broker["node_id"] for broker in (await admin.describe_cluster())["brokers"]]
    running = len(brokers)
    if running >= _MAX_REPLICAS:
        return _MAX_REPLICAS
    sign = await _more_registered(admin, running, new_name) or await _more_configured(
        admin, running, brokers[0]
    )
    if sign:
        raise CashoutError(
            f"a Kafka broker seems to be down: {running} running, but {sign}. New topics would "
            "keep too few replicas, so none was created. Start it, or set CASHOUT_TOPIC_REPLICATION"
        )
    return running


async def _more_registered(admin: AIOKafkaAdminClient, running: int, new_name: str) -> str | None:
    """Detect a broker that is down. KRaft accepts a dry run with a replica on such a broker."""
    for replicas in range(_MAX_REPLICAS, running, -1):
        reply = await admin.create_topics([NewTopic(new_name, 1, replicas)], validate_only=True)
        [(_, code, _)] = reply.topic_errors
        if not code:
            return f"at least {replicas} are registered"
    return None


async def _more_configured(admin: AIOKafkaAdminClient, running: int, broker: int) -> str | None:
    """Detect a missing broker from replication settings that need more brokers than are running."""
    asked = dict.fromkeys(_REPLICATION_SETTINGS)
    [reply] = await admin.describe_configs(
        [ConfigResource(ConfigResourceType.BROKER, str(broker), asked)]
    )
    [(code, detail, _, _, entries)] = reply.resources
    if code == ClusterAuthorizationFailedError.errno:
        note = "grant it to show that no broker is down, or set CASHOUT_TOPIC_REPLICATION"
        raise MissingRightError(READ_BROKER_SETTINGS, note=note)
    if code:
        raise CashoutError(f"cannot read a broker's settings: {detail}")
    beyond = (f"{name} is {value}" for name, value, *_ in entries if int(value or 0) > running)
    return next(beyond, None)


def _new_topic(settings: KafkaSettings, topic: Topic, replicas: int) -> NewTopic:
    config = {
        "min.insync.replicas": str(min(replicas, 2)),
        # Stamp each record with its time of arrival, which is the limit for a market's `as_of`.
        "message.timestamp.type": "LogAppendTime",
        "cleanup.policy": "compact" if topic.compacted else "delete",
    }
    if topic in MAX_RECORD_BYTES:
        config["max.message.bytes"] = str(MAX_RECORD_BYTES[topic])
    # Delay compaction. It keeps only a key's last record, but an earlier one may hold a stop that
    # is still in force, or a field that later updates leave out.
    if topic.compacted:
        config["min.compaction.lag.ms"] = str(_WEEK_MS)
    partitions = 1 if topic is Topic.JOURNAL else settings.topic_partitions
    return NewTopic(settings.topic(topic), partitions, replicas, None, config)
