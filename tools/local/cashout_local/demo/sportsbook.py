"""What the demo's sportsbook receives: the events on Kafka, and the same ones as webhooks."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from cashout_client.backend import Engine, KafkaSettings
from cashout_local.demo.narrator import Json, WrongAnswerError

TIMEOUT_SECONDS = 45


class Sportsbook:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.events: list[Json] = []
        self.webhooks: list[Json] = []
        """The bodies whose signatures were good."""

    async def read_events(self) -> None:
        async for event in self.engine.events(group="demo"):
            self.events.append(json.loads(event.to_json()))


async def wait_for(received: list[Json], bet_id: str, kind: str) -> Json:
    """Return the bet's first event of this kind, once `received` has it."""
    for _ in range(TIMEOUT_SECONDS * 20):
        for event in received:
            if (event["bet_id"], event["type"]) == (bet_id, kind):
                return event
        await asyncio.sleep(0.05)
    raise WrongAnswerError(f"no {kind} came within {TIMEOUT_SECONDS} seconds")


@asynccontextmanager
async def connected(
    bootstrap: str, listener: socket.socket, webhook_secret: str
) -> AsyncIterator[Sportsbook]:
    """Yield a sportsbook that reads its events, and takes webhooks on `listener`."""

    async def receive(request: web.Request) -> web.Response:
        try:
            event = Webhook(webhook_secret).verify(await request.read(), dict(request.headers))
        except WebhookVerificationError:
            return web.Response(status=401)
        book.webhooks.append(event)
        return web.Response(status=204)

    engine = Engine(KafkaSettings(kafka_bootstrap=[bootstrap]), timeout_seconds=TIMEOUT_SECONDS)
    async with engine, AsyncExitStack() as opened:
        book = Sportsbook(engine)
        opened.callback(asyncio.create_task(book.read_events()).cancel)
        application = web.Application()
        application.router.add_post("/", receive)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        opened.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        yield book
