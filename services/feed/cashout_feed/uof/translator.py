"""Turns the live feed into updates and heartbeats, with no I/O and no clock.

Run each generator to its end before starting the next.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element

from cashout_contracts.markets import MarketStatus
from cashout_domain import markets as stored
from cashout_feed.common.changes import Change, FeedError, Unreadable, down, up
from cashout_feed.uof.apply import ABOUT_RESULTS, apply, is_event_message, withdraw_event
from cashout_feed.uof.documents import kind_of, number, parse, required_number
from cashout_feed.uof.lines import apply_answer, stop_all_lines, withdrawn_lines
from cashout_feed.uof.markets import LIVE, PREMATCH, Event, Market
from cashout_feed.uof.producers import Producer, Recovery, RecoveryLog
from cashout_feed.uof.state import State, source_of

_FORGET_EVERY_MS = 10 * 60_000
_UNSENT_AT_ONCE = 100


class Translator:
    def __init__(
        self, producers: Iterable[Producer], log: RecoveryLog, delay_seconds: float
    ) -> None:
        self.producers = {producer.id: producer for producer in producers}
        self.state = State(delay_seconds)
        self.to_request: list[Recovery] = []
        self._log = log
        self._published_up: set[int] = set()
        self._unsent: dict[int | None, dict[Market, int]] = defaultdict(dict)
        """By producer, the markets to publish before it is up, and the time of each change."""
        self._noted_after_ms: dict[int, int | None] = {}
        self._forgot_at_ms = 0

    def restore_market(self, found: stored.Market) -> None:
        market = self.state.restore_market(found)
        was_open = found.status is MarketStatus.OPEN
        # Version 0.1.0 did not say whether a market can refund.
        if was_open and (found.can_refund is None or not market.is_open):
            self._unsent[market.producer][market] = 0

    def restore_notes(self, notes: Mapping[str, Any]) -> None:
        self.state.restore_notes(notes)
        self._log.recent = [Recovery(*fields) for fields in notes.get("recoveries", ())]
        for producer in self.producers.values():
            producer.after_ms = notes.get(f"after:{producer.id}")

    def event_to_recall(self, routing_key: str) -> str | None:
        """Name the event whose stored markets this message needs, as it changes only a part."""
        kind, event = self._read_key(routing_key)
        return event.id if event and kind in ABOUT_RESULTS and not event.has_all_markets else None

    def on_message(self, routing_key: str, body: bytes, now_ms: int) -> Iterator[Change]:
        kind, event = self._read_key(routing_key)
        try:
            yield from self._read(parse(body), now_ms)
        except FeedError as error:
            yield Unreadable(routing_key, str(error))
            if event:
                yield from withdraw_event(kind, event, self.state, now_ms)

    def on_document(self, path: str, root: Element) -> Iterator[Change]:
        """Take names from the API's answer, and publish the markets that were without them."""
        self.state.names.learn(root)
        for event_id in list(self.state.names.waiting.get(path, ())):
            if event := self.state.events.get(event_id):
                yield from self._publish(event.markets.values(), 0, PREMATCH)

    def withdrawn_lines(self) -> list[Market]:
        """List the markets that only the probabilities API can price now."""
        return withdrawn_lines(self.state) if LIVE in self._published_up else []

    def on_probabilities(
        self, lines: Collection[Market], answer: Element | None, now_ms: int
    ) -> Iterator[Change]:
        """Price these lines of one event. `answer` is None if the API gave none."""
        usable = answer if LIVE in self._published_up else None
        return apply_answer(self.state, lines, usable, now_ms)

    def on_recovery_accepted(self, recovery: Recovery, now_ms: int) -> None:
        self.producers[recovery.producer].on_recovery_accepted(recovery, now_ms)

    def on_recovery_failed(self, recovery: Recovery, why: str) -> None:
        self._log.discount(recovery)
        self.state.notes["recoveries"] = self._log.recent
        if (producer := self.producers[recovery.producer]).recovery == recovery:
            producer.go_down(f"is waiting to ask for a recovery again: {why}")

    def on_disconnect(self) -> None:
        while self.to_request:
            self.on_recovery_failed(self.to_request.pop(), "the connection was lost")
        for producer in self.producers.values():
            producer.on_disconnect()

    def check(self, now_ms: int) -> Iterator[Change]:
        """Notice the betstops and the producers that are down, and start the recoveries."""
        for market_id in self.state.betstops.take_due(now_ms):
            if (market := self.state.events.find_market(market_id)) and market.prices:
                market.withdraw_prices()
                yield from self.state.updates([market], now_ms)
        for producer in self.producers.values():
            producer.check(now_ms)
            if producer.id in self._published_up and not producer.is_up:
                self._published_up.remove(producer.id)
                yield down(source_of(producer.id), now_ms)
                if producer.id == LIVE:
                    yield from self.state.updates(stop_all_lines(self.state), now_ms)
            if recovery := producer.start_recovery(now_ms, self._log):
                if recovery.after_ms is None or recovery.after_ms != producer.after_ms:
                    self._withdraw_prices(producer)  # We will not hear of all that we missed.
                self.state.notes["recoveries"] = self._log.recent
                self.to_request.append(recovery)
        if now_ms - self._forgot_at_ms > _FORGET_EVERY_MS and not any(self._unsent.values()):
            self._forgot_at_ms = now_ms
            self.state.forget_halted(now_ms)

    def take_some_unsent(self) -> list[Change]:
        """Return a few of the updates that were put off, so that a snapshot delays no price."""
        changes: list[Change] = []
        for producer in self.producers.values():
            if unsent := self._unsent[producer.id]:
                for market in list(islice(unsent, _UNSENT_AT_ONCE)):
                    changes += self.state.updates([market], unsent.pop(market))
                changes += self._vouch_for(producer)
        return changes

    def problems(self) -> Iterator[str]:
        for id_, producer in self.producers.items():
            if why := producer.why_down or (self._unsent[id_] and "has markets left to publish"):
                yield f"producer {id_} {why}"

    def _read_key(self, routing_key: str) -> tuple[str, Event | None]:
        """Its parts are: priority, pre, live, type, sport, URN prefix, event number, node."""
        *_, kind, sport, prefix, event_number = [*routing_key.split("."), *"-" * 7][:7]
        has_event = prefix != "-" and routing_key.isprintable()
        event = self.state.events[f"{prefix}:{event_number}"] if has_event else None
        if event and sport.isdecimal():
            event.sport_id = f"sr:sport:{sport}"
        return kind, event

    def _read(self, root: Element, now_ms: int) -> Iterator[Change]:
        kind, producer_id = kind_of(root), number(root, "product")
        producer = self.producers.get(producer_id or 0)
        if producer_id is not None and producer is None:
            return  # We never recover this producer, so its markets could be out of date.
        at_ms = min(max(required_number(root, "timestamp"), 0), now_ms)
        if is_event_message(root):
            unreadable, changed = apply(root, self.state, at_ms, now_ms)
            yield from unreadable
            yield from self._publish(changed, at_ms, producer_id)
        if producer is None:
            return
        if kind == "alive":
            producer.on_alive(at_ms, subscribed=number(root, "subscribed") == 1)
        elif request_id := root.get("request_id"):
            producer.on_recovery_message(request_id, now_ms, is_last=kind == "snapshot_complete")
        producer.last_message_ms = at_ms
        producer.check(now_ms)
        yield from self._vouch_for(producer)

    def _publish(
        self, markets: Iterable[Market], at_ms: int, sender: int | None
    ) -> Iterator[Change]:
        """Publish the changes, except that those of a pre-match recovery can wait.

        Prematch's markets give no offer while it is down, and a new replica would recover them.
        """
        is_recovery = sender == PREMATCH and PREMATCH in self.producers.keys() - self._published_up
        for market in markets:
            was_prematch = market.published_producer in (PREMATCH, None)
            if is_recovery and market.producer == PREMATCH and was_prematch:
                unsent = self._unsent[PREMATCH]
                unsent[market] = max(unsent.get(market, 0), at_ms)
                if market.event.id not in self.state.names.fixtures:
                    self.state.names.want_fixture(market.event.id)  # It can come in the meantime.
            else:
                yield from self.state.updates([market], at_ms)

    def _vouch_for(self, producer: Producer) -> Iterator[Change]:
        """Send a heartbeat and note where a recovery can start, if the engine lacks nothing."""
        if producer.is_up and not self._unsent[producer.id]:
            if self._noted_after_ms.get(producer.id) != producer.after_ms:
                self._noted_after_ms[producer.id] = producer.after_ms
                self.state.notes[f"after:{producer.id}"] = producer.after_ms
            self._published_up.add(producer.id)
            yield up(source_of(producer.id), producer.last_message_ms)

    def _withdraw_prices(self, producer: Producer) -> None:
        for event in self.state.events.values():
            for market in event.priced_markets():
                if market.producer == producer.id:
                    market.withdraw_prices()
                    self._unsent[producer.id].setdefault(market, 0)
