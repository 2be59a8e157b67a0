import asyncio

from tests.unit.client.world import (
    BET,
    OFFER,
    SILENCE,
    World,
    applied,
    bet,
    on_virtual_time,
    order,
    reply,
)

STEPS = [("4.00", "9.00")]


def event(version, kind, **fields):
    return {"type": kind, "bet_id": BET, "bet_version": version, "bet": {}, **fields}


def with_wallet(state):
    return bet(1) | {"wallet": {"state": state, "credited": "7.60"}}


async def start_placing(client):
    task = asyncio.create_task(client.place_order(BET, STEPS))
    await asyncio.sleep(0.01)
    (order_id,) = client.state.order_requests
    return task, order_id


@on_virtual_time
async def test_an_order_is_saved_before_it_is_sent_and_is_pending_new_until_it_is_answered():
    world = World(PUT=[applied("working", after=1)])
    async with world.client() as client:
        placing, order_id = await start_placing(client)
        assert order_id.encode() in b"".join(await world.storage.load("a1"))
        assert client.state.order_requests[order_id].phase == "pending_new"
        assert (await placing).order.state == "working"
    assert await world.storage.load("a1") == []


@on_virtual_time
async def test_with_no_room_to_save_an_order_is_not_sent_but_a_cancel_is():
    async def full(*_):
        raise OSError("no space left")

    world = World()
    world.storage.save = full
    async with world.client() as client:
        assert (await client.place_order(BET, STEPS)).reason == "storage_failed"
        assert (await client.cancel_order(BET, "o1")).phase == "applied"
    assert world.to("PUT") == []


@on_virtual_time
async def test_silence_ends_in_unknown_and_a_restart_resends_the_same_order():
    world = World(PUT=[SILENCE])
    async with world.client() as first:
        lost = await first.place_order(BET, STEPS, expires_at="2001-01-02T00:00:00Z")
    assert (lost.phase, len(world.to("PUT"))) == ("unknown", 8)

    world.script["PUT"] = [applied("filled")]
    async with world.client() as second:
        assert (await second.retry_order(lost.command.order_id)).order.state == "filled"
    assert len({(call.path, str(call.body)) for call in world.to("PUT")}) == 1


@on_virtual_time
async def test_a_second_tap_here_or_in_another_process_makes_no_second_order():
    world = World(PUT=[applied("working", after=1)])
    async with world.client() as one, world.client() as other:
        await asyncio.sleep(1)
        placing, order_id = await start_placing(one)
        taps = await asyncio.gather(placing, *(c.place_order(BET, STEPS) for c in (one, other)))
        assert list(other.state.order_requests) == [order_id]
    assert {tap.command.order_id for tap in taps} == {c.key for c in world.to("PUT")} == {order_id}


@on_virtual_time
async def test_a_cancel_stops_an_unanswered_placement_from_being_resent_even_after_a_restart():
    world = World(PUT=[SILENCE], DELETE=[reply(401, {"reason": "unauthorized"})])
    async with world.client() as first:
        _, order_id = await start_placing(first)
        assert (await first.cancel_order(BET, order_id)).phase == "unknown"

    world.script["DELETE"] = [applied("canceled")]
    async with world.client() as second:
        assert (await second.retry_order(order_id)).order.state == "canceled"
    assert len(world.to("PUT")) == 1
    assert await world.storage.load("a1") == []


@on_virtual_time
async def test_a_late_answer_to_the_placement_does_not_hide_the_cancel():
    world = World(PUT=[applied("working", after=1)], DELETE=[SILENCE])
    async with world.client() as client:
        placing, order_id = await start_placing(client)
        canceling = asyncio.create_task(client.cancel_order(BET, order_id))
        await placing
        assert client.state.order_requests[order_id].phase == "pending_cancel"
    assert (await canceling).phase == "unknown"


@on_virtual_time
async def test_an_unknown_cancel_is_resent_on_reconnect_and_ends_when_the_bet_shows_the_fill():
    world = World(DELETE=[SILENCE], check=[SILENCE])
    async with world.client() as client:
        await client.cancel_order(BET, "o1")
        partly = event(2, "order.changed", order=order("o1", "partially_filled"))
        await world.push({"type": "stream.ready"}, partly)
        assert len(world.to("DELETE")) == 9
        assert client.state.order_requests["o1"].phase == "pending_cancel"
        await world.push(event(3, "order.changed", order=order("o1", "filled")))
        assert client.state.order_requests == {}
        assert [each.state for each in client.state.bets[BET].orders] == ["filled"]
    assert await world.storage.load("a1") == []


@on_virtual_time
async def test_a_steps_event_does_not_end_a_tap_even_with_the_taps_key():
    world = World(send=[SILENCE])
    async with world.client() as client:
        tap = asyncio.create_task(client.cash_out(OFFER))
        await asyncio.sleep(1)
        ours = {"idempotency_key": world.to("send")[0].key, "correlation_id": "c1"}
        await world.push(event(2, "cashout.committed", order_id="o1", **ours))
    assert (await tap).phase == "unknown"


@on_virtual_time
async def test_a_transfer_is_read_from_the_bet_and_outlives_a_slower_snapshot():
    slow = reply(200, {"bets": [with_wallet("in_progress")]}, after=1)
    world = World(list=[slow], check=[reply(200, with_wallet("confirmed")), SILENCE])
    async with world.client() as client:
        await asyncio.sleep(0.1)
        await world.push({"type": "transfer.confirmed", "bet_id": BET, "bet_version": 1})
        await asyncio.sleep(2)
        await world.push(event(2, "bet.amended", wallet_delta="0.00"))
        assert client.state.bets[BET].wallet.state == "confirmed"
        await world.push(event(3, "cashout.committed", wallet_delta="0.10"))
        assert client.state.bets[BET].wallet.state == "in_progress"
