"""Applies a message's changes to the markets. A fault costs only its own runner or market."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pydantic import ValidationError

from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_contracts.parsing import first_fault
from cashout_feed.betfair.markets import Book, Options
from cashout_feed.betfair.messages import (
    MarketChange,
    MarketDefinition,
    MarketId,
    Runner,
    RunnerChange,
    read_part,
)
from cashout_feed.betfair.timeline import Timeline
from cashout_feed.common.changes import Change, FeedError, Unreadable, from_ms, suspension

_ENDED_MARKETS_KEPT = 10_000
_DUE_CHECK_INTERVAL = timedelta(seconds=1)


@dataclass
class Batch:
    """One whole message, and what applying it has found so far."""

    at: datetime
    is_image: bool
    is_merged: bool
    follows_gap: bool
    changed: dict[str, None] = field(default_factory=dict)
    may_have_been_suspended: set[str] = field(default_factory=set)
    image_versions: dict[str, int | None] = field(default_factory=dict)
    """The version of each market's image. None if it cannot be read."""
    faults: list[Unreadable] = field(default_factory=list)

    def report(self, where: str, error: object) -> None:
        self.faults.append(Unreadable(where, str(error)))


class Books:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._books: dict[str, Book] = {}
        """The markets that the engine has from us, and could still price."""
        self._ended: OrderedDict[str, Timeline] = OrderedDict()
        """Those that have closed or left the subscription. Betfair may still correct them."""
        self._due_at: dict[str, datetime] = {}
        """When each market that has no delay yet is due to start."""
        self._due_checked_at = from_ms(0)

    @property
    def are_whole(self) -> bool:
        return all(book.definition and not book.has_lost_prices for book in self._books.values())

    def restore(self, market_ids: Iterable[str]) -> None:
        """Take on the markets of an earlier replica, to suspend any that the first image lacks."""
        self._books |= {market_id: Book(Timeline()) for market_id in market_ids}

    def apply(self, records: Iterable[object], batch: Batch) -> list[Change]:
        for record in records:
            self._apply_record(record, batch)
        changes: list[Change] = []
        for market_id in sorted(self._books.keys() - batch.changed) if batch.is_image else ():
            self._end(market_id)
            changes.append(self._suspension(market_id, batch.at))
        for market_id in batch.changed | self._newly_due(batch.at):
            if market_id in batch.may_have_been_suspended:
                changes.append(self._suspension(market_id, batch.at))
            changes.append(self._update(market_id, batch))
        return [*batch.faults, *changes]

    def lose_message(self, at: datetime) -> list[MarketUpdated]:
        """Suspend every market, since a message that cannot be read may have changed any."""
        return [self._suspension(market_id, at) for market_id in self._lose_all()]

    def _lose_all(self) -> list[str]:
        defined = [market_id for market_id, book in self._books.items() if book.definition]
        for book in self._books.values():
            book.lose_everything()
        return defined

    def _apply_record(self, record: object, batch: Batch) -> None:
        try:
            market_id = read_part(MarketId, record).id
        except FeedError as error:
            batch.report("a market", error)
            if not batch.is_image:  # In an image, it is simply one of those that are missing.
                batch.changed |= dict.fromkeys(self._lose_all())
            return
        try:
            self._apply_change(read_part(MarketChange, record), batch)
        except FeedError as error:
            batch.report(f"market {market_id}", error)
            self._book_to_change(market_id, batch).lose_everything()
            batch.image_versions[market_id] = None

    def _apply_change(self, change: MarketChange, batch: Batch) -> None:
        is_image = change.img or (batch.is_image and change.id not in batch.changed)
        definition = None
        if change.market_definition is not None:
            definition = read_part(MarketDefinition, change.market_definition)
        elif change.id in self._ended:
            return
        if is_image and _is_an_older_copy(change.id, definition, batch):
            return
        is_new = change.id not in self._books
        book = self._book_to_change(change.id, batch)
        if is_image:
            book.clear_prices()
        elif is_new:
            book.lose_prices()
        if definition:
            _define(book, change, definition, batch)
        elif is_image or is_new:
            batch.report(f"market {change.id}", "has no marketDefinition")
            book.definition = None
        if book.definition is None or book.definition.has_odds:
            for record in change.rc or ():
                _change_prices(book, record, f"market {change.id}", batch)

    def _book_to_change(self, market_id: str, batch: Batch) -> Book:
        batch.changed[market_id] = None
        if market_id not in self._books:
            self._books[market_id] = Book(self._ended.pop(market_id, Timeline()))
        return self._books[market_id]

    def _update(self, market_id: str, batch: Batch) -> MarketUpdated:
        book = self._books[market_id]
        self._due_at.pop(market_id, None)
        if book.definition is None:
            return self._suspension(market_id, batch.at)
        try:
            update = book.update(market_id, batch.at, self._options)
        except ValidationError as error:
            batch.report(f"market {market_id}", first_fault(error))
            book.definition = None
            return self._suspension(market_id, batch.at)
        if update.status is MarketStatus.CLOSED:
            self._end(market_id)
        elif book.definition.market_time and not update.delay_seconds:
            self._due_at[market_id] = book.definition.market_time
        return update

    def _newly_due(self, now: datetime) -> dict[str, None]:
        """Find the markets that need a delay now, although Betfair has not changed them."""
        if abs(now - self._due_checked_at) < _DUE_CHECK_INTERVAL:
            return {}
        self._due_checked_at = now
        return {market_id: None for market_id, due_at in self._due_at.items() if due_at <= now}

    def _end(self, market_id: str) -> None:
        self._due_at.pop(market_id, None)
        self._ended[market_id] = self._books.pop(market_id).timeline
        if len(self._ended) > _ENDED_MARKETS_KEPT:
            self._ended.popitem(last=False)

    def _suspension(self, market_id: str, at: datetime) -> MarketUpdated:
        return suspension(market_id, at, self._options.source)


def _is_an_older_copy(market_id: str, definition: MarketDefinition | None, batch: Batch) -> bool:
    """An image holds a market twice if it has moved to another event. The higher version counts."""
    version = (definition.version or 0) if definition else None
    if market_id in batch.image_versions:
        other = batch.image_versions[market_id]
        if version is None or other is None:
            raise FeedError("is in the message twice, and one copy cannot be read")
        if version < other:
            return True
    batch.image_versions[market_id] = version
    return False


def _define(book: Book, change: MarketChange, definition: MarketDefinition, batch: Batch) -> None:
    last, book.definition = book.definition, definition
    book.timeline.note(definition, batch.at, follows_the_last=bool(last) and not batch.follows_gap)
    # Betfair may have merged a short suspension away, leaving only a new definition.
    is_merged = change.con or batch.is_merged
    if last and (last.version != definition.version if change.img else is_merged):
        batch.may_have_been_suspended.add(change.id)
    for runner in definition.runners:
        if runner.fault:
            batch.report(f"market {change.id}, runner {runner.selection_id}", runner.fault)


def _change_prices(book: Book, record: object, market: str, batch: Batch) -> None:
    try:
        book.change_prices(read_part(RunnerChange, record))
    except FeedError as error:
        try:
            selection_id = read_part(Runner, record).selection_id
        except FeedError:
            selection_id = None
        book.lose_prices(selection_id)
        batch.report(f"{market}, runner {selection_id}" if selection_id else market, error)
