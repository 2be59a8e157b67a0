"""Reads recorded Sportradar messages, one in each file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from cashout_feed.common.changes import Change, FeedError, down, up
from cashout_feed.uof import messages
from cashout_feed.uof.documents import MAX_DOCUMENT_BYTES, kind_of, number, parse
from cashout_feed.uof.markets import Markets, source_of
from cashout_feed.uof.names import Names

_WITHOUT_EFFECT = ("producers", "bookmaker_details")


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
        self._names = Names()
        self._markets = Markets(self._names, {}, delay_seconds)
        self._down: set[int | None] = set()

    def read(self, root: Element, at_ms: int) -> Iterator[Change]:
        kind, producer = kind_of(root), number(root, "product")
        if messages.is_event_message(root):
            changed = messages.apply(root, at_ms, self._markets, self._names)
            yield from self._markets.updates(changed, at_ms)
        elif self._names.learn(root):
            for event in self._markets.events.values():
                yield from self._markets.updates(event.markets.values(), at_ms)
        elif kind == "alive":
            self._down |= set() if number(root, "subscribed") == 1 else {producer}
        elif kind == "snapshot_complete":
            self._down.discard(producer)
        elif kind not in _WITHOUT_EFFECT:
            raise FeedError(f"holds <{kind}>, which is not a Sportradar message")
        if producer is not None:
            yield (down if producer in self._down else up)(source_of(producer), at_ms)
