"""Sending webhooks, signed as Standard Webhooks describes."""

import asyncio
import random
from datetime import UTC, datetime

import aiohttp
from opentelemetry.trace import SpanKind
from prometheus_client import Counter
from standardwebhooks.webhooks import Webhook

from cashout_notifier import deliveries
from cashout_notifier.deliveries import Delivery, Try
from cashout_notifier.settings import Settings
from cashout_runtime.logs import log
from cashout_runtime.tracing import Spans
from cashout_store.database import Database, retry_races

_AT_ONCE = 64
_LEASE_MARGIN_SECONDS = 5

_TRIES = Counter("cashout_webhook_tries", "Webhook calls, by the state that they led to", ["state"])


class WebhookSender:
    def __init__(self, database: Database, settings: Settings) -> None:
        assert settings.webhook_url
        assert settings.webhook_secret
        self._database = database
        self._url = str(settings.webhook_url)
        self._signer = Webhook(settings.webhook_secret.get_secret_value())
        self._timeout_seconds = settings.webhook_timeout_seconds
        self._waits = settings.webhook_retry_seconds
        self._session: aiohttp.ClientSession | None = None

    async def send_due(self) -> bool:
        async with self._database.transaction() as connection:
            lease_seconds = self._timeout_seconds + _LEASE_MARGIN_SECONDS
            due = await deliveries.claim(connection, _AT_ONCE, lease_seconds)
        if due:
            await self._record(await asyncio.gather(*map(self._try, due)))
        return len(due) == _AT_ONCE

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _try(self, delivery: Delivery) -> Try:
        with Spans("webhook", SpanKind.CLIENT) as spans:
            traceparent = spans.start(delivery.traceparent, event_id=delivery.event_id)
            if error := await self._post(delivery, traceparent):
                spans.fail(error)
        if error is None:
            return Try(delivery.event_id, "delivered")
        if delivery.tries >= len(self._waits):
            log.error("webhook given up", event_id=delivery.event_id, error=error)
            return Try(delivery.event_id, "given_up", error)
        log.info("webhook failed", event_id=delivery.event_id, error=error)
        wait_seconds = self._waits[delivery.tries] * random.uniform(1, 1.2)
        return Try(delivery.event_id, "waiting", error, wait_seconds)

    async def _post(self, delivery: Delivery, traceparent: str) -> str | None:
        """What went wrong, if anything. Never the URL, which may hold a secret."""
        self._session = self._session or aiohttp.ClientSession()
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "traceparent": traceparent,
            "webhook-id": delivery.event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(delivery.event_id, now, delivery.body.decode()),
        }
        try:
            async with (
                asyncio.timeout(self._timeout_seconds),
                self._session.post(
                    self._url, data=delivery.body, headers=headers, allow_redirects=False
                ) as response,
            ):
                return None if 200 <= response.status < 300 else f"HTTP {response.status}"
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return type(error).__name__

    @retry_races
    async def _record(self, tries: list[Try]) -> None:
        async with self._database.transaction() as connection:
            await deliveries.record(connection, tries)
        for attempt in tries:
            _TRIES.labels(attempt.state).inc()
