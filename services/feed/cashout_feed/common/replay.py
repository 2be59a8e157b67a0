"""Publishes a recording as though it were happening now."""

import asyncio
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cashout_connection.settings import KafkaSettings
from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_feed.common.changes import Change, FeedError, Unreadable
from cashout_feed.common.output import Output, update_record
from cashout_feed.common.provider import MAX_CHANGES_PER_POLL
from cashout_kafka.publisher import Publisher

_REFRESH_SECONDS = 1.0
_MAX_BATCH = 500
_MICROSECOND = timedelta(microseconds=1)
_NOT_REACHED = timedelta(days=365)

Send = Callable[[Sequence[MarketUpdated]], Awaitable[None]]


@dataclass(frozen=True)
class Tick:
    """One message of a recording."""

    recorded_at_ms: int | None = None
    markets: tuple[MarketUpdated, ...] = ()
    """Each changed market, in full. The replay sets `sequence`, and moves the times."""
    faults: tuple[Unreadable, ...] = ()
    """The parts of the message that were left out."""


@dataclass
class Progress:
    messages: int = 0
    updates: int = 0


async def publish_ticks(settings: KafkaSettings, ticks: Iterable[Tick], speed: float) -> Progress:
    async with Publisher(settings) as publisher:
        replay = Replay(lambda updates: publisher.publish(list(map(update_record, updates))))
        await replay.run(ticks, speed)
    return replay.progress


async def publish_changes(settings: KafkaSettings, changes: Sequence[Change]) -> None:
    """Publish a recording that has heartbeats of its own, with no pauses."""
    async with Publisher(settings) as publisher:
        output = Output(publisher, time.time_ns() // 1000, heartbeat_seconds=0)
        for start in range(0, len(changes), MAX_CHANGES_PER_POLL):
            output.add(changes[start : start + MAX_CHANGES_PER_POLL])
            await output.flush()


class Replay:
    """Sends each change of a market, and repeats every market that has not closed once a second."""

    def __init__(self, send: Send, refresh_seconds: float = _REFRESH_SECONDS) -> None:
        self.progress = Progress()
        self._send = send
        self._refresh_seconds = refresh_seconds
        self._refresh_at = time.monotonic() + refresh_seconds
        self._sequence = 0
        self._live: dict[str, MarketUpdated] = {}
        self._unsent: list[MarketUpdated] = []
        self._clocks: defaultdict[str, _MarketClock] = defaultdict(_MarketClock)

    async def run(self, ticks: Iterable[Tick], speed: float) -> None:
        """Play at `speed` times the recorded pace, or with no pauses if it is 0."""
        started = time.monotonic()
        first_ms = None
        try:
            for tick in ticks:
                due = started
                if speed and tick.recorded_at_ms is not None:
                    first_ms = tick.recorded_at_ms if first_ms is None else first_ms
                    due += (tick.recorded_at_ms - first_ms) / 1000 / speed
                await self._keep_fresh_until(due)
                for market in tick.markets:
                    self._queue_if_changed(self._clocks[market.market_id].move_times(market))
                self.progress.messages += 1
                if len(self._unsent) >= _MAX_BATCH:
                    await self._flush()
        except FeedError:
            # What came before the file broke off is good, and may be a suspension.
            await self._flush()
            raise
        await self._flush()

    def _queue_if_changed(self, market: MarketUpdated) -> None:
        known = self._live.get(market.market_id)
        if known and known == _stamped(market, known.sequence, known.as_of):
            return
        # In microseconds. In milliseconds, a fast replay would count ahead of the clock, and after
        # a restart its updates would have lower sequences and be ignored.
        self._sequence = max(self._sequence + 1, time.time_ns() // 1000)
        update = _stamped(market, self._sequence, datetime.now(UTC))
        self._unsent.append(update)
        if update.status is MarketStatus.CLOSED:
            self._live.pop(update.market_id, None)
        else:
            self._live[update.market_id] = update

    async def _keep_fresh_until(self, due: float) -> None:
        while True:
            if time.monotonic() >= self._refresh_at:
                now = datetime.now(UTC)
                self._unsent += [_stamped(m, m.sequence, now) for m in self._live.values()]
                await self._flush()
                self._refresh_at = time.monotonic() + self._refresh_seconds
            if time.monotonic() >= due:
                return
            await self._flush()
            await asyncio.sleep(min(due, self._refresh_at) - time.monotonic())

    async def _flush(self) -> None:
        updates, self._unsent = self._unsent, []
        if updates:
            await self._send(updates)
            self.progress.updates += len(updates)


class _MarketClock:
    """Moves a market's start and deductions to when the replay reaches them, in the same order.

    Times from before its first message stay as they are, so they affect no bet.
    """

    def __init__(self) -> None:
        self._not_reached = datetime.now(UTC) + _NOT_REACHED
        self._times: list[datetime] = []
        self._recorded: list[datetime] = []
        self._replayed: list[datetime] = []
        """For each of `_recorded`, when the replay reached it."""

    def move_times(self, market: MarketUpdated) -> MarketUpdated:
        deductions, starts_at = market.deductions, market.starts_at
        deducted_at = [each.at for each in deductions or ()]
        times = [*deducted_at, starts_at] if starts_at else deducted_at
        if times != self._times or not self._recorded:
            self._times = times
            self._recorded.append(max([market.as_of, *deducted_at, *self._recorded[-1:]]))
            self._replayed.append(datetime.now(UTC))
        moved = deductions and tuple(
            each.model_copy(update={"at": self._moved(each.at)}) for each in deductions
        )
        return market.model_copy(
            update={"deductions": moved, "starts_at": starts_at and self._moved(starts_at)}
        )

    def _moved(self, moment: datetime) -> datetime:
        index = bisect_left(self._recorded, moment)
        if index == 0:
            return moment
        if index == len(self._recorded):
            # The pace is unknown, and leaving it out would keep the start of an earlier replay.
            return self._not_reached
        return self._replayed[index] - _MICROSECOND * (moment < self._recorded[index])


def _stamped(market: MarketUpdated, sequence: int, as_of: datetime) -> MarketUpdated:
    return market.model_copy(update={"sequence": sequence, "as_of": as_of})
