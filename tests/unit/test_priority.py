"""Background work gives way to customers."""

import asyncio
from types import SimpleNamespace

import pytest

from cashout_commit.batch import priority
from cashout_commit.batch.priority import Priority, PriorityGate, up_to_legs
from cashout_runtime.loops import Loop


@pytest.mark.parametrize(("leg_count", "taken"), [(1, 64), (3, 21), (50, 1), (100, 1)])
def test_a_batch_stays_within_its_legs_but_is_never_empty(leg_count, taken):
    bets = (SimpleNamespace(bet_id=n, leg_count=leg_count) for n in range(100))
    assert len(up_to_legs(bets, 64)) == taken


async def test_bulk_waits_until_a_taps_answer_is_published(monkeypatch):
    monkeypatch.setattr(priority, "_MAX_GIVE_WAY_SECONDS", 60)
    steps, publishing, published = [], asyncio.Event(), asyncio.Event()

    async def publish():
        publishing.set()
        await published.wait()
        steps.append("published")

    async def bulk():
        await gate.give_way()
        steps.append("bulk")
        relay.stop()

    relay = Loop("relay", publish, idle_seconds=60)
    gate = PriorityGate(relay.is_busy)
    async with gate.enter(Priority.COMMANDS, full=False):
        steps.append("decided")
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(relay.run())
        tasks.create_task(bulk())
        await publishing.wait()
        published.set()
    assert steps == ["decided", "published", "bulk"]


async def test_bulk_goes_on_though_the_relay_never_rests():
    gate = PriorityGate(lambda: True)
    async with gate.enter(Priority.COMMANDS, full=False):
        await asyncio.wait_for(gate.give_way(), 30)
