"""Tries a webhook once. It signs the call and reads the answer as Standard Webhooks describes."""

import asyncio
import math
import random
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
from opentelemetry.trace import SpanKind
from standardwebhooks.webhooks import Webhook

from cashout_connection.proxy import connection_fault, http_session
from cashout_connection.tls import client_context
from cashout_notifier.common.jobs import JobResult
from cashout_notifier.common.settings import Settings
from cashout_notifier.webhooks.deliveries import Delivery
from cashout_runtime.logs import log
from cashout_runtime.trace_context import http_headers
from cashout_runtime.tracing import Spans

_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
_MIN_PAUSE_SECONDS = 1
_MAX_RETRY_AFTER_SECONDS = 3600


class _Failure(NamedTuple):
    error: str
    """What went wrong. It leaves out the URL, which may contain a secret."""
    status: int | None = None
    retry_after_seconds: float = 0


class WebhookSender:
    def __init__(self, settings: Settings) -> None:
        assert settings.webhook_url
        self._url = str(settings.webhook_url)
        self._signers = [Webhook(each.get_secret_value()) for each in settings.webhook_secret]
        self._timeout_seconds = settings.webhook_timeout_seconds
        self._retry_schedule_seconds = settings.webhook_retry_seconds
        self._tls = client_context(settings.tls_strict)
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def send(self, delivery: Delivery) -> JobResult:
        with Spans("webhook", SpanKind.CLIENT) as spans:
            traceparent = spans.start(delivery.traceparent, event_id=delivery.event_id)
            if failure := await self._post(delivery, traceparent):
                spans.fail(failure.error)
                return self._after_failure(delivery, failure)
        return JobResult(delivery.event_id, "delivered")

    def _after_failure(self, delivery: Delivery, failure: _Failure) -> JobResult:
        event_id, (error, status, retry_after_seconds) = delivery.event_id, failure
        if status == HTTPStatus.GONE:
            log.error("webhooks stopped until `cashout redrive`", event_id=event_id, error=error)
            return JobResult(event_id, "given_up", error, pause_seconds=math.inf)
        pause_seconds = max(retry_after_seconds, _MIN_PAUSE_SECONDS) if status in _OVERLOADED else 0
        if delivery.tries >= len(self._retry_schedule_seconds):
            log.error("webhook given up", event_id=event_id, error=error)
            return JobResult(event_id, "given_up", error, pause_seconds=pause_seconds)
        log.info("webhook failed", event_id=event_id, error=error)
        scheduled_seconds = self._retry_schedule_seconds[delivery.tries] * random.uniform(1, 1.2)
        retry_seconds = max(scheduled_seconds, retry_after_seconds)
        return JobResult(event_id, "waiting", error, retry_seconds, pause_seconds)

    async def _post(self, delivery: Delivery, traceparent: str) -> _Failure | None:
        self._session = self._session or http_session()
        now, body = datetime.now(UTC), delivery.body.decode()
        signatures = [signer.sign(delivery.event_id, now, body) for signer in self._signers]
        headers = http_headers(traceparent) | {
            "content-type": "application/json",
            "webhook-id": delivery.event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signatures),
        }
        try:
            async with (
                asyncio.timeout(self._timeout_seconds),
                self._session.post(
                    self._url,
                    data=delivery.body,
                    headers=headers,
                    ssl=self._tls,
                    allow_redirects=False,
                ) as response,
            ):
                if 200 <= (status := response.status) < 300:
                    return None
                return _Failure(f"HTTP {status}", status, retry_after_seconds(response.headers))
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return _Failure(connection_fault(error) or type(error).__name__)


def retry_after_seconds(headers: Mapping[str, str]) -> float:
    """Return the wait that `Retry-After` asks for, up to a limit, or 0 if it is unreadable."""
    asked = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        seconds = float(asked)
    elif until := _http_date(asked):
        # The date is on the receiver's clock, and so is its `Date` header.
        now = _http_date(headers.get("Date", "")) or datetime.now(UTC)
        seconds = (until - now).total_seconds()
    else:
        return 0
    return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)


def _http_date(text: str) -> datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)
