"""Prices that drift, now and then jump, and in play are sometimes suspended or switched off."""

import asyncio
import itertools
import random

from tests.support.messages import control, market

PRE_MATCH = [f"pre-match-{number}" for number in range(12)]
IN_PLAY = [f"in-play-{number}" for number in range(6)]

_TICK_SECONDS = 0.5


async def run_feed(seed, publish):
    chance = random.Random(f"{seed}/feed")

    def odds():
        return "2.20" if chance.random() < 0.03 else chance.choice(("1.99", "2.00", "2.01"))

    switched = IN_PLAY[0]
    for tick in itertools.count():
        enabled = chance.random() > 0.05
        publish("controls", f"market:{switched}", control("market", switched, enabled))
        for name in IN_PLAY:
            status = "suspended" if chance.random() < 0.02 else "open"
            publish("markets", name, market(name, odds(), status=status, delay_seconds=1))
        for name in PRE_MATCH if tick % 10 == 0 else ():
            publish("markets", name, market(name, odds()))
        await asyncio.sleep(_TICK_SECONDS)
