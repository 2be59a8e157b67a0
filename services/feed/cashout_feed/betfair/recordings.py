"""Reads a recorded Exchange Stream."""

import bz2
import gzip
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from cashout_contracts.parsing import first_fault
from cashout_feed.betfair.markets import Books
from cashout_feed.betfair.messages import MAX_LINE_CHARACTERS, Message
from cashout_feed.common.changes import FeedError
from cashout_feed.common.replay import Tick

# Betfair's historical files come as bz2.
_OPENERS: dict[str, Callable[..., IO[str]]] = {".bz2": bz2.open, ".gz": gzip.open}


def read_ticks(path: Path, delay_seconds: float) -> Iterator[Tick]:
    """Yield a tick for each message of the file, whether or not it changes a price."""
    books, has_a_market = Books(delay_seconds), False
    for number, message in _read_messages(path):
        changes = (message.mc or []) if message.op == "mcm" else []
        try:
            ids = books.apply(changes, message.pt or 0)
            yield Tick(message.pt, tuple(map(books.update, ids)))
        except ValidationError as error:
            raise FeedError(f"{path}, line {number}: {first_fault(error)}") from None
        except FeedError as error:
            raise FeedError(f"{path}, line {number}: {error}") from None
        has_a_market = has_a_market or bool(ids)
    if not has_a_market:
        raise FeedError(f"{path} holds no market")


def _read_messages(path: Path) -> Iterator[tuple[int, Message]]:
    """Yield each message with its line number. A blank line is not a message."""
    for number, line in enumerate(_lines(path), start=1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise FeedError(f"{path}, line {number}: is over {MAX_LINE_CHARACTERS} characters")
        if not line.strip():
            continue
        try:
            yield number, Message.model_validate_json(line.rstrip())
        except ValidationError as error:
            fault = str(first_fault(error)).replace("at line 1 column", "at column")
            raise FeedError(
                f"{path}, line {number}: {fault}. "
                "Expected Betfair's Exchange Stream, one JSON message a line"
            ) from None


def _lines(path: Path) -> Iterator[str]:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_CHARACTERS + 1):
                yield line
    except UnicodeDecodeError:
        raise FeedError(f"{path} is not UTF-8 text, or a .bz2 or .gz of it") from None
    except (OSError, EOFError, zlib.error) as error:
        raise FeedError(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None
