"""Traces that follow a request through Kafka, the outbox and a webhook.

Work is done in batches, so there is no "current" span. Each record has a span of its own, and its
context travels beside it as `trace_context` describes. With no exporter set up, the context is only
passed on.
"""

import os
import random
from typing import TYPE_CHECKING, Any, Self

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from cashout_runtime.logs import describe
from cashout_runtime.trace_context import from_context, to_context

if TYPE_CHECKING:
    import requests

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")

_tracer: Tracer | None = None


def configure(service: str) -> None:
    """Export over OTLP/HTTP if OpenTelemetry's own variables name an endpoint."""
    global _tracer
    if not any(map(os.environ.get, _ENDPOINTS)):
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME") or f"cashout-{service}"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(session=_session())))
    _tracer = provider.get_tracer("cashout")


def _session() -> "requests.Session":
    """The exporter's session, which chooses a proxy by the same rules as every other call."""
    import requests
    from yarl import URL

    from cashout_connection.proxy import proxy_for

    class Session(requests.Session):
        def merge_environment_settings(self, url: Any, *others: Any, **named: Any) -> Any:
            if (proxy := proxy_for(URL(url))) and proxy.password:
                # requests sends a password as Latin-1, and logs a character that is not in it.
                proxy = proxy.with_password(proxy.password.encode().decode("latin-1"))
            settings = super().merge_environment_settings(url, *others, **named)
            return settings | {"proxies": {"all": str(proxy)} if proxy else {}}

    return Session()


class Spans:
    """A batch's spans. All end with the `with` block, and are marked as failed if it raises."""

    def __init__(self, name: str, kind: SpanKind = SpanKind.CONSUMER) -> None:
        self._name = name
        self._kind = kind
        self._open: list[Span] = []

    def start(self, parent: str | None, **attributes: str | None) -> str:
        """Start a span under a `traceparent`, and return the one to pass on."""
        if _tracer is None:
            return parent or new_traceparent()
        named = {f"cashout.{name}": value for name, value in attributes.items() if value}
        span = _tracer.start_span(self._name, to_context(parent), self._kind, named)
        self._open.append(span)
        # With OTEL_SDK_DISABLED, the span has no context.
        return from_context(set_span_in_context(span)) or parent or new_traceparent()

    def fail(self, why: str) -> None:
        for span in self._open:
            span.set_status(StatusCode.ERROR, why)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error:
            self.fail(describe(error))
        for span in self._open:
            span.end()


def new_traceparent() -> str:
    return f"00-{random.getrandbits(128):032x}-{random.getrandbits(64):016x}-00"
