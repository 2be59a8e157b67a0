"""Publishes changes to `markets`, so that no heartbeat overtakes an update that it covers."""

import time
from collections.abc import Iterable, Sequence

from prometheus_client import Counter

from cashout_contracts.markets import MarketUpdated
from cashout_contracts.sources import SourceHeartbeat, SourceStatus
from cashout_contracts.topics import MAX_MARKET_BYTES, Topic
from cashout_feed.common.changes import Change, Unreadable, suspension
from cashout_kafka.publisher import Publisher
from cashout_kafka.records import Outgoing
from cashout_runtime.logs import log

_UPDATES = Counter("cashout_feed_updates", "Market updates that the feed has published")
_UNREADABLE = Counter(
    "cashout_feed_unreadable", "Outcomes, markets and messages that could not be read"
)


class Output:
    """Keeps what Kafka has not acknowledged, so `flush` can be called again after an error."""

    def __init__(
        self, publisher: Publisher, first_sequence: int, heartbeat_seconds: float = 0.25
    ) -> None:
        """`first_sequence` is a time in microseconds, so a later start always has a higher one."""
        self._publisher = publisher
        self._sequence = first_sequence
        self._heartbeat_seconds = heartbeat_seconds
        self._updates: list[Outgoing] = []
        self._downs: dict[str, SourceHeartbeat] = {}
        self._ups: dict[str, SourceHeartbeat] = {}
        self._ups_due_at = 0.0

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if isinstance(change, MarketUpdated):
                self._sequence += 1
                self._updates.append(update_record(_numbered(change, self._sequence)))
            elif isinstance(change, Unreadable):
                report(change)
            elif change.status is SourceStatus.DOWN:
                self._downs[change.source] = change
                self._ups.pop(change.source, None)
            elif change.as_of >= self._ups.get(change.source, change).as_of:
                self._ups[change.source] = change

    async def flush(self) -> None:
        """Send `down` heartbeats, then updates, then `up` heartbeats if those are due."""
        await self._send_heartbeats(self._downs)
        await self._publisher.publish(self._updates)
        _UPDATES.inc(len(self._updates))
        self._updates = []
        if self._ups and time.monotonic() >= self._ups_due_at:
            await self._send_heartbeats(self._ups)
            self._ups_due_at = time.monotonic() + self._heartbeat_seconds

    async def _send_heartbeats(self, heartbeats: dict[str, SourceHeartbeat]) -> None:
        if heartbeats:
            # With no partitions, one record is still sent, so that the error says why.
            partitions = await self._publisher.count_partitions(Topic.MARKETS) or 1
            await self._publisher.publish(
                _for_each_partition(partitions, list(heartbeats.values()))
            )
            heartbeats.clear()


def report(unreadable: Unreadable) -> None:
    _UNREADABLE.inc()
    log.warning("unreadable", where=unreadable.where, error=unreadable.error)


def update_record(update: MarketUpdated) -> Outgoing:
    """Make an update's record. If it is too large for the engine, suspend the market instead."""
    value = update.to_json()
    if len(value) > MAX_MARKET_BYTES:
        halt = suspension(update.market_id, update.as_of, update.source)
        value = _numbered(halt, update.sequence).to_json()
    return Outgoing(Topic.MARKETS, update.market_id.encode(), value)


def _numbered(update: MarketUpdated, sequence: int) -> MarketUpdated:
    return update.model_copy(update={"sequence": sequence})


def _for_each_partition(partitions: int, heartbeats: Sequence[SourceHeartbeat]) -> list[Outgoing]:
    return [
        Outgoing(Topic.MARKETS, heartbeat.key.encode(), heartbeat.to_json(), partition=partition)
        for heartbeat in heartbeats
        for partition in range(partitions)
    ]
