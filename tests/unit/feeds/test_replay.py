import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from cashout_contracts.markets import MarketUpdated
from cashout_feed.common.changes import FeedError
from cashout_feed.common.replay import Replay, Tick
from tests.support import messages


def recorded(at_ms):
    return datetime(2001, 1, 1, tzinfo=UTC) + timedelta(milliseconds=at_ms)


def tick(at_ms, odds="2.00", market_id="m", **fields):
    market = messages.market(market_id, odds, as_of=recorded(at_ms), **fields)
    return Tick(at_ms, (MarketUpdated.model_validate(market),))


class Sink(list):
    async def __call__(self, updates):
        self.extend(updates)


async def test_sequences_rise_flat_out_and_across_a_restart():
    ticks, sent = [tick(0, 2 + n) for n in range(2000)], Sink()
    for _ in range(2):
        await Replay(sent, refresh_seconds=3600).run(ticks, speed=0)
    assert len(sent) == 4000
    assert all(earlier.sequence < later.sequence for earlier, later in pairwise(sent))


async def test_only_changes_are_sent_and_they_carry_the_present_time():
    started, replay = datetime.now(UTC), Replay(sent := Sink(), refresh_seconds=3600)
    await replay.run([tick(0), tick(1), Tick(), tick(2, status="suspended"), tick(10**9)], speed=0)
    assert [update.status for update in sent] == ["open", "suspended", "open"]
    assert all(update.as_of >= started for update in sent)
    assert (replay.progress.messages, replay.progress.updates) == (5, 3)


async def test_a_deduction_happens_when_the_replay_reaches_it():
    before, during = ({"at": recorded(at_ms), "fraction": "0.1"} for at_ms in (-5, 1))
    ticks = [
        tick(0, deductions=[before]),
        *(tick(n, n, deductions=[before, during]) for n in (2, 3)),
    ]
    started = datetime.now(UTC)
    await Replay(sent := Sink(), refresh_seconds=3600).run(ticks, speed=0)
    assert sent[1].deductions == sent[2].deductions
    assert [deduction.at >= started for deduction in sent[2].deductions] == [False, True]


async def test_a_start_is_ahead_until_the_replay_reaches_it_and_keeps_its_place_among_deductions():
    at_the_off = {"at": recorded(700), "fraction": "0.25"}
    ticks = [
        tick(0, starts_at=recorded(600)),
        tick(700, starts_at=recorded(699)),
        tick(750, "3.00", starts_at=recorded(699)),
        tick(800, starts_at=recorded(699), deductions=[at_the_off]),
    ]
    await Replay(sent := Sink(), refresh_seconds=3600).run(ticks, speed=0)
    before, off, in_running, last = sent
    assert before.starts_at > datetime.now(UTC) + timedelta(days=1)
    assert before.as_of - timedelta(microseconds=1) <= off.starts_at == last.starts_at
    assert last.starts_at < last.deductions[0].at <= off.as_of <= in_running.as_of


async def test_a_silence_repeats_open_markets_and_holds_back_what_comes_after_it():
    sent = asyncio.Queue()

    async def send(updates):
        for update in updates:
            sent.put_nowait(update)

    ticks = [tick(0, market_id="over", status="closed"), tick(0), tick(10**9, "9.00")]
    playing = asyncio.create_task(Replay(send, refresh_seconds=0.01).run(ticks, speed=1))
    _closed, first, *repeats = [await sent.get() for _ in range(5)]
    playing.cancel()
    for earlier, later in pairwise([first, *repeats]):
        assert later.as_of > earlier.as_of
        assert later.model_copy(update={"as_of": first.as_of}) == first


async def test_speed_divides_the_recorded_gaps():
    started = datetime.now(UTC)
    await Replay(sent := Sink()).run([tick(5000), tick(3_605_000, "3.00")], speed=36_000)
    assert (sent[-1].as_of - started).total_seconds() >= 0.099


async def test_what_came_before_the_file_broke_off_is_still_sent():
    def ticks():
        yield tick(0, status="suspended")
        raise FeedError("cannot read the file")

    with pytest.raises(FeedError):
        await Replay(sent := Sink()).run(ticks(), speed=0)
    assert [update.status for update in sent] == ["suspended"]
