"""Other customers' waits, while one account has the heaviest bets that the engine takes."""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from statistics import median, quantiles

import aiohttp
import uvloop

from cashout_local.sign_in import Signer
from tests.long.benchmarks import book
from tests.long.benchmarks.book import Book
from tests.long.benchmarks.load import at_once, drive, poisson
from tests.long.benchmarks.report import Target, rotations, say, spread, table
from tests.long.benchmarks.rig import (
    AN_HOUR,
    QUOTE_SECONDS,
    STORED_BETS,
    repeating,
    wait_until_at_rest,
)
from tests.support import messages
from tests.support.waiting import eventually

BETS, LEGS, ORDERS_EACH = 500, 50, 10
LISTS_A_SECOND, OTHERS_A_SECOND, SECONDS = 5, 50, 8
WHALE, LAST_LEG = "whale", "last-leg"


def run(rig, options):
    stored, p50, p99 = rig.sized(STORED_BETS), defaultdict(list), defaultdict(list)
    odds = itertools.cycle(f"2.{n:02}" for n in range(1, 11))
    seconds = rig.eased(SECONDS)
    with rig.store(stored) as url, rig.bed(url, "quote", "commit", "gateway") as bed:
        line, bets, lists = bed.line(), Book(range(stored)), Counter()
        add_heavy_bets(bed, line, rig.sized(BETS))
        wait_until_at_rest(bed)

        def taps():
            offsets = poisson(OTHERS_A_SECOND, OTHERS_A_SECOND * seconds)
            return bed.tap(line, bets, offsets, QUOTE_SECONDS).expect("committed").latencies

        def taps_beside_orders():
            with repeating(lambda: bed.publish(messages.market(LAST_LEG, next(odds))), 1):
                latencies = taps()
            wait_until_at_rest(bed)
            return latencies

        def quotes(lists_a_second):
            return uvloop.run(Customers(bed, lists).ask_for_quotes(bets, lists_a_second, seconds))

        trials = {
            "Taps, alone": taps,
            "Taps, beside its orders": taps_beside_orders,
            "Quotes, alone": lambda: quotes(0),
            "Quotes, beside its lists": lambda: quotes(LISTS_A_SECOND),
        }
        for names in rotations(list(trials), options.rounds):
            for name in names:
                latencies = trials[name]()
                p50[name].append(1000 * median(latencies))
                p99[name].append(1000 * quantiles(latencies, n=100)[-1])
    table(["Others'", "Median, ms", "p99, ms"], [[n, spread(p50[n]), spread(p99[n])] for n in p50])
    assert lists.keys() - {429} == {200}, lists
    say(f"The account's lists: {lists[200]} answered, {lists[429]} refused with 429")
    alone, beside, asked_alone, asked_beside = (median(p50[name]) for name in trials)
    slowdown = max(beside / alone, asked_beside / asked_alone)
    return [Target("Others' median beside heavy bets ÷ alone", slowdown, "at most", 2)]


def add_heavy_bets(bed, line, count):
    """Every size of system on 50 legs, of which all but one have won."""
    won = [f"won-{n}" for n in range(LEGS - 1)]
    result = [{"selection_id": "home", "result": {"won": True}}]
    bed.publish(*(messages.market(each, status="closed", selections=result) for each in won))
    bed.publish(messages.market(LAST_LEG))
    eventually(lambda: len(bed.query("SELECT FROM markets")) == len(book.MARKETS) + LEGS)
    legs = [messages.leg(market_id, "1.05") for market_id in (*won, LAST_LEG)]
    bets = [
        messages.bet(LAST_LEG, account_id=WHALE, legs=legs, system=list(range(1, LEGS + 1)))
        for _ in range(count)
    ]

    def order(place, _):  # The bet is worth about 26 of its best 34.
        return messages.order(bets[place % count], ("10.00", "33.00"), order_id=f"o{place}")

    drive(line, at_once(count), lambda place, _: bets[place]).expect("applied")
    drive(line, at_once(count * ORDERS_EACH), order).expect("applied")


class Customers:
    def __init__(self, bed, list_statuses):
        self._url = bed.replica("gateway").url
        self._signer = Signer(jwt_key=bed.settings["CASHOUT_JWT_KEY"])
        self._list_statuses = list_statuses

    async def ask_for_quotes(self, bets, lists_a_second, seconds):
        """The seconds that each took, while the heavy account lists its bets."""
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(self._url, connector=connector) as http:
            count = lists_a_second * seconds
            lists = asyncio.gather(*(self._list(http, n / lists_a_second) for n in range(count)))
            offsets = poisson(OTHERS_A_SECOND, OTHERS_A_SECOND * seconds)
            numbers = bets.take(len(offsets))
            taken = await asyncio.gather(*map(self._quote, [http] * len(offsets), offsets, numbers))
            await lists
        return taken

    async def _list(self, http, offset):
        await asyncio.sleep(offset)
        async with http.get("/v1/bets?limit=200", headers=self._signed_in(WHALE)) as answer:
            await answer.read()
            self._list_statuses[answer.status] += 1

    async def _quote(self, http, offset, number):
        await asyncio.sleep(offset)
        path, headers = (
            f"/v1/bets/{book.bet_id(number)}/quotes",
            self._signed_in(book.account_id(number)),
        )
        began = time.monotonic()
        async with http.post(path, headers=headers) as answer:
            text = await answer.text()
            assert answer.status == 200, text
        return time.monotonic() - began

    def _signed_in(self, account_id):
        return {"Authorization": f"Bearer {self._signer.token(account_id, AN_HOUR)}"}
