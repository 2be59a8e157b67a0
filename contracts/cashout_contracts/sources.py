"""Heartbeats, with which a feed says that its markets are current without sending them again."""

from enum import StrEnum
from typing import Annotated, Literal

from cashout_contracts.base import Incoming
from cashout_contracts.fields import AnyCase, Id, Time

KEY_PREFIX = "source:"


class SourceStatus(StrEnum):
    UP = "up"
    DOWN = "down"


class SourceHeartbeat(Incoming):
    """Says that a source is up or down.

    Send it to every partition of `markets`, after the updates that it covers.
    """

    type: Literal["source.heartbeat"] = "source.heartbeat"
    source: Id
    as_of: Time
    """The source's markets are current up to this time. Take it from the provider's messages."""
    status: Annotated[SourceStatus, AnyCase]
    """`down` stops the source's offers until an `up` with a later `as_of`."""

    @property
    def key(self) -> str:
        """The Kafka key to send this heartbeat with."""
        return KEY_PREFIX + self.source
