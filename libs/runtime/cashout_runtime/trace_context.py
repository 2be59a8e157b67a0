"""Reading and writing the W3C headers `traceparent` and `tracestate`.

In between they travel as one string, which the code and the tables call `traceparent`: that header,
then a space and the `tracestate` if there is one.
"""

from collections.abc import Iterable

from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_W3C = TraceContextTextMapPropagator()
_NAMES = ("traceparent", "tracestate")
_MAX_STATE_BYTES = 512
"""The smallest limit that the standard allows. Keep it low: it is stored with each event."""


def read_trace(headers: Iterable[tuple[str, bytes | None]]) -> str | None:
    """Return None unless there is a valid `traceparent`. Names must be in lower case."""
    found: dict[str, list[str]] = {}
    for name, value in headers:
        if name in _NAMES and value:
            found.setdefault(name, []).append(value.decode("latin-1"))
    if len(",".join(found.get("tracestate", ()))) > _MAX_STATE_BYTES:
        del found["tracestate"]
    return from_context(_W3C.extract(found)) if found else None


def from_context(context: Context) -> str | None:
    headers: dict[str, str] = {}
    _W3C.inject(headers, context)
    return " ".join(headers.values()) or None


def to_context(traceparent: str | None) -> Context:
    return _W3C.extract(http_headers(traceparent) if traceparent else {})


def http_headers(traceparent: str) -> dict[str, str]:
    return dict(zip(_NAMES, traceparent.split(" ", 1), strict=False))


def kafka_headers(traceparent: str) -> list[tuple[str, bytes]]:
    return [(name, value.encode()) for name, value in http_headers(traceparent).items()]
