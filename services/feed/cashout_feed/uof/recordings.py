"""Reads recorded Sportradar messages, one in each file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from cashout_feed.common.changes import Change, FeedError, Unreadable, down, up
from cashout_feed.uof.apply import apply, is_event_message, withdraw_event
from cashout_feed.uof.documents import MAX_DOCUMENT_BYTES, kind_of, number, parse, required
from cashout_feed.uof.messages import check_id
from cashout_feed.uof.state import State, source_of

_WITHOUT_EFFECT = ("producers", "bookmaker_details")
_TIMES_TO_MOVE = {"market_metadata": "next_betstop", "fixture_change": "start_time"}
_MAX_DIGITS = 20
_WEEK_MS = 7 * 24 * 3_600_000


def read_changes(paths: Sequence[Path], now_ms: int, delay_seconds: float) -> list[Change]:
    """Read all the files into changes. They are a millisecond apart, and end at `now_ms`."""
    recording, changes = _Recording(delay_seconds), list[Change]()
    for at_ms, path in enumerate(paths, start=now_ms - len(paths) + 1):
        try:
            with path.open("rb") as file:
                changes += recording.read(parse(file.read(MAX_DOCUMENT_BYTES + 1)), at_ms)
        except OSError as error:
            raise FeedError(f"cannot read {path}: {error.strerror}") from None
        except FeedError as error:
            raise FeedError(f"{path} {error}") from None
    return changes


class _Recording:
    """A recording needs no recovery: a producer is up unless an `alive` says otherwise."""

    def __init__(self, delay_seconds: float) -> None:
        self._state = State(delay_seconds)
        self._down: set[int | None] = set()
        self._recorded_ms = 0
        """The original time of the last event message."""

    def read(self, root: Element, at_ms: int) -> Iterator[Change]:
        kind, producer, state = kind_of(root), number(root, "product"), self._state
        if is_event_message(root):
            self._recorded_ms = number(root, "timestamp") or 0
            self._move_times(root, at_ms)
            event = state.events[check_id(required(root, "event_id"))]
            try:
                unreadable, changed = apply(root, state, at_ms, at_ms)
                yield from (*unreadable, *state.updates(changed, at_ms))
            except FeedError as error:
                yield Unreadable(f"{kind} of {event.id}", str(error))
                yield from withdraw_event(kind, event, state, at_ms)
        elif state.names.learn(root):
            self._move_times(root, at_ms)
            for event in state.events.values():
                yield from state.updates(event.markets.values(), at_ms)
        elif kind == "alive":
            self._down |= set() if number(root, "subscribed") == 1 else {producer}
        elif kind == "snapshot_complete":
            self._down.discard(producer)
        elif kind not in _WITHOUT_EFFECT:
            raise FeedError(f"holds <{kind}>, which is not a Sportradar message")
        if producer is not None:
            yield (down if producer in self._down else up)(source_of(producer), at_ms)

    def _move_times(self, root: Element, at_ms: int) -> None:
        """Move a start or a betstop forward if it has passed only because the recording is old."""

        def moved(ms: int) -> int:
            was_soon = self._recorded_ms < ms < self._recorded_ms + _WEEK_MS
            return ms - self._recorded_ms + at_ms if was_soon and ms < at_ms else ms

        fixtures = self._state.names.fixtures
        for id_, fixture in fixtures.items():
            fixtures[id_] = fixture._replace(
                starts_ms=fixture.starts_ms and moved(fixture.starts_ms)
            )
        for element in root.iter():
            name = _TIMES_TO_MOVE.get(kind_of(element))
            if name and (text := element.get(name, "")).isdecimal():
                element.set(name, str(moved(int(text[:_MAX_DIGITS]))))
