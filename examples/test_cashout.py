from datetime import UTC, datetime
from decimal import Decimal

import pytest

from cashout_client.backend import Engine
from cashout_contracts.bets import Leg, RegisterBet
from cashout_contracts.markets import MarketUpdated, Selection


@pytest.mark.asyncio
async def test_a_cashout_reaches_the_wallet(cashout_stack):
    level = [Selection(selection_id=side, odds="1.90") for side in ("home", "away")]
    market = MarketUpdated(
        market_id="m1", sequence=1, as_of=datetime.now(UTC), status="open", selections=level
    )
    leg = Leg(market_id="m1", selection_id="home", odds="4.00")
    bet = RegisterBet(bet_id="b1", account_id="a1", currency="EUR", stake="10.00", legs=[leg])

    async with Engine.from_env() as engine:
        await engine.publish(market)
        assert (await engine.ask(bet)).status == "applied"
        offer = await engine.quote("b1", "a1")
        assert (await engine.cash_out(offer, key="k1")).status == "committed"

        async for event in engine.events(group="wallet"):
            if event.wallet_delta:
                break
        assert event.wallet_delta == Decimal("19.00")
