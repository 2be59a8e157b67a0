"""A stand-in for Sportradar on loopback: its API, and its producers on a real RabbitMQ."""

import asyncio
import re
import ssl
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import aio_pika
from aiohttp import web

from cashout_local.stack.ports import HOST
from tests.support.providers import uof
from tests.support.providers.rabbitmq import EXCHANGE, running_rabbitmq
from tests.support.providers.stand_in import StandIn, now_ms

TOKEN = "the-access-token"
VHOST = "/unifiedfeed/77"
PATHS = {uof.LIVE: "liveodds", uof.PREMATCH: "pre"}

_ALIVE_SECONDS = 0.25
_WINDOW_MINUTES = 600
_ABOUT_ODDS = ("odds_change", "bet_stop")
_LOGINS = {TOKEN: "", "producer": "password"}


class Request(NamedTuple):
    producer: int
    query: dict


class Sent(NamedTuple):
    at_ms: int
    producer: int
    kind: str
    event_id: str
    xml: str


class Sportradar(StandIn):
    def reset(self):
        self.requests, self.history, self.silent = [], [], set()
        self.completes_recoveries = self.keeps_history = True
        self.recovery_status, self.recovery_seconds, self.refusals = 202, 0, 0
        self.home_team, self.start_time = "North End", None
        self.probabilities, self.asked_for = {}, []
        """By event, the markets in the probabilities API, or its status. And who was asked for."""
        self._subscribed = set()

    @property
    def settings(self):
        return {
            "feed": "uof",
            "feed_ca_file": self.authority.ca_file,
            "tls_strict": False,
            "uof_token": TOKEN,
            "uof_api_url": f"{self._api_url}/v1",
            "uof_amqp_url": f"amqps://{HOST}:{self._proxy_port}",
        }

    def send(self, *messages, node="-"):
        """Publish event messages. Each is kept, to be sent again in a recovery."""
        self.call(self.publish(messages, node))

    def complete(self, request):
        """Send what the request asks for, and then `snapshot_complete`."""
        self.call(self._complete(request))

    def restart(self, producer, messages):
        """The producer restarts, so it is unsubscribed. Its recovery will send these messages."""
        self.history += [Sent(now_ms(), producer, *_HEAD.match(m).group(1, 3), m) for m in messages]
        self._subscribed.discard(producer)

    def cut_connections(self):
        self.call(self._cut())

    async def serve(self):
        self.reset()
        self.alives_sent, self._connections = 0, set()
        self.auth_url = await self.serve_http(self._authorise)
        self._api_url = await self.serve_http(self._answer, self.server_tls())
        self._proxy_port = await self.serve_tcp(self._relay)

    async def connect(self, port):
        self._rabbitmq_port, self._publishing = port, asyncio.Lock()
        await self._open_exchange()
        self._alives = asyncio.create_task(self._send_alives())

    async def _open_exchange(self):
        tls = ssl.create_default_context(cafile=self.authority.ca_file)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        url = f"amqps://producer:password@{HOST}:{self._rabbitmq_port}/{VHOST}"
        self._connection = await aio_pika.connect(url, ssl_context=tls)
        channel = await self._connection.channel(publisher_confirms=False)
        self._exchange = await channel.get_exchange(EXCHANGE)

    async def disconnect(self):
        self._alives.cancel()
        await self._cut()
        await self._connection.close()

    async def publish(self, messages, node="-"):
        for xml in messages:
            kind, product, event_id = _HEAD.match(xml).groups()
            sent = Sent(now_ms(), int(product), kind, event_id, xml)
            if self.keeps_history and node == "-":
                self.history.append(sent)
            if sent.producer not in self.silent:
                await self._publish(xml, uof.routing_key(kind, event_id, node))

    async def _publish(self, xml, key):
        """RabbitMQ can drop a publisher whose message meets a queue that is being deleted."""
        async with self._publishing:
            while True:
                message = aio_pika.Message(xml.replace("{now}", str(now_ms())).encode())
                with suppress(*aio_pika.exceptions.CONNECTION_EXCEPTIONS):
                    return await self._exchange.publish(message, key, mandatory=False)
                await self._connection.close()
                await self._open_exchange()

    async def _send_alives(self):
        while True:
            for producer in PATHS.keys() - self.silent:
                alive = uof.system("alive", producer, subscribed=int(producer in self._subscribed))
                await self._publish(alive, uof.routing_key("alive", None))
            self.alives_sent += 1
            await asyncio.sleep(_ALIVE_SECONDS)

    async def _complete(self, request):
        node, after_ms = request.query["node_id"], int(request.query.get("after", 0))
        request_id = request.query["request_id"]
        for sent in list(self.history):
            # Without `after` there are only the current odds, and no settlements or cancels.
            is_wanted = sent.at_ms >= after_ms if after_ms else sent.kind in _ABOUT_ODDS
            if sent.producer == request.producer and is_wanted:
                xml = sent.xml.replace(" timestamp=", f' request_id="{request_id}" timestamp=', 1)
                await self._publish(xml, uof.routing_key(sent.kind, sent.event_id, node))
                await asyncio.sleep(0)  # Other producers go on sending during a recovery.
        done = uof.system("snapshot_complete", request.producer, request_id=request_id)
        await self._publish(done, uof.routing_key("snapshot_complete", None, node))

    async def _answer(self, request):
        if request.headers.get("x-access-token") != TOKEN:
            self.refusals += 1
            return web.Response(status=403)
        path = request.path.removeprefix("/v1/")
        for producer, name in PATHS.items():
            if (request.method, path) == ("POST", f"{name}/recovery/initiate_request"):
                return web.Response(status=await self._recover(producer, dict(request.query)))
        if found := re.fullmatch(r"probabilities/([^/]+)", path):
            self.asked_for.append(found[1])
            if isinstance(markets := self.probabilities.get(found[1], 404), int):
                return web.Response(status=markets)
            xml = uof.probabilities(*markets, event_id=found[1], timestamp=now_ms())
            return web.Response(text=xml)
        if found := re.fullmatch(r"sports/en/sport_events/(.+)/fixture\.xml", path):
            return web.Response(
                text=uof.fixture(found[1], self.home_team, start_time=self.start_time)
            )
        return web.Response(text=_DOCUMENTS.get(path), status=200 if path in _DOCUMENTS else 404)

    async def _recover(self, producer, query):
        """Return the HTTP status. Only an accepted request subscribes the customer."""
        self.requests.append(asked := Request(producer, query))
        is_too_old = int(query.get("after", now_ms())) < now_ms() - _WINDOW_MINUTES * 60_000
        status = 403 if is_too_old else self.recovery_status
        await asyncio.sleep(self.recovery_seconds)
        if status == 202:
            self._subscribed.add(producer)
            if self.completes_recoveries:
                await self._complete(asked)
        return status

    async def _authorise(self, request):
        """RabbitMQ asks this. A customer may only declare a server-named queue, and bind it."""
        asked = await request.post()
        if request.path == "/user":
            allowed = _LOGINS.get(asked["username"]) == asked["password"]
        elif request.path == "/resource" and asked["username"] == TOKEN:
            may_read = (asked["name"], asked["permission"]) == (EXCHANGE, "read")
            allowed = may_read or asked["name"].startswith("amq.gen-")
        else:
            allowed = True
        return web.Response(text="allow" if allowed else "deny")

    async def _relay(self, reader, writer):
        async def pipe(source, sink):
            with closing(sink), suppress(OSError):
                while data := await source.read(65536):
                    sink.write(data)
                    await sink.drain()

        self._connections.add(writer)
        far_reader, far_writer = await asyncio.open_connection(HOST, self._rabbitmq_port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))
        self._connections.discard(writer)

    async def _cut(self):
        for writer in self._connections:
            writer.transport.abort()


_HEAD = re.compile(r'<(\w+) product="(\d+)" event_id="([^"]+)"')
_PRODUCERS = [
    uof.element(
        "producer",
        id=id_,
        api_url=f"https://api.invalid/v1/{path}/",
        stateful_recovery_window_in_minutes=_WINDOW_MINUTES,
    )
    for id_, path in PATHS.items()
]
_DOCUMENTS = {
    "users/whoami.xml": uof.element("bookmaker_details", bookmaker_id=77),
    "descriptions/producers.xml": uof.element("producers", *_PRODUCERS),
    "descriptions/en/markets.xml": uof.DESCRIPTIONS,
    "descriptions/en/variants.xml": uof.element("variant_descriptions"),
}


@contextmanager
def running_sportradar(directory, authority):
    with (
        Sportradar(authority) as sportradar,
        running_rabbitmq(directory, VHOST, sportradar.auth_url, authority) as port,
    ):
        sportradar.call(sportradar.connect(port))
        try:
            yield sportradar
        finally:
            sportradar.call(sportradar.disconnect())
