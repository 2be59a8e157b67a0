"""Defines what the runner needs from a provider's adapter."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from cashout_domain.markets import Market
from cashout_feed.common.changes import Change, Notes

POLL_SECONDS = 0.1
MAX_CHANGES_PER_POLL = 1000


class Provider(Protocol):
    @property
    def sources(self) -> list[str]: ...

    def restore_markets(self, markets: Iterable[Market]) -> None:
        """Start from the markets that the engine has stored for these sources."""

    def restore_notes(self, notes: Mapping[str, Any]) -> None: ...

    async def poll(self) -> list[Change]:
        """Connect if need be, and return the next changes after a short wait at most.

        The runner publishes the changes and saves the notes before it calls again. After a
        `FeedError` every source is down, and the next call connects again.
        """

    def take_notes(self) -> Notes:
        """Return the notes that have changed since the last call."""

    def problem(self) -> str | None:
        """Say why a source is down, or return None if all are up."""

    async def close(self) -> None: ...


def now_ms() -> int:
    return time.time_ns() // 1_000_000
