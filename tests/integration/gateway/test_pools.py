"""No caller takes more than its share of a pool, and a full pool refuses the excess."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from cashout_gateway.common import pools
from cashout_gateway.common.pools import Pool, SharedDatabase
from cashout_gateway.common.problems import ProblemError
from cashout_store.database import Database


def refusal_by(pool, caller):
    with pytest.raises(ProblemError) as refusal, pool.hold(caller):
        pass
    return refusal.value.problem.status, refusal.value.problem.reason


def test_a_caller_gets_its_share_and_a_full_pool_refuses_everyone():
    pool = Pool("things", size=3, share=2)
    for _ in range(2):  # The second round needs all that the first gave back.
        with pool.hold("greedy"), pool.hold("greedy"):
            assert refusal_by(pool, "greedy") == (429, "rate_limited")
            with pool.hold("other"):
                assert refusal_by(pool, "late") == (503, "overloaded")


def test_the_more_are_refused_the_later_each_is_told_to_return():
    pool = Pool("things", size=0, share=1)
    waits = [int(pool.shed().response().headers["Retry-After"]) for _ in range(10_000)]
    assert set(waits) == set(range(1, 31))


async def test_a_caller_waits_for_its_own_connections_and_leaves_the_rest_to_others(
    engine, monkeypatch
):
    async def is_shed(caller):
        with monkeypatch.context() as patch:
            patch.setattr(pools, "_READ_WAIT_SECONDS", 0.01)
            with pytest.raises(ProblemError) as refusal:
                await read(caller)
        return refusal.value.problem.reason == "overloaded"

    async def read(caller):
        async with shared.transaction(caller):
            pass

    async with Database(engine.database_url) as database:
        shared = SharedDatabase("reads", database, connections=2, share=1)
        async with AsyncExitStack() as held:
            await held.enter_async_context(shared.transaction("greedy"))
            assert await is_shed("greedy")
            waiting = asyncio.gather(*(read("greedy") for _ in range(10)))
            await held.enter_async_context(shared.transaction("other"))
            assert await is_shed("late")
            assert not waiting.done()
        await waiting
