"""Reads a recorded Exchange Stream."""

import bz2
import gzip
import zlib
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO

from cashout_contracts.markets import MarketUpdated
from cashout_feed.betfair.messages import MAX_LINE_CHARACTERS, read_message
from cashout_feed.betfair.stream import Stream
from cashout_feed.common.changes import Change, FeedError, Unreadable
from cashout_feed.common.replay import Tick

# Betfair's historical files come as bz2.
_OPENERS: dict[str, Callable[..., IO[str]]] = {".bz2": bz2.open, ".gz": gzip.open}
_MAX_FAULTS_BEFORE_A_MARKET = 1000


def read_ticks(path: Path, delay_seconds: float, depth: Decimal) -> Iterator[Tick]:
    """Yield a tick for each message of the file. Raise at once if it has no readable market."""
    ticks = _ticks(path, Stream(delay_seconds, depth, source=None))
    opening, faults = [], list[Unreadable]()
    for tick in ticks:
        opening.append(tick)
        if any(market.selections for market in tick.markets):
            yield from opening
            yield from ticks
            return
        faults += tick.faults
        if len(faults) > _MAX_FAULTS_BEFORE_A_MARKET:
            break
    first_fault = f" ({faults[0].where}: {faults[0].error})" if faults else ""
    raise FeedError(
        f"{path} holds no market that can be read{first_fault}. "
        "Expected Betfair's Exchange Stream, one JSON message a line"
    )


def _ticks(path: Path, stream: Stream) -> Iterator[Tick]:
    for number, line in enumerate(_lines(path), start=1):
        if not line.strip():
            continue
        where, at_ms = f"line {number}", None
        try:
            if len(line) > MAX_LINE_CHARACTERS:
                raise FeedError(f"is over {MAX_LINE_CHARACTERS} characters")
            message = read_message(line.encode(errors="surrogateescape"))
            at_ms = message.pt
            if message.op == "connection":
                stream.on_disconnect()
            changes: list[Change] = [*stream.on_change(message, 0)] if message.op == "mcm" else []
            faults = [
                Unreadable(f"{where}, {each.where}", each.error)
                for each in changes
                if isinstance(each, Unreadable)
            ]
        except FeedError as error:
            faults = [Unreadable(where, str(error))]
            # A lost definition may have been a suspension. A lost price is soon replaced.
            changes = stream.on_unreadable(faults[0]) if "marketDefinition" in line else []
        markets = (each for each in changes if isinstance(each, MarketUpdated))
        yield Tick(at_ms, tuple(markets), tuple(faults))


def _lines(path: Path) -> Iterator[str]:
    """Yield each line, or only the start of one that is too long. Bad bytes are kept."""
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            while line := file.readline(MAX_LINE_CHARACTERS + 1):
                yield line
                while line and not line.endswith("\n"):
                    line = file.readline(MAX_LINE_CHARACTERS)
    except (OSError, EOFError, zlib.error) as error:
        raise FeedError(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None
