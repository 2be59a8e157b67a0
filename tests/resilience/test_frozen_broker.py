"""One broker of three is frozen. It takes connections and requests, and answers none."""

import asyncio

import pytest

from cashout_client.backend import Engine
from cashout_connection.settings import KafkaSettings
from cashout_local.scratch import Servers
from cashout_local.stack import Kafka, Postgres
from tests.support.engine import frozen, running_engine
from tests.support.waiting import eventually

# A consumer's request timeout follows its session's, so waiting one out would fail the test.
LONG_SESSION = {"kafka_session_timeout_seconds": 300}


@pytest.fixture
def cluster(tmp_path):
    cluster = Kafka(tmp_path, 3)
    cluster.start()
    yield cluster
    cluster.kill()


@pytest.fixture
def engine(cluster, tmp_path):
    settings = LONG_SESSION | {"topic_partitions": 3, "topic_replication": 3}
    with Postgres(tmp_path) as postgres:
        servers = Servers(cluster.bootstrap, postgres.url)
        with running_engine(servers, tmp_path, **settings) as engine:
            yield engine


async def test_cashouts_and_events_go_on_without_a_request_timing_out(cluster, engine):
    client = engine.client
    market_id = client.open_market()
    bets = [client.place(market_id) for _ in range(12)]
    settings = KafkaSettings(
        kafka_bootstrap=cluster.bootstrap, topic_prefix=client.prefix, **LONG_SESSION
    )

    async def read(events, count):
        async with asyncio.timeout(60):
            return [(await anext(events)).type for _ in range(count)]

    async def cash_out(backend, bet):
        async with asyncio.timeout(60):
            offer = await backend.quote(bet["bet_id"], bet["account_id"])
            while offer.type != "quote.offered":
                offer = await backend.quote(bet["bet_id"], bet["account_id"])
            return (await backend.cash_out(offer, "tap")).status

    def is_in_sync():
        topics = client.admin.list_topics(timeout=10).topics.values()
        return all(len(p.isrs) == 3 for topic in topics for p in topic.partitions.values())

    async with Engine(settings) as backend:
        events = backend.events(f"{client.prefix}.wallet")
        await read(events, len(bets))
        await asyncio.to_thread(eventually, is_in_sync)
        with frozen(cluster.nodes[0]):
            statuses = await asyncio.gather(*(cash_out(backend, bet) for bet in bets))
            assert statuses == ["committed"] * len(bets)
            assert await read(events, len(bets)) == ["cashout.committed"] * len(bets)
        await events.aclose()
    await asyncio.to_thread(eventually, is_in_sync, timeout=60)
