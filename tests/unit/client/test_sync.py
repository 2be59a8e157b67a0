import asyncio

import pytest

from tests.unit.client.gateway import (
    BET,
    COMMITTED,
    OFFER,
    TIMEOUT,
    FakeGateway,
    bet,
    on_virtual_time,
    reply,
)

COMMITTED_CASHOUT = {
    "cashout_id": "x1",
    "cashout_stake": "10.00",
    "amount": "19.00",
    "currency": "EUR",
    "committed_at": "2026-12-25T12:00:00Z",
}
READY = {"type": "stream.ready"}


def event(version, remaining):
    summary = {"remaining_stake": remaining}
    return {"type": "cashout.committed", "bet_id": BET, "bet_version": version, "bet": summary}


def price(amount):
    return {"type": "bet.indicative"} | bet(1, amount)


def shown(client):
    now = client.state.bets[BET]
    return now.bet_version, str(now.remaining_stake), str(now.indicative.amount)


@on_virtual_time
async def test_a_reversal_restores_the_stake_and_its_cashout_is_no_longer_the_last():
    gateway, paid = FakeGateway(check=[TIMEOUT]), COMMITTED_CASHOUT
    async with gateway.client() as client:
        await asyncio.sleep(0.5)
        await gateway.push(event(2, "0.00") | {"cashout": paid})
        assert client.state.bets[BET].last_cashout
        undone = {"type": "cashout.reversed", "cashout_id": paid["cashout_id"]}
        await gateway.push(event(3, "10.00") | undone)
        assert (shown(client)[1], client.state.bets[BET].last_cashout) == ("10.00", None)


@on_virtual_time
async def test_it_is_live_only_once_a_snapshot_has_followed_the_subscription():
    gateway = FakeGateway(list=[reply(200, {"bets": []}, after=1)])
    async with gateway.client() as client:
        seen = []
        client.subscribe(lambda state: seen.append((state.connection, len(gateway.calls))))
        await asyncio.sleep(0.5)
        await gateway.push(READY)
        await asyncio.sleep(3)
        await gateway.push(4401)
    assert seen[:-1] == [("connecting", 1), ("connecting", 2), ("live", 2), ("unauthorized", 2)]


@on_virtual_time
async def test_an_event_clears_the_old_value_and_a_late_one_changes_nothing():
    gateway = FakeGateway(check=[TIMEOUT])
    async with gateway.client() as client:
        await gateway.push(READY, event(2, "6.00"), event(1, "10.00"), price("19.00"))
        assert shown(client) == (2, "6.00", "None")


@on_virtual_time
async def test_a_gap_is_filled_from_a_snapshot_and_is_not_live_until_then():
    gateway = FakeGateway(check=[reply(503)])
    async with gateway.client() as client:
        await gateway.push(READY)
        gateway.script["list"] = [reply(503), reply(200, {"bets": [bet(4)]})]
        await gateway.push(event(3, "1.00"))
        assert (client.state.connection, shown(client)) == ("reconnecting", (1, "10.00", "19.00"))
        await asyncio.sleep(1)
        assert (client.state.connection, shown(client)) == ("live", (4, "10.00", "19.00"))


@pytest.mark.parametrize(
    ("frame", "expected"),
    [(price("21.00"), (1, "10.00", "21.00")), (event(2, "6.00"), (2, "6.00", "None"))],
)
@on_virtual_time
async def test_a_slow_snapshot_does_not_undo_what_was_pushed_meanwhile(frame, expected):
    gateway = FakeGateway(check=[TIMEOUT])
    async with gateway.client() as client:
        await gateway.push(READY)
        gateway.script["list"] = [reply(200, {"bets": [bet(1)]}, after=1)]
        await gateway.push({"type": "stream.resync"}, frame)
        await asyncio.sleep(2)
        assert shown(client) == expected


@on_virtual_time
async def test_the_slow_timer_reads_every_page_and_logs_what_push_missed(caplog):
    gateway = FakeGateway()
    async with gateway.client() as client:
        await gateway.push(READY)
        first = {"bets": [bet(1, bet_id="b2")], "next_cursor": "a+b"}
        gateway.script["list"] = [reply(200, first), reply(200, {"bets": [bet(2)]})]
        await asyncio.sleep(31)
        assert (list(client.state.bets), shown(client)[0]) == (["b2", BET], 2)
    assert gateway.to("list")[-1].path.endswith("cursor=a%2Bb")
    assert "snapshot_differs" in caplog.text


@on_virtual_time
async def test_an_unknown_outcome_is_looked_up_after_a_snapshot_and_resent_after_a_reconnect():
    gateway = FakeGateway(send=[reply(500)])
    async with gateway.client() as client:
        await client.cash_out(OFFER)
        gateway.calls.clear()
        await asyncio.sleep(30)
        assert [call.route for call in gateway.calls] == ["list", "ask"]
        gateway.script["send"] = [COMMITTED]
        await gateway.push(READY)
        assert client.state.operations[BET].phase == "committed"
