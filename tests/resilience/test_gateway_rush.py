"""More customers come at once than a gateway takes. It sheds the excess, and they come back."""

import asyncio
import resource
from collections import Counter

import aiohttp
import psutil
import pytest

from cashout_client import CashoutClient, FileStorage, HttpTransport, RetryPolicy
from cashout_store.database import Database
from cashout_store.errors import StoreDownError
from tests.support.customer import bearer
from tests.support.identity import signed
from tests.support.waiting import eventually_async

SOCKETS, AT_ONCE = 5000, 1000
TRY_LATER = 1013


@pytest.fixture
def engine(new_engine):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 4 * SOCKETS), most_files))
    return new_engine("gateway")


def session(gateway):
    return aiohttp.ClientSession(gateway.url, connector=aiohttp.TCPConnector(limit=0))


async def test_a_rush_of_reads_is_shed_and_is_not_taken_for_an_outage(engine):
    gateway, key = engine.replica("gateway"), engine.settings["CASHOUT_JWT_KEY"]

    async def read(http):
        async with http.get("/v1/bets", headers=bearer(signed(key))) as answer:
            return answer.status, (await answer.json()).get("reason")

    async with session(gateway) as http:
        answers = Counter(await asyncio.gather(*(read(http) for _ in range(2 * AT_ONCE))))
        assert answers.keys() == {(200, None), (503, "overloaded")}
        assert await read(http) == (200, None)
    assert "pass failed" not in gateway.output()


async def test_a_client_that_finds_the_replica_full_connects_once_there_is_room(engine, tmp_path):
    gateway, key = engine.replica("gateway"), engine.settings["CASHOUT_JWT_KEY"]
    close_codes, sockets = [], []

    class Transport(HttpTransport):
        async def listen(self, on_frame):
            close_codes.append(await super().listen(on_frame))
            return close_codes[-1]

    async def connect(http):
        socket = await http.ws_connect("/v1/stream", headers=bearer(signed(key)))
        assert (await socket.receive_json())["type"] == "stream.ready"
        sockets.append(socket)
        return asyncio.create_task(drain(socket))

    async def drain(socket):
        async for _ in socket:
            pass

    async with session(gateway) as http:
        readers = []
        while len(sockets) < SOCKETS:
            readers += await asyncio.gather(*(connect(http) for _ in range(AT_ONCE)))
        async with CashoutClient(
            Transport(gateway.url, signed(key, sub="late")),
            account="late",
            storage=FileStorage(tmp_path),
            retry=RetryPolicy(cap_seconds=1),
        ) as late:
            await eventually_async(lambda: TRY_LATER in close_codes, "a refusal")
            assert gateway.problems() == {}
            assert psutil.Process(gateway.pid).memory_info().rss < 300 * 2**20
            await sockets[0].close()
            await eventually_async(lambda: late.state.connection == "live", "a connection")
        await asyncio.gather(*(socket.close() for socket in sockets), *readers)


async def test_an_exhausted_pool_is_named_as_such(servers):
    async with Database(servers.database_url, connections=1) as database, database.transaction({}):
        with pytest.raises(StoreDownError, match="connections to PostgreSQL are in use"):
            async with database.transaction():
                pass
