"""The Kafka topics."""

import zlib
from enum import StrEnum

DEFAULT_PREFIX = "cashout"

MAX_COMMAND_BYTES = 64 * 1024
MAX_MARKET_BYTES = 1024 * 1024


class Topic(StrEnum):
    MARKETS = "markets"
    CONTROLS = "controls"
    QUOTE_REQUESTS = "quote-requests"
    QUOTES = "quotes"
    COMMANDS = "commands"
    BULK = "bulk"
    RESULTS = "results"
    EVENTS = "events"
    TRANSFERS = "transfers"
    DEAD_LETTERS = "dead-letters"
    JOURNAL = "journal"
    """Only the engine reads this, in `cashout recover`. It contains margins and staff's notes."""

    def named(self, prefix: str = DEFAULT_PREFIX) -> str:
        """The topic's name on the broker, such as `cashout.events`."""
        return f"{prefix}.{self}"

    @property
    def compacted(self) -> bool:
        return self in (Topic.MARKETS, Topic.CONTROLS)


MAX_BYTES = {
    Topic.MARKETS: MAX_MARKET_BYTES,
    Topic.QUOTE_REQUESTS: MAX_COMMAND_BYTES,
    Topic.COMMANDS: MAX_COMMAND_BYTES,
    Topic.BULK: MAX_COMMAND_BYTES,
    Topic.CONTROLS: MAX_COMMAND_BYTES,
}
"""The largest message that the engine reads on each topic."""


def partition_of(key: bytes, partitions: int) -> int:
    """Choose a partition as librdkafka does. Java's murmur2 hash would be too slow in Python."""
    return zlib.crc32(key) % partitions
