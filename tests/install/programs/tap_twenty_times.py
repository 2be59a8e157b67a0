"""A sportsbook's backend. It prints each step, and waits for a line on stdin before its taps."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

from cashout_client.backend import Engine
from cashout_contracts.bets import Leg, RegisterBet, SettleBet
from cashout_contracts.markets import MarketUpdated, Selection


async def payments(engine):
    """Each event that moved money, until the bet's settlement."""
    found = []
    async for event in engine.events(group="wallet"):
        if event.type == "bet.settled":
            break
        if event.wallet_delta:
            found.append([event.type, str(event.wallet_delta)])
    return found


async def main():
    now = datetime.now(UTC)
    market = MarketUpdated(
        market_id="m1",
        sequence=1,
        as_of=now,
        starts_at=now + timedelta(days=1),
        status="open",
        selections=[Selection(selection_id=side, odds="1.90") for side in ("home", "away")],
    )
    leg = Leg(market_id="m1", selection_id="home", odds="4.00")
    bet = RegisterBet(bet_id="b1", account_id="a1", currency="EUR", stake="10.00", legs=[leg])
    async with Engine.from_env(timeout_seconds=180) as engine:
        wallet = asyncio.create_task(payments(engine))
        await engine.publish(market)
        await engine.ask(bet)
        offer = await engine.quote("b1", "a1")
        print(offer.amount, flush=True)
        await asyncio.to_thread(input)

        taps = await asyncio.gather(*(engine.cash_out(offer, key="k1") for _ in range(20)))
        await engine.ask(SettleBet(bet_id="b1", revision=1, outcome="won", full_return="40.00"))
        answers = [[tap.status, tap.cashout and tap.cashout.cashout_id] for tap in taps]
        print(json.dumps({"answers": answers, "payments": await wallet}))


asyncio.run(main())
