"""Logging, as JSON lines on stderr. A line never has a token, an account or an amount."""

import logging
import sys
import time
import traceback

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor, WrappedLogger

from cashout_contracts.errors import CashoutError

log: FilteringBoundLogger = structlog.get_logger()

_REPEAT_SECONDS = 10


def configure(service: str, level: str) -> None:
    def add_service(_: WrappedLogger, __: str, line: EventDict) -> EventDict:
        return {"service": service, **line}

    stamps: list[Processor] = [
        add_service,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*stamps, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries log only warnings and errors: at lower levels they print whole messages.
    handler = logging.StreamHandler()
    handler.addFilter(_LibraryFilter())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=render, foreign_pre_chain=[*stamps, structlog.stdlib.add_logger_name]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("opentelemetry.trace").setLevel(logging.ERROR)  # It quotes bad headers.


def describe(error: BaseException) -> str:
    """Return text about an error that is safe to log.

    Only our own errors show their message. Any other message may quote customers' data, so the
    error's type and where it was raised are shown instead.
    """
    if isinstance(error, CashoutError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{frame.name}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} in {places}"


class _LibraryFilter(logging.Filter):
    """Drops the text of libraries' exceptions, and the lines that they repeat in an outage."""

    def __init__(self) -> None:
        super().__init__()
        self._last_seen: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now - self._last_seen.get(place, -_REPEAT_SECONDS) < _REPEAT_SECONDS:
            return False
        self._last_seen[place] = now
        if record.exc_info and record.exc_info[1]:
            record.msg, record.args = f"{record.getMessage()}: {describe(record.exc_info[1])}", ()
        record.exc_info = None
        return True
