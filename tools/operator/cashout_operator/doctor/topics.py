"""Checks each topic's replicas and settings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta

from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic
from cashout_kafka.admin import MAX_RECORD_BYTES
from cashout_kafka.inspection import ClusterSetup, TopicSetup
from cashout_operator.doctor.findings import Finding, fault, note, ok

_NEEDED_TO_RECOVER = (Topic.COMMANDS, Topic.BULK, Topic.JOURNAL, Topic.EVENTS)
_UNLIMITED = -1
_CHECKS = {
    "topic replicas": "each topic has the replicas that its cluster allows, all in sync",
    "topic retention": "commands, events and the journal are kept for long enough",
    "topic compaction": "markets and controls are compacted, and no other topic is",
    "topic records": "the broker stamps the input, and the largest records fit",
}
_WITHOUT_APPEND_TIME = {
    Topic.MARKETS: "the feed stamps its own records, so a fast clock can shorten the in-play delay",
    Topic.CONTROLS: "Kafka does not show which of a stop and a lift came first",
    Topic.COMMANDS: "senders stamp their own records, so an offer can expire while its tap waits",
}


def check_topics(
    settings: KafkaSettings, cluster: ClusterSetup, min_retention: timedelta
) -> Iterator[Finding]:
    """Check every topic. Topics with the same finding are reported together."""
    if cluster.brokers == 1:
        yield note("brokers", "Kafka has one node running", "To survive its loss, run three.")
    names: dict[Finding, list[str]] = defaultdict(list)
    for topic in Topic:
        for finding in _check_topic(topic, cluster, min_retention):
            names[finding].append(settings.topic(topic))
    for finding, topics in names.items():
        yield finding._replace(found=f"{finding.found}: {', '.join(topics)}")
    if len(cluster.topics) == len(Topic):
        reported = {finding.check for finding in names}
        yield from (ok(check, found) for check, found in _CHECKS.items() if check not in reported)


def _check_topic(
    topic: Topic, cluster: ClusterSetup, min_retention: timedelta
) -> Iterator[Finding]:
    if topic in cluster.hidden:
        yield note("topics", "not checked, for want of DescribeConfigs", "Run as the operator.")
    elif setup := cluster.topics.get(topic):
        yield from _replicas(setup, cluster.brokers)
        yield from _compaction(topic, setup.config, min_retention)
        yield from _records(topic, setup.config)
        if topic in _NEEDED_TO_RECOVER:
            yield from _retention(setup.config, min_retention)
    else:
        yield fault("topics", "missing", "Run `cashout migrate`.")


def _replicas(setup: TopicSetup, brokers: int) -> Iterator[Finding]:
    check, replicas = "topic replicas", setup.replicas
    min_in_sync = int(setup.config["min.insync.replicas"])
    if replicas < (wanted := min(brokers, 3)):
        remedy = f"Give each partition {wanted} with kafka-reassign-partitions.sh."
        yield fault(check, f"only {replicas} on a cluster of {brokers} brokers", remedy)
    if min_in_sync < min(replicas, 2):
        found = "one broker alone can acknowledge a record, and then lose it"
        yield fault(check, found, _set("min.insync.replicas=2"))
    if min_in_sync > replicas:
        found = f"min.insync.replicas is {min_in_sync}, but there are only {replicas}"
        yield fault(check, found, "Add replicas, or lower min.insync.replicas.")
    if setup.config["unclean.leader.election.enable"] == "true":
        found = "a replica that lacks acknowledged records can become the leader"
        yield fault(check, found, _set("unclean.leader.election.enable=false"))
    if setup.in_sync < replicas:
        found = f"only {setup.in_sync} of {replicas} are in sync"
        yield fault(check, found, "Start the broker that is down, and let it catch up.")


def _compaction(
    topic: Topic, config: Mapping[str, str], min_retention: timedelta
) -> Iterator[Finding]:
    policy = config["cleanup.policy"]
    if topic.compacted and policy != "compact":
        found = f"cleanup.policy is {policy}, so a key's last record can expire"
        yield fault("topic compaction", found, _set("cleanup.policy=compact"))
    needed_ms = min_retention // timedelta(milliseconds=1)
    if topic.compacted and int(config["min.compaction.lag.ms"]) < needed_ms:
        found = "compaction can remove a stop or a market's field that a restored store must read"
        yield note("topic compaction", found, _set(f"min.compaction.lag.ms={needed_ms}"))
    if not topic.compacted and "compact" in policy:
        found = f"cleanup.policy is {policy}, so only a key's last record is kept"
        yield fault("topic compaction", found, _set("cleanup.policy=delete"))


def _records(topic: Topic, config: Mapping[str, str]) -> Iterator[Finding]:
    if topic in _WITHOUT_APPEND_TIME and config["message.timestamp.type"] != "LogAppendTime":
        found = _WITHOUT_APPEND_TIME[topic]
        yield fault("topic records", found, _set("message.timestamp.type=LogAppendTime"))
    if int(config["max.message.bytes"]) < (needed := MAX_RECORD_BYTES.get(topic, 0)):
        found = "Kafka would refuse the largest valid record"
        yield fault("topic records", found, _set(f"max.message.bytes={needed}"))


def _retention(config: Mapping[str, str], min_retention: timedelta) -> Iterator[Finding]:
    kept_ms, needed_ms = int(config["retention.ms"]), min_retention // timedelta(milliseconds=1)
    if kept_ms != _UNLIMITED and kept_ms < needed_ms:
        found = f"records expire after {kept_ms / 3_600_000:g} hours, too soon to recover a backup"
        yield fault("topic retention", found, _set(f"retention.ms={needed_ms}"))
    if int(config["retention.bytes"]) != _UNLIMITED:
        found = "retention.bytes can delete records before their time"
        yield note("topic retention", found, _set("retention.bytes=-1"))


def _set(config: str) -> str:
    return f"Set {config} with kafka-configs.sh."
