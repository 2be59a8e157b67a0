"""The sportsbook's side of the demo: plain JSON over Kafka, and a webhook receiver."""

import json
import socket
import time
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic
from cashout_kafka.publisher import Publisher
from cashout_kafka.readers import Tail
from cashout_kafka.records import Outgoing, Record
from cashout_local.demo.narrator import Json, WrongAnswerError

TIMEOUT_SECONDS = 45


class Sportsbook:
    def __init__(self, settings: KafkaSettings) -> None:
        self.publisher = Publisher(settings)
        self.tail = Tail(
            settings,
            {
                Topic.QUOTES: self._keep_answer,
                Topic.RESULTS: self._keep_answer,
                Topic.EVENTS: self._keep_event,
            },
        )
        self._answers: list[Json] = []
        self.events: list[Json] = []
        self.webhooks: list[Json] = []
        """The bodies whose signatures were good."""

    async def price(
        self, market_id: str, odds: Mapping[str, str], status: str = "open", delay: int = 0
    ) -> None:
        update = {
            "type": "market.updated",
            "market_id": market_id,
            "sequence": time.time_ns() // 1000,
            "as_of": datetime.now(UTC).isoformat(),
            "status": status,
            "delay_seconds": delay,
            "selections": [{"selection_id": name, "odds": each} for name, each in odds.items()],
        }
        await self._publish(Topic.MARKETS, market_id, update)

    async def send(self, request: Json) -> str:
        """Send a request, and return its correlation id."""
        topic = Topic.QUOTE_REQUESTS if request["type"] == "quote.request" else Topic.COMMANDS
        correlation_id = str(uuid.uuid4())
        await self._publish(topic, request["bet_id"], request | {"correlation_id": correlation_id})
        return correlation_id

    async def answer(self, correlation_id: str, *, final: bool = False) -> Json:
        def wanted(answer: Json) -> bool:
            skipped = final and answer.get("status") == "pending"
            return answer["correlation_id"] == correlation_id and not skipped

        return await self.first(self._answers, wanted, "answer")

    async def ask(self, request: Json) -> Json:
        return await self.answer(await self.send(request))

    async def first(self, received: list[Json], wanted: Callable[[Json], bool], what: str) -> Json:
        """Read until `received` has a wanted message."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (found := next(filter(wanted, received), None)) is None:
            if time.monotonic() > deadline:
                raise WrongAnswerError(f"no {what} came within {TIMEOUT_SECONDS} seconds")
            await self.tail.read()
        return found

    async def _publish(self, topic: Topic, key: str, message: Json) -> None:
        await self.publisher.publish([Outgoing(topic, key.encode(), json.dumps(message).encode())])

    def _keep_answer(self, record: Record) -> None:
        self._answers.append(json.loads(record.value or b""))

    def _keep_event(self, record: Record) -> None:
        self.events.append(json.loads(record.value or b""))


@asynccontextmanager
async def connected(
    bootstrap: str, listener: socket.socket, webhook_secret: str
) -> AsyncIterator[Sportsbook]:
    """Yield a sportsbook that reads its topics from now on and takes webhooks on `listener`."""

    async def receive(request: web.Request) -> web.Response:
        try:
            event = Webhook(webhook_secret).verify(await request.read(), dict(request.headers))
        except WebhookVerificationError:
            return web.Response(status=401)
        book.webhooks.append(event)
        return web.Response(status=204)

    book = Sportsbook(KafkaSettings(kafka_bootstrap=[bootstrap]))
    async with AsyncExitStack() as opened:
        opened.push_async_callback(book.publisher.close)
        opened.push_async_callback(book.tail.close)
        await book.tail.read()  # Connect before anything is sent, so that no answer is missed.
        application = web.Application()
        application.router.add_post("/", receive)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        opened.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        yield book
