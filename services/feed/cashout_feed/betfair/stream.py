"""Turns the stream's messages into updates and heartbeats, with no I/O and no clock."""

from collections.abc import Iterator
from decimal import Decimal

from cashout_feed.betfair.books import Batch, Books
from cashout_feed.betfair.markets import Options
from cashout_feed.betfair.messages import Message
from cashout_feed.common.changes import Change, FeedError, Unreadable, down, from_ms, up

SOURCE = "betfair"

_MAX_SEGMENT_CHANGES = 100_000
_ANSWERS_TO_A_SUBSCRIPTION = ("SUB_IMAGE", "RESUB_DELTA")


class Stream:
    """The stream's state. It outlasts a connection, so that the next connection can resume."""

    def __init__(self, delay_seconds: float, depth: Decimal, source: str | None = SOURCE) -> None:
        self.books = Books(Options(delay_seconds, depth, source))
        self.clocks: dict[str, str] = {}
        """Betfair's tokens for resuming. They advance only after a message's last segment."""
        self.is_subscribed = False
        """Whether this connection has had a whole image, or all that it missed."""
        self._has_gap = False
        self._last_ms = 0
        self._segments: list[Message] = []
        self._status: int | None = None
        self._conflate_ms = 0

    @property
    def why_down(self) -> str | None:
        if not self.is_subscribed:
            return "has not answered the subscription yet"
        if self._conflate_ms:
            return f"delays prices by {self._conflate_ms} ms. Is the app key a delayed one?"
        return f"says that its prices are unreliable: {self._status}" if self._status else None

    @property
    def needs_image(self) -> bool:
        """Whether a market waits for something that only a new image is sure to bring."""
        return not self.books.are_whole

    def on_disconnect(self) -> None:
        self._segments, self.is_subscribed, self._has_gap = [], False, True

    def on_unreadable(self, fault: Unreadable) -> list[Change]:
        """Later changes build on the lost message, so the stream cannot be resumed past it."""
        self._segments = []
        self.clocks.clear()
        return [fault, *self.books.lose_message(from_ms(self._last_ms))]

    def on_change(self, message: Message, now_ms: int) -> Iterator[Change]:
        was_up, self._status = not self.why_down, message.status
        if message.conflate_ms is not None:
            self._conflate_ms = message.conflate_ms
        if was_up and self.why_down:
            yield down(SOURCE, now_ms)
        segment = message.segment_type or ("SEG" if self._continues_segments(message) else None)
        if message.ct in _ANSWERS_TO_A_SUBSCRIPTION and segment in (None, "SEG_START"):
            self._segments = []
        if segment in ("SEG_START", "SEG"):
            self._segments.append(message)
            if sum(len(each.mc or ()) for each in self._segments) > _MAX_SEGMENT_CHANGES:
                raise FeedError(f"has over {_MAX_SEGMENT_CHANGES} market changes")
        elif message.ct != "HEARTBEAT" or not self._segments:
            parts, self._segments = [*self._segments, message], []
            yield from self._apply(parts, now_ms)

    def _continues_segments(self, message: Message) -> bool:
        """Whether a message with no `segmentType` comes between the ends of a segmented one."""
        return any((message.id, message.ct) == (part.id, part.ct) for part in self._segments[:1])

    def _apply(self, parts: list[Message], now_ms: int) -> Iterator[Change]:
        kind, at_ms = parts[0].ct, min(part.pt or 0 for part in parts)
        self._last_ms = at_ms or self._last_ms
        batch = Batch(
            from_ms(at_ms),
            is_image=kind == "SUB_IMAGE",
            is_merged=any(part.con for part in parts),
            follows_gap=self._has_gap or kind == "RESUB_DELTA",
        )
        yield from self.books.apply((record for part in parts for record in part.mc or ()), batch)
        for part in parts:
            clocks = {"initialClk": part.initial_clk, "clk": part.clk}
            self.clocks |= {name: clock for name, clock in clocks.items() if clock}
        if kind in _ANSWERS_TO_A_SUBSCRIPTION:
            self.is_subscribed, self._has_gap = True, False
        if not self.why_down:
            yield up(SOURCE, min(at_ms, now_ms))
