"""A subscriber's positions in its partitions, and where it starts to read."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Protocol

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Offsets, TopicState
from cashout_kafka.losses import offset_in_range

UNKNOWN_STORE = ""
"""A store id that is never the current one."""


class SavedOffset(NamedTuple):
    """The next offset to read, as the consumer group or the store has it."""

    topic_id: str
    offset: int
    store_id: str = UNKNOWN_STORE


class Sample(NamedTuple):
    """A topic's offsets, read just after `taken_at` by the database's clock."""

    taken_at: datetime
    state: TopicState


@dataclass
class Assignment:
    """A consumer's positions. They are valid for one set of partitions, one topic and one store."""

    topic_id: str
    store_id: str
    fetched: Offsets
    handled: Offsets
    """The next offset to handle. Like `fetched`, it skips Kafka's transaction markers."""
    acknowledged: Offsets
    stored: Offsets = field(default_factory=dict)
    outdated: bool = False
    """The consumer must find its positions again before it reads on."""


def starting_offset(
    topic: Topic,
    state: TopicState,
    partition: int,
    in_group: SavedOffset | None,
    in_store: SavedOffset | None,
    current_store_id: str,
) -> int:
    """Where a partition's new owner must start so that nothing is skipped."""
    start = state.starts[partition]
    if any(saved.topic_id != state.topic_id for saved in (in_group, in_store) if saved):
        return offset_in_range(topic, state, partition, 0)
    offset = in_group.offset if in_group else 0
    if in_store is None:
        return offset_in_range(topic, state, partition, offset) if in_group else start
    if in_store.store_id != current_store_id:
        offset = min(offset, in_store.offset)
    # Records below the stored offset have been handled, so it is no loss if they have expired.
    return offset_in_range(topic, state, partition, max(offset, min(in_store.offset, start)))


class OffsetStore(Protocol):
    """Keeps a topic's offsets beside the data that its handler writes. See `cashout_recovery`."""

    quiet_seconds: float
    """How often to call `save` while the topic is quiet. Otherwise it is twice a second."""

    async def read_clock(self) -> tuple[datetime, str]:
        """The database's time, and the store's id."""

    async def load(
        self, state: TopicState, in_group: Mapping[int, SavedOffset]
    ) -> tuple[dict[int, SavedOffset], str]:
        """Each partition's stored offset, and the store's id."""

    async def save(self, assignment: Assignment | None, sample: Sample) -> None:
        """Store the handled offsets."""

    def require_store(self, required_id: str | None) -> AbstractContextManager[None]:
        """Make the transactions in the block fail if the store has another id."""
