"""How the adapter connects to a stand-in for Betfair, on a clock that the test moves."""

import asyncio
from decimal import Decimal
from types import SimpleNamespace

import pytest

from cashout_feed.betfair import live, login
from cashout_feed.common.changes import FeedError, Unreadable
from cashout_feed.common.settings import Settings
from tests.support.authority import Authority
from tests.support.providers.betfair import Betfair, change, delta
from tests.support.waiting import eventually_async


class Client:
    """Polls as the runner does, and keeps what it was given."""

    def __init__(self, betfair):
        self.seconds, self.odds, self.errors, self.faults = 0, {}, [], []
        unused = {"kafka_bootstrap": "unused:1", "database_url": "postgresql://unused/unused"}
        self.provider = live.BetfairProvider(Settings(**betfair.settings, **unused))

    async def poll(self, times=1):
        for _ in range(times):
            try:
                changes = await self.provider.poll()
            except FeedError as error:
                self.errors.append(str(error))
                continue
            for each in changes:
                if isinstance(each, Unreadable):
                    self.faults.append(each)
                elif each.type == "market.updated":
                    self.odds[each.market_id] = each.selections[0].odds if each.selections else None

    async def until(self, is_done):
        async def probe():
            await self.poll()
            return is_done()

        await eventually_async(probe)

    async def until_up(self):
        await self.until(lambda: self.provider.problem() is None)

    async def until_error(self):
        before = len(self.errors)
        await self.until(lambda: len(self.errors) > before)


@pytest.fixture
def betfair(tmp_path):
    with Betfair(Authority(tmp_path)) as running:
        running.image = [change()]
        yield running


@pytest.fixture
async def client(betfair, monkeypatch):
    betfair.clock = lambda: client.seconds
    for module in (live, login):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=betfair.clock))
    monkeypatch.setattr(live, "_MISSED_HEARTBEATS", 10**6)  # Moving the clock is no silence.
    client = Client(betfair)
    yield client
    await client.provider.close()


async def test_it_subscribes_to_virtual_prices_several_levels_deep(betfair, client):
    levels = [[n, 2 + n, 5] for n in range(10)]
    betfair.image = [change() | {"rc": [{"id": 1, "batl": [[0, 1.02, 1]], "bdatl": levels}]}]
    await client.until_up()
    assert client.odds == {"1.1": Decimal(11)}


@pytest.mark.parametrize("error", ["SUBSCRIPTION_LIMIT_EXCEEDED", "TOO_MANY_REQUESTS"])
async def test_the_wait_after_a_refusal_grows_until_a_whole_image_has_come(betfair, client, error):
    async def is_refused_and_waits(at_least, at_most):
        await client.until_error()
        connections = betfair.connections
        client.seconds += at_least - 0.1
        await client.poll(times=2)
        assert betfair.connections == connections
        assert f"refused us: {error}. The next try is in" in client.provider.problem()
        client.seconds += at_most - at_least + 0.2

    betfair.errors = [error]
    await is_refused_and_waits(15, 30)

    betfair.silent = True  # The subscription is accepted, but no image follows.
    await client.until(lambda: len(betfair.subscriptions) == 2)
    betfair.cut_connection()
    await client.until_error()
    betfair.silent, betfair.errors = False, [error]
    client.seconds += 15
    await is_refused_and_waits(30, 60)

    await client.until_up()
    client.seconds += 15
    betfair.errors = [error]
    betfair.cut_connection()
    await client.until_error()
    await is_refused_and_waits(15, 30)
    await client.until_up()


async def test_a_cut_is_mended_at_once_unless_the_connection_was_new(betfair, client):
    await client.until_up()
    client.seconds += 15
    betfair.cut_connection()
    await client.until_error()
    await client.until_up()
    betfair.cut_connection()
    await client.until_error()
    await client.poll(times=2)
    assert betfair.connections == 2


async def test_the_session_is_kept_alive_so_a_later_connection_needs_no_login(betfair, client):
    await client.until_up()
    for count in (1, 2, 3):
        client.seconds += 16 * 60
        await client.until(lambda count=count: betfair.keep_alives == count)
    betfair.cut_connection()
    await client.until_error()
    await client.until_up()
    assert (betfair.logins, betfair.keep_alives, len(client.errors)) == (1, 3, 1)


async def test_a_session_that_has_ended_leaves_the_stream_up_and_is_replaced(betfair, client):
    await client.until_up()
    betfair.sessions.clear()
    client.seconds += 16 * 60
    await client.until(lambda: betfair.keep_alives and len(asyncio.all_tasks()) == 1)
    betfair.send(delta(lay=3))
    await client.until(lambda: client.odds == {"1.1": 3})
    assert client.errors == []
    betfair.cut_connection()
    await client.until_error()
    await client.until_up()
    assert (betfair.logins, len(client.errors)) == (2, 1)


def test_a_country_has_its_own_keep_alive():
    url = login.keep_alive_url("https://identitysso-cert.example.it/api/certlogin")
    assert url == "https://identitysso.example.it/api/keepAlive"


async def test_a_waiting_market_is_asked_for_again_with_no_break_for_the_others(betfair, client):
    betfair.image = [change(), delta("1.2")]
    await client.until_up()
    await client.poll(times=2)
    assert (client.odds, len(betfair.subscriptions)) == ({"1.1": 2, "1.2": None}, 1)
    betfair.image = [change(), change("1.2")]
    client.seconds += 60
    await client.until(lambda: client.odds["1.2"])
    client.seconds += 60
    await client.poll(times=2)
    assert (betfair.connections, len(betfair.subscriptions), client.errors) == (1, 2, [])


async def test_a_line_that_cannot_be_read_is_reported_and_brings_a_new_image(betfair, client):
    await client.until_up()
    client.seconds += 15
    betfair.image = [change(lay=3)]
    betfair.send_line(b'{"op":"mcm","pt":1,"mc":[{"id":"1.1","r')
    await client.until(lambda: client.odds == {"1.1": 3})
    assert "clk" not in betfair.subscriptions[1]
    assert [fault.where for fault in client.faults] == ["a message"]
