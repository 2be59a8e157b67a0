"""Follows Sportradar. Messages come from AMQP, and the API gives names and starts recoveries."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from xml.etree.ElementTree import Element

from cashout_contracts.errors import CashoutError
from cashout_domain.markets import Market
from cashout_feed.common.changes import Change, FeedError, Notes
from cashout_feed.common.network import RefusedError
from cashout_feed.common.provider import MAX_CHANGES_PER_POLL, POLL_SECONDS, now_ms
from cashout_feed.common.settings import Settings
from cashout_feed.common.store import FeedStore
from cashout_feed.uof.api import Api
from cashout_feed.uof.backlog import Delivery
from cashout_feed.uof.names import DESCRIPTIONS
from cashout_feed.uof.probabilities import ProbabilitiesPoller
from cashout_feed.uof.producers import Producer, Recovery, RecoveryLog
from cashout_feed.uof.state import source_of
from cashout_feed.uof.subscriber import UofSubscriber
from cashout_feed.uof.translator import Translator
from cashout_runtime.logs import log

_SLICE_SECONDS = 0.02
"""How long a poll works before the connection is read again."""
_BULK_UPDATES_AT_ONCE = 2000
_CATCH_UP_SECONDS = 5
_FETCHES_AT_ONCE = 4
_REFETCH_SECONDS = 30
_AFTER_REFUSAL_SECONDS = 30
_DESCRIPTIONS_SECONDS = 6 * 3600


class UofProvider:
    def __init__(self, settings: Settings, store: FeedStore) -> None:
        silence_ms = round(settings.uof_alive_seconds * 1000)
        self._settings = settings
        self._store = store
        self._api = Api(settings)
        self._translator = Translator(
            [Producer(id_, silence_ms) for id_ in settings.uof_producers],
            RecoveryLog(round(settings.uof_recovery_gap_seconds * 1000)),
            settings.feed_delay_seconds,
        )
        self._names = self._translator.state.names
        self._poller = ProbabilitiesPoller(
            self._api,
            self._translator.withdrawn_lines,
            store.with_open_bets,
            settings.uof_probabilities_per_second,
        )
        self._polling = asyncio.create_task(self._poller.run())
        self._refusal = ""
        self._connect_at = 0.0
        self._subscriber: UofSubscriber | None = None
        self._paths: dict[int, str] = {}
        self._next_delivery: Delivery | None = None
        self._has_more_work = False
        self._bulk_updates = 0
        """How many updates that could wait have been published since quote last caught up."""
        self._catching_up: asyncio.Task[None] | None = None
        self._documents: deque[tuple[str, Element]] = deque()
        self._tasks: set[asyncio.Task[None]] = set()
        self._descriptions_due_at = 0.0

    @property
    def sources(self) -> list[str]:
        return [source_of(id_) for id_ in self._translator.producers]

    def restore_markets(self, markets: Iterable[Market]) -> None:
        for market in markets:
            self._translator.restore_market(market)

    def restore_notes(self, notes: Mapping[str, Any]) -> None:
        self._translator.restore_notes(notes)

    def take_notes(self) -> Notes:
        notes = dict(self._translator.state.notes)
        self._translator.state.notes.clear()
        return notes

    def problem(self) -> str | None:
        return "; ".join(self._translator.problems()) or None

    async def poll(self) -> list[Change]:
        if self._polling.done():
            self._polling.result()  # Raises if a bug has ended it.
        self._start_calls()
        changes = list(self._translator.check(now_ms()))
        if changes:  # They do not wait for a connection.
            return changes
        try:
            subscriber = self._subscriber or await self._connect()
            await subscriber.wait(0 if self._has_more_work else POLL_SECONDS)
        except FeedError:
            await self._disconnect()
            raise
        await self._recall_markets()
        ends_at = time.monotonic() + _SLICE_SECONDS
        while len(changes) < MAX_CHANGES_PER_POLL and time.monotonic() < ends_at:
            step = self._next_step(subscriber)
            self._has_more_work = step is not None or self._next_delivery is not None
            if step is None:
                break
            changes += step
            changes += self._translator.check(now_ms())
        return changes

    async def close(self) -> None:
        for task in (self._polling, *self._tasks):
            task.cancel()
        await self._disconnect()
        await self._api.close()

    def _next_step(self, subscriber: UofSubscriber) -> Iterable[Change] | None:
        """Do the most urgent piece of work, or return None if there is none."""
        if self._poller.answers:
            return self._translator.on_probabilities(*self._poller.answers.popleft(), now_ms())
        if delivery := self._next_delivery or subscriber.take():
            if self._translator.event_to_recall(delivery.routing_key):
                self._next_delivery = delivery  # The next poll reads the store first.
                return None
            self._next_delivery = None
            return self._translator.on_message(*delivery, now_ms())
        if self._bulk_updates >= _BULK_UPDATES_AT_ONCE:
            return None
        if self._documents:
            path, root = self._documents.popleft()
            changes = list(self._translator.on_document(path, root))
            self._later(self._names.waiting.pop, path, None)
        elif not (changes := self._translator.take_some_unsent()):
            return None
        self._bulk_updates += len(changes)
        return changes

    async def _recall_markets(self) -> None:
        delivery = self._next_delivery
        if delivery and (event_id := self._translator.event_to_recall(delivery.routing_key)):
            markets = await self._store.read_event(self.sources, event_id)
            self._translator.state.recall(event_id, markets)

    async def _let_quote_catch_up(self) -> None:
        """If quote fell behind on a snapshot, it would stop every offer."""
        with suppress(CashoutError, TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                published_at = await self._store.read_clock()
                while not await self._store.has_markets_up_to(published_at):  # noqa: ASYNC110
                    await asyncio.sleep(POLL_SECONDS / 2)
        self._bulk_updates, self._catching_up = 0, None

    async def _connect(self) -> UofSubscriber:
        if time.monotonic() < self._connect_at:
            raise FeedError(self._refusal)
        try:
            return await self._subscribe()
        except RefusedError as error:
            self._refusal, self._connect_at = str(error), time.monotonic() + _AFTER_REFUSAL_SECONDS
            raise

    async def _subscribe(self) -> UofSubscriber:
        bookmaker_id, described = await self._api.bookmaker_id(), await self._api.producers()
        for id_, producer in self._translator.producers.items():
            if id_ not in described:
                raise FeedError(f"CASHOUT_UOF_PRODUCERS has {id_}, which Sportradar does not list")
            self._paths[id_] = described[id_].path
            producer.window_ms = described[id_].window_minutes * 60_000
        if not self._descriptions_due_at:
            for path in DESCRIPTIONS:
                self._names.learn(await self._api.get(path))
            self._descriptions_due_at = time.monotonic() + _DESCRIPTIONS_SECONDS
        self._subscriber = UofSubscriber(self._settings, bookmaker_id)
        await self._subscriber.start()
        return self._subscriber

    async def _disconnect(self) -> None:
        subscriber, self._subscriber = self._subscriber, None
        self._next_delivery = None
        self._translator.on_disconnect()
        if subscriber:
            await subscriber.stop()

    def _start_calls(self) -> None:
        """Start the API calls that are due. They run in the background, so that no price waits."""
        to_request, to_fetch = self._translator.to_request, self._names.to_fetch
        while to_request:
            self._spawn(self._request(to_request.pop(0)))
        if self._bulk_updates >= _BULK_UPDATES_AT_ONCE and not self._catching_up:
            self._catching_up = self._spawn(self._let_quote_catch_up())
        if 0 < self._descriptions_due_at < time.monotonic():
            self._descriptions_due_at += _DESCRIPTIONS_SECONDS
            self._names.forget_details()
            to_fetch.update(dict.fromkeys(DESCRIPTIONS))
        while to_fetch and len(self._tasks) < _FETCHES_AT_ONCE:
            self._spawn(self._fetch_wanted())

    def _spawn(self, call: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(call))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _request(self, recovery: Recovery) -> None:
        log.info("recovery requested", producer=recovery.producer, after=recovery.after_ms)
        try:
            await self._api.request_recovery(self._paths[recovery.producer], recovery)
        except FeedError as error:
            log.warning("recovery failed", producer=recovery.producer, error=str(error))
            self._translator.on_recovery_failed(recovery, str(error))
        else:
            self._translator.on_recovery_accepted(recovery, now_ms())

    async def _fetch_wanted(self) -> None:
        names = self._names
        while path := next(iter(names.to_fetch), None):
            del names.to_fetch[path]
            try:
                self._documents.append((path, await self._api.get(path)))
            except FeedError as error:
                log.warning("names not fetched", error=str(error))
                is_missing = (
                    isinstance(error, RefusedError) and error.status == HTTPStatus.NOT_FOUND
                )
                events = self._translator.state.events
                # Try again, since a quiet market would not ask, and would have no start time.
                if not is_missing and any(id_ in events for id_ in names.waiting.get(path, ())):
                    self._later(names.to_fetch.setdefault, path)
                else:
                    self._later(names.waiting.pop, path, None)

    def _later(self, call: Callable[..., object], *arguments: object) -> None:
        """Wait before a document can be asked for again, as a name may never come."""
        asyncio.get_running_loop().call_later(_REFETCH_SECONDS, call, *arguments)
