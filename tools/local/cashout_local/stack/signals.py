"""Makes Ctrl-C, SIGTERM and a closed terminal all end a stack in the same way."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def interrupt(_number: int, _frame: FrameType | None) -> None:
    raise KeyboardInterrupt


def ignore(_number: int, _frame: FrameType | None) -> None:
    """Ignore a signal, so that a second Ctrl-C during a stop cannot leave servers running."""


@contextmanager
def on_stop_signal(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Handle SIGINT, SIGTERM and SIGHUP inside the block. Does nothing off the main thread."""
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in _STOP_SIGNALS:
            # `nohup` asks for SIGHUP to stay ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                previous[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, restored in previous.items():
            signal.signal(number, restored)
