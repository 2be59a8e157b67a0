"""Reporting the records that Kafka lost before we read them. We never skip one silently."""

from prometheus_client import Counter

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import TopicState
from cashout_runtime.logs import log

_EXPIRED = Counter("cashout_expired_records", "Offsets that Kafka deleted unread", ["topic"])
_RESETS = Counter(
    "cashout_topic_resets", "Times that a topic was made again or cut short", ["topic"]
)


def start_loss_counters(topic: Topic) -> None:
    """Export the topic's counters at zero, so that an alert sees the first loss as a rise."""
    _EXPIRED.labels(topic)
    _RESETS.labels(topic)


def report_recreated(topic: Topic) -> None:
    _RESETS.labels(topic).inc()
    log.error("topic was made again: reading it from its start", topic=topic)


def offset_in_range(topic: Topic, state: TopicState, partition: int, offset: int) -> int:
    """Return `offset` if the partition has it. If not, report that and return its start."""
    start, end = state.starts[partition], state.ends[partition]
    if offset < start:
        _EXPIRED.labels(topic).inc(start - offset)
        problem, first, last = "records expired before they were read", offset, start - 1
    elif offset > end:
        _RESETS.labels(topic).inc()
        problem, first, last = "partition was cut short: reading it from its start", end, offset - 1
    else:
        return offset
    log.error(problem, topic=topic, partition=partition, first_offset=first, last_offset=last)
    return start
