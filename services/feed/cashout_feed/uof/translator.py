"""Turns the live feed into updates and heartbeats, with no I/O and no clock.

The methods are generators, because one message can change very many markets. Run each to its end
before starting the next.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element

from cashout_feed.common.changes import Change, FeedError, Notes, down, up
from cashout_feed.uof import messages
from cashout_feed.uof.documents import kind_of, number, parse, required_number
from cashout_feed.uof.markets import Market, Markets, source_of
from cashout_feed.uof.names import Names
from cashout_feed.uof.producers import Producer, Recovery, RecoveryLog

_FORGET_EVERY_MS = 10 * 60_000


class Translator:
    def __init__(
        self, producers: Iterable[Producer], log: RecoveryLog, delay_seconds: float
    ) -> None:
        self.producers = {producer.id: producer for producer in producers}
        self.notes: Notes = {}
        self.names = Names()
        self.markets = Markets(self.names, self.notes, delay_seconds)
        self.to_request: list[Recovery] = []
        self._log = log
        self._published_up: set[int] = set()
        self._forgot_at_ms = 0

    def restore_notes(self, notes: Mapping[str, Any]) -> None:
        self.markets.restore_notes(notes)
        self._log.recent = [Recovery(*fields) for fields in notes.get("recoveries", ())]
        for producer in self.producers.values():
            producer.after_ms = notes.get(f"after:{producer.id}")

    def on_message(self, routing_key: str, body: bytes, now_ms: int) -> Iterator[Change]:
        """Yield a message's changes. If it is unreadable, suspend its event's markets and raise."""
        # The key's parts are: priority, pre, live, type, sport, URN prefix, event number, node.
        *_, sport, prefix, event_number = [*routing_key.split("."), *"-" * 7][:7]
        event = None if prefix == "-" else self.markets.event(f"{prefix}:{event_number}")
        if event and sport.isdecimal():
            event.sport_id = f"sr:sport:{sport}"
        try:
            yield from self._read(parse(body), now_ms)
        except FeedError:
            yield from self._withdraw(event.markets.values() if event else (), now_ms)
            raise

    def on_document(self, path: str, root: Element) -> Iterator[Change]:
        """Take names from the API's answer, and publish the markets that were without them."""
        self.names.learn(root)
        for event_id in list(self.names.waiting.get(path, ())):
            if event := self.markets.events.get(event_id):
                yield from self.markets.updates(event.markets.values())

    def on_disconnect(self) -> None:
        self.to_request.clear()
        for producer in self.producers.values():
            producer.on_disconnect()

    def check(self, now_ms: int) -> Iterator[Change]:
        """Notice the producers that are down, and start the recoveries that are due."""
        for producer in self.producers.values():
            producer.check(now_ms)
            if producer.id in self._published_up and not producer.is_up:
                self._published_up.remove(producer.id)
                yield down(source_of(producer.id), now_ms)
            if recovery := producer.start_recovery(now_ms, self._log):
                if recovery.after_ms is None:  # A full recovery leaves out markets that have ended.
                    yield from self._withdraw(self._priced_markets(producer), now_ms)
                self.notes["recoveries"] = self._log.recent
                self.to_request.append(recovery)
        if now_ms - self._forgot_at_ms > _FORGET_EVERY_MS:
            self._forgot_at_ms = now_ms
            self.markets.forget_halted(now_ms)

    def _read(self, root: Element, now_ms: int) -> Iterator[Change]:
        kind, producer_id = kind_of(root), number(root, "product")
        producer = self.producers.get(producer_id or 0)
        if producer_id is not None and producer is None:
            return  # We never recover this producer, so its markets could be out of date.
        at_ms = min(max(required_number(root, "timestamp"), 0), now_ms)
        if messages.is_event_message(root):
            changed = messages.apply(root, at_ms, self.markets, self.names)
            yield from self.markets.updates(changed, at_ms)
        if producer is None:
            return
        after_ms = producer.after_ms
        if kind == "alive":
            producer.on_alive(at_ms, subscribed=number(root, "subscribed") == 1)
        elif kind == "snapshot_complete":
            producer.on_snapshot_complete(number(root, "request_id"))
        if producer.after_ms != after_ms:
            self.notes[f"after:{producer.id}"] = producer.after_ms
        producer.check(now_ms)
        if producer.is_up:
            self._published_up.add(producer.id)
            yield up(source_of(producer.id), at_ms)

    def _priced_markets(self, producer: Producer) -> list[Market]:
        markets = (m for event in self.markets.events.values() for m in event.priced_markets())
        return [m for m in markets if m.producer == producer.id]

    def _withdraw(self, markets: Iterable[Market], now_ms: int) -> Iterator[Change]:
        for market in markets:
            market.withdraw()
            yield from self.markets.updates([market], now_ms)
