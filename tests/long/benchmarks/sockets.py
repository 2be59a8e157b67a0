"""Thousands of customers connect at once, and each reads its snapshot, as after a restart."""

import asyncio
import itertools
import random
import time
from contextlib import suppress
from statistics import median

import aiohttp
import uvloop

from cashout_client.decisions import RetryPolicy
from tests.long.benchmarks.gateway import SOCKETS, Crowd, allow_many_files, moving_prices
from tests.long.benchmarks.memory import LIMIT_MB, peak_mb
from tests.long.benchmarks.report import Target, number, table

TOO_MANY_SOCKETS = 7000
GIVE_UP_SECONDS = 180
PROBE_SECONDS = 0.5


def run(rig, _options):
    allow_many_files()
    stored, rows = 3 * rig.sized(TOO_MANY_SOCKETS) + 1000, {}
    for customers in map(rig.sized, (SOCKETS, TOO_MANY_SOCKETS)):
        with (
            rig.store(stored) as url,
            rig.bed(url, "quote", "commit", "gateway") as bed,
            moving_prices(bed),
        ):
            rush, gateway = Rush(bed), bed.replica("gateway")
            seconds = uvloop.run(rush.measure(customers, iter(range(stored - 1000, stored))))
            assert "PostgreSQL is unavailable" not in gateway.output()
            rows[customers] = {
                "Served": rush.served,
                "In seconds": seconds,
                "Tries refused": rush.refused,
                "Probes not ready": rush.not_ready,
                "Slowest probe, ms": max(rush.probes_ms),
                "A tap's median, ms": median(rush.taps_ms),
                "Slowest tap": max(rush.taps_ms),
                "Peak MB": peak_mb(gateway),
            }
    table(
        ["Customers at once", *rows[customers]],
        [[number(count), *map(number, row.values())] for count, row in rows.items()],
    )

    def worst(name):
        return max(row[name] for row in rows.values())

    return [
        Target("The gateway in a rush of sockets, in MB", worst("Peak MB"), "under", LIMIT_MB),
        Target("Probes that found it not ready", worst("Probes not ready"), "at most", 0),
    ]


class Rush:
    """Each customer tries again when the shipped clients would."""

    def __init__(self, bed):
        self._crowd, self._gateway = Crowd(bed), bed.replica("gateway")
        self.served = self.refused = self.not_ready = 0
        self.probes_ms, self.taps_ms = [], []

    async def measure(self, customers, bets_to_tap):
        """The seconds until as many as one replica takes have a socket and a snapshot."""
        async with self._crowd.session() as http, self._crowd.session() as own:
            began = time.monotonic()
            tasks = [asyncio.create_task(self._tap_now_and_then(own, bets_to_tap))]
            tasks += [asyncio.create_task(self._customer(http, n)) for n in range(customers)]
            while self.served < min(customers, SOCKETS):
                assert time.monotonic() - began < GIVE_UP_SECONDS, f"{self.served} were served"
                await asyncio.to_thread(self._probe)
                await asyncio.sleep(PROBE_SECONDS)
            seconds = time.monotonic() - began
            for task in tasks:
                task.cancel()
            for outcome in await asyncio.gather(*tasks, return_exceptions=True):
                assert isinstance(outcome, asyncio.CancelledError), repr(outcome)
        return seconds

    async def _customer(self, http, account):
        headers = self._crowd.signed_in(3 * account)
        for failures in itertools.count(1):
            with suppress(aiohttp.ClientError):
                async with http.ws_connect("/v1/stream", headers=headers) as socket:
                    if (await socket.receive()).type is aiohttp.WSMsgType.TEXT:
                        await asyncio.gather(self._read_snapshot(http, headers), _drain(socket))
            await self._back_off(failures)

    async def _read_snapshot(self, http, headers):
        for failures in itertools.count(1):
            retry_after = 0
            with suppress(aiohttp.ClientError):
                async with http.get("/v1/bets", headers=headers) as answer:
                    body = await answer.json()
                if answer.status == 200:
                    assert len(body["bets"]) == 3
                    self.served += 1
                    return
                assert body["reason"] == "overloaded", body
                retry_after = int(answer.headers["Retry-After"])
            await self._back_off(failures, retry_after)

    async def _back_off(self, failures, retry_after=0):
        self.refused += 1
        await asyncio.sleep(RetryPolicy().backoff_seconds(failures, random.random(), retry_after))

    def _probe(self):
        """As the chart's probe does: on a new connection, which waits 5 seconds."""
        began, is_ready = time.monotonic(), False
        with suppress(OSError):
            is_ready = self._gateway.get("/readyz")[0] == 200
        self.not_ready += not is_ready
        self.probes_ms.append(1000 * (time.monotonic() - began))

    async def _tap_now_and_then(self, http, bets):
        while True:
            began = time.monotonic()
            for failures, bet in enumerate(bets, 1):
                with suppress(aiohttp.ClientError):
                    await self._crowd.tap(http, [bet])
                    break
                await self._back_off(failures)
            self.taps_ms.append(1000 * (time.monotonic() - began))
            await asyncio.sleep(PROBE_SECONDS)


async def _drain(socket):
    async for _ in socket:
        pass
    raise AssertionError(f"a socket was closed with {socket.close_code}")
