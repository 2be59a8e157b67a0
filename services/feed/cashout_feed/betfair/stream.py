"""Turns the live stream's messages into updates and heartbeats, with no I/O and no clock."""

from collections import deque
from collections.abc import Iterator

from pydantic import ValidationError

from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_feed.betfair.markets import Books
from cashout_feed.betfair.messages import MarketRecord, Message
from cashout_feed.common.changes import Change, FeedError, down, from_ms, suspension, up

SOURCE = "betfair"

_MAX_SEGMENT_CHANGES = 100_000
_CLOSED_MARKETS_KEPT = 10_000


class Stream:
    """The stream's state. It outlasts a connection, so that the next connection can resume."""

    def __init__(self, delay_seconds: float) -> None:
        self.clocks: dict[str, str] = {}
        """Betfair's tokens for resuming. They advance only after a message's last segment."""
        self.unclosed: set[str] = set()
        """The markets that the engine has from us, and could still price."""
        self._delay_seconds = delay_seconds
        self._books = Books(delay_seconds, SOURCE)
        self._closed: deque[str] = deque(maxlen=_CLOSED_MARKETS_KEPT)
        self._segments: list[Message] = []
        self._is_subscribed = False
        self._status: int | None = None
        self._conflate_ms = 0

    @property
    def why_down(self) -> str | None:
        if not self._is_subscribed:
            return "has not answered the subscription yet"
        if self._conflate_ms:
            return f"delays prices by {self._conflate_ms} ms. Is the app key a delayed one?"
        return f"says that its prices are unreliable: {self._status}" if self._status else None

    def on_disconnect(self) -> None:
        self._segments, self._is_subscribed = [], False

    def on_change(self, message: Message, now_ms: int) -> Iterator[Change]:
        was_up, self._status = not self.why_down, message.status
        if message.conflate_ms is not None:
            self._conflate_ms = message.conflate_ms
        if was_up and self.why_down:
            yield down(SOURCE, now_ms)
        if message.segment_type == "SEG_START":
            self._segments = []
        if message.segment_type in ("SEG_START", "SEG"):
            self._segments.append(message)
            if sum(len(each.mc or ()) for each in self._segments) > _MAX_SEGMENT_CHANGES:
                raise FeedError(f"a message has over {_MAX_SEGMENT_CHANGES} market changes")
        elif message.ct != "HEARTBEAT" or not self._segments:
            parts, self._segments = [*self._segments, message], []
            yield from self._apply(parts, now_ms)

    def _apply(self, parts: list[Message], now_ms: int) -> Iterator[Change]:
        kind, at_ms = parts[0].ct, min(part.pt or 0 for part in parts)
        changes = [change for part in parts for change in part.mc or ()]
        if kind == "SUB_IMAGE":
            self._books = Books(self._delay_seconds, SOURCE)
            for market_id in sorted(self.unclosed - {change.id for change in changes}):
                self.unclosed.remove(market_id)
                yield suspension(market_id, from_ms(at_ms), SOURCE)
        changes = [c for c in changes if c.market_definition or not self._has_closed(c.id)]
        is_merged = any(part.con for part in parts)
        may_hide_suspension = {
            change.id for change in changes if _may_hide_suspension(change, is_merged)
        }
        for market_id in self._books.apply(changes, at_ms):
            if market_id in may_hide_suspension:
                yield suspension(market_id, from_ms(at_ms), SOURCE)
            yield self._update(market_id, at_ms)

        for part in parts:
            clocks = {"initialClk": part.initial_clk, "clk": part.clk}
            self.clocks |= {name: clock for name, clock in clocks.items() if clock}
        self._is_subscribed |= kind in ("SUB_IMAGE", "RESUB_DELTA")
        if not self.why_down:
            yield up(SOURCE, min(at_ms, now_ms))

    def _has_closed(self, market_id: str) -> bool:
        return market_id not in self.unclosed and market_id in self._closed

    def _update(self, market_id: str, at_ms: int) -> MarketUpdated:
        try:
            update = self._books.update(market_id)
        except ValidationError:
            update = suspension(market_id, from_ms(at_ms), SOURCE)
        if update.status is MarketStatus.CLOSED:
            self._books.forget(market_id)
            self._closed.append(market_id)
            self.unclosed.discard(market_id)
        else:
            self.unclosed.add(market_id)
        return update


def _may_hide_suspension(change: MarketRecord, is_merged: bool) -> bool:
    """Whether Betfair may have merged a short suspension away, leaving only a new definition."""
    return bool((change.con or is_merged) and change.market_definition and not change.img)
