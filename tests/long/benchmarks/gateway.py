"""Whole taps over HTTP, and what open sockets cost while every price moves each second."""

import asyncio
import itertools
import resource
import secrets
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from statistics import median

import aiohttp
import psutil
import uvloop

from cashout_local.sign_in import Signer
from tests.long.benchmarks import book
from tests.long.benchmarks.book import Book
from tests.long.benchmarks.compare import peak_of
from tests.long.benchmarks.entrants import CORES, OURS, Shape
from tests.long.benchmarks.report import Target, number, rotations, spread, table
from tests.long.benchmarks.rig import AN_HOUR, STORED_BETS, cpu_seconds
from tests.support.waiting import eventually_async

SOCKETS = 5000
TAPS, CUSTOMERS_AT_ONCE = 2000, 100
WATCH_SECONDS = 5


def run(rig, options):
    allow_many_files()
    stored, taps = rig.sized(STORED_BETS), rig.sized(TAPS)
    figures, commits = defaultdict(list), []
    seconds = rig.eased(WATCH_SECONDS)

    for counts in rotations([0, rig.sized(SOCKETS)], options.rounds):
        with rig.store(stored) as url:
            untapped = Book(range(3 * max(counts), stored - 2 * taps))
            commits.append(peak_of(rig, url, untapped, OURS, Shape(CORES))[0])
            for turn, sockets in enumerate(counts, 1):
                numbers = range(stored - turn * taps, stored)[:taps]
                with rig.bed(url, "quote", "commit", "gateway") as bed, moving_prices(bed):
                    figures[sockets].append(
                        uvloop.run(Crowd(bed).measure(sockets, numbers, seconds))
                    )
    table(
        ["Open sockets", "Frames a second", "% of a core", "MB", "Taps a second"],
        [[number(n), *map(spread, zip(*figures[n], strict=True))] for n in figures],
    )
    share = median(row[-1] / peak for row, peak in zip(figures[0], commits, strict=True))
    return [Target("Taps a second over HTTP ÷ commits", share, "at least", 0.15)]


def allow_many_files():
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 4 * SOCKETS), most_files))


def moving_prices(bed):
    odds = itertools.cycle(f"2.{n:03}" for n in range(11))  # Within the price tolerance.
    return bed.feeding(lambda: {"odds": next(odds)})


class Crowd:
    def __init__(self, bed):
        self._gateway = bed.replica("gateway")
        self._signer = Signer(jwt_key=bed.settings["CASHOUT_JWT_KEY"])
        self._frames = Counter()

    async def measure(self, sockets, numbers, seconds):
        async with self.session() as http, self._listening(http, sockets):
            await eventually_async(lambda: len(self._frames) == sockets, "a frame on every socket")
            frames, cpu = self._frames.total(), cpu_seconds(self._gateway)
            await asyncio.sleep(seconds)
            frames_a_second = (self._frames.total() - frames) / seconds
            core_percent = 100 * (cpu_seconds(self._gateway) - cpu) / seconds
            resident_mb = psutil.Process(self._gateway.pid).memory_info().rss / 2**20

            taps_a_second = await self.tap(http, numbers)
        return frames_a_second, core_percent, resident_mb, taps_a_second

    def session(self):
        return aiohttp.ClientSession(self._gateway.url, connector=aiohttp.TCPConnector(limit=0))

    async def tap(self, http, numbers):
        """Cash out each of these bets, and return the taps a second."""
        queue = iter([(book.bet_id(n), self.signed_in(n)) for n in numbers])
        began = time.monotonic()
        await asyncio.gather(*(self._tap(http, queue) for _ in range(CUSTOMERS_AT_ONCE)))
        return len(numbers) / (time.monotonic() - began)

    @asynccontextmanager
    async def _listening(self, http, sockets):
        """Each socket is another account's, with three live bets."""
        readers = []
        for account in range(sockets):
            socket = await http.ws_connect("/v1/stream", headers=self.signed_in(3 * account))
            readers.append(asyncio.create_task(self._read(account, socket)))
        yield
        assert not any(reader.done() for reader in readers), "a socket was closed"
        for reader in readers:
            reader.cancel()

    async def _read(self, account, socket):
        async for _ in socket:
            self._frames[account] += 1

    async def _tap(self, http, queue):
        for bet_id, headers in queue:
            async with http.post(f"/v1/bets/{bet_id}/quotes", headers=headers) as answer:
                assert answer.status == 200, await answer.text()
                body = {"offer_token": (await answer.json())["offer_token"]}
            headers["Idempotency-Key"] = secrets.token_hex(16)
            async with http.post(
                f"/v1/bets/{bet_id}/cashouts", headers=headers, json=body
            ) as answer:
                text = await answer.text()
                assert answer.status == 200, text

    def signed_in(self, number):
        return {"Authorization": f"Bearer {self._signer.token(book.account_id(number), AN_HOUR)}"}
