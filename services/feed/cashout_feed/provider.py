"""What the runner needs from a provider's adapter."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from cashout_domain.markets import Market
from cashout_feed.changes import Change, Notes

POLL_SECONDS = 0.1
MAX_CHANGES_A_POLL = 1000


class Provider(Protocol):
    @property
    def sources(self) -> list[str]: ...

    def restore_markets(self, markets: Iterable[Market]) -> None:
        """Take note of markets that the engine has from these sources."""

    def restore_notes(self, notes: Mapping[str, Any]) -> None: ...

    async def poll(self) -> list[Change]:
        """Connect if need be, and return the next changes after a short wait at most.

        It is called again only once they are published and the notes are saved. After a
        `FeedError` every source is down, and the next call connects again.
        """

    def take_notes(self) -> Notes:
        """The notes that have changed since the last call."""

    def problem(self) -> str | None:
        """Why a source is down."""

    async def close(self) -> None: ...


def now_ms() -> int:
    return time.time_ns() // 1_000_000
