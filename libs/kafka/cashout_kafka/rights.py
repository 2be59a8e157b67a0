"""The rights that each service needs where Kafka has ACLs. deploy/acls.sh grants the same."""

from typing import Literal, NamedTuple

from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic

Operation = Literal["Read", "Write", "Create", "Describe", "DescribeConfigs"]


class Right(NamedTuple):
    """In the words of `kafka-acls.sh`. Read and Write each include Describe."""

    operation: Operation
    resource: Literal["topic", "group", "cluster"]
    name: str

    def __str__(self) -> str:
        return f"{self.operation} on {self.resource} {self.name}"


READ_BROKER_SETTINGS = Right("DescribeConfigs", "cluster", "kafka-cluster")


def _topics(operation: Operation, *topics: Topic) -> list[Right]:
    return [Right(operation, "topic", topic) for topic in topics]


def _groups(operation: Operation, *groups: str) -> list[Right]:
    return [Right(operation, "group", group) for group in groups]


# Needed for the store check and for `cashout recover`.
_READ_HISTORY = _topics("Read", Topic.EVENTS)

_RIGHTS = {
    "quote": [
        *_READ_HISTORY,
        *_topics("Read", Topic.MARKETS, Topic.CONTROLS, Topic.QUOTE_REQUESTS),
        *_topics("Write", Topic.QUOTES, Topic.RESULTS, Topic.CONTROLS, Topic.DEAD_LETTERS),
        *_groups("Read", "quote", "quote-markets", "quote-controls"),
    ],
    "commit": [
        *_READ_HISTORY,
        *_topics("Read", Topic.COMMANDS, Topic.BULK, Topic.JOURNAL),
        *_topics("Write", Topic.JOURNAL, Topic.EVENTS, Topic.RESULTS, Topic.DEAD_LETTERS),
        *_groups("Read", "commit", "commit-bulk"),
    ],
    "notifier": [
        *_READ_HISTORY,
        *_topics("Read", Topic.QUOTES),
        *_topics("Write", Topic.TRANSFERS, Topic.DEAD_LETTERS),
        *_groups("Read", "notifier", "notifier-offers"),
    ],
    "gateway": [
        *_READ_HISTORY,
        *_topics("Read", Topic.QUOTES, Topic.RESULTS, Topic.TRANSFERS),
        *_topics("Write", Topic.QUOTE_REQUESTS, Topic.COMMANDS, Topic.CONTROLS),
        *_groups("Describe", "commit"),
    ],
    "feed": _topics("Write", Topic.MARKETS),
    "migrate": [*_topics("Create", *Topic), *_topics("Describe", *Topic), READ_BROKER_SETTINGS],
    "operator": [
        *_READ_HISTORY,
        *_topics("Read", Topic.JOURNAL, Topic.RESULTS, Topic.DEAD_LETTERS),
        *_topics("Write", Topic.COMMANDS, Topic.BULK, Topic.MARKETS, Topic.QUOTE_REQUESTS),
        *_topics("Describe", *Topic),
        *_topics("DescribeConfigs", *Topic),
    ],
}

ROLES = tuple(_RIGHTS)
"""The services, `cashout migrate`, and the operator's other commands."""


def rights_of(settings: KafkaSettings, role: str) -> list[Right]:
    """The role's rights, with the names that the topics and groups have on the broker."""
    named = {"topic": settings.topic, "group": settings.group}
    return [
        right._replace(name=named.get(right.resource, str)(right.name)) for right in _RIGHTS[role]
    ]
