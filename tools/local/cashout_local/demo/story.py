"""The demo's scenes. Each bet is 10.00 EUR on the home side at 4.00."""

import asyncio
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import cast

from cashout_contracts.bets import Leg, RegisterBet, SettleBet
from cashout_contracts.markets import MarketUpdated, Selection
from cashout_contracts.quotes import QuoteOffered
from cashout_local.demo.narrator import Narrator
from cashout_local.demo.sportsbook import TIMEOUT_SECONDS, Sportsbook, wait_for

QUOTE_TTL_SECONDS = 5
DELAY_SECONDS = 2
_ACCOUNT = "alice"
_LEVEL = {"home": "1.90", "away": "1.90"}
_A_GOAL_DOWN = {"home": "7.00", "away": "1.10"}


class Story:
    def __init__(self, book: Sportsbook, narrator: Narrator) -> None:
        self._book = book
        self._engine = book.engine
        self._scene = narrator.scene
        self._explain = narrator.explain
        self._expect = narrator.expect

    async def run(self) -> None:
        await self._double_tap(await self._an_offer())
        await self._an_expired_quote()
        await self._a_goal_in_the_delay()
        await self._a_partial_then_settlement()
        await self._webhooks()

    async def _an_offer(self) -> QuoteOffered:
        self._scene("An offer")
        self._explain("Alice has 10.00 EUR on the home side at 4.00. Now each side is at 1.90.")
        self._explain("So her chance is 0.5. She is offered 10.00 x 4.00 x 0.5, less a 5% margin.")
        return await self._offer_on_a_new_bet("bet-1", "19.00")

    async def _double_tap(self, offer: QuoteOffered) -> None:
        self._scene("A double tap, paid once")
        self._explain("She confirms twice, so the same command arrives twice.")
        first, second = await asyncio.gather(
            *(self._engine.cash_out(offer, "phone") for _ in range(2))
        )
        paid = {"status": "committed", "cashout.amount": "19.00"}
        self._expect(first, "cashout.result", paid | {"replayed": False})
        self._expect(second, "cashout.result", paid | {"replayed": True})
        self._explain("She tries from her laptop too, under a new key.")
        self._expect(
            await self._engine.cash_out(offer, "laptop"),
            "cashout.result",
            {"status": "rejected", "reason": "already_cashed_out"},
        )

    async def _an_expired_quote(self) -> None:
        self._scene("An expired quote")
        self._explain("She gets an offer on a second bet.")
        offer = await self._offer_on_a_new_bet("bet-2", "19.00")
        self._explain(f"It lasts {QUOTE_TTL_SECONDS} seconds here, and she hesitates for longer.")
        left = offer.expires_at - datetime.now(UTC)
        await asyncio.sleep(left.total_seconds() + 0.1)
        self._expect(
            await self._engine.cash_out(offer, "phone"),
            "cashout.result",
            {"status": "rejected", "reason": "quote_expired"},
        )

    async def _a_goal_in_the_delay(self) -> None:
        self._scene("A goal during the delay")
        self._explain(f"Her third bet is in play, where a cashout waits {DELAY_SECONDS} seconds.")
        offer = await self._offer_on_a_new_bet("bet-3", "19.00", delay=DELAY_SECONDS)
        decided = asyncio.create_task(self._engine.cash_out(offer, "phone"))
        pending = await wait_for(self._book.events, "bet-3", "cashout.pending")
        self._expect(pending, "cashout.pending", {"cashout_stake": "10.00"})
        self._explain("The away side scores. The market is suspended, and reopens at 7.00.")
        await self._price("bet-3", _LEVEL, "suspended", DELAY_SECONDS)
        while not decided.done():
            await self._price("bet-3", _A_GOAL_DOWN, "open", DELAY_SECONDS)
            await asyncio.wait([decided], timeout=0.5)
        self._expect(
            decided.result(),
            "cashout.result",
            {"status": "rejected", "reason": "offer_unavailable", "cause": "market_suspended"},
        )

    async def _a_partial_then_settlement(self) -> None:
        self._scene("A partial cashout, then settlement")
        self._explain("She cashes out 4.00 of her fourth bet's stake, and lets 6.00 run.")
        offer = await self._offer_on_a_new_bet("bet-4", "7.60", cashout_stake="4.00")
        self._expect(
            await self._engine.cash_out(offer, "phone"),
            "cashout.result",
            {"status": "committed", "cashout.amount": "7.60"},
        )
        self._explain("It wins. The whole stake would have returned 40.00, and six tenths is due.")
        won = SettleBet(bet_id="bet-4", revision=1, outcome="won", full_return="40.00")
        self._expect(
            await self._engine.ask(won),
            "bet.result",
            {"status": "applied", "payout": "24.00"},
        )

    async def _webhooks(self) -> None:
        self._scene("Webhooks, and the wallet")
        self._explain("Each change to a bet arrives as a signed webhook. These three move money.")
        for bet_id, kind, delta in [
            ("bet-1", "cashout.committed", "19.00"),
            ("bet-4", "cashout.committed", "7.60"),
            ("bet-4", "bet.settled", "24.00"),
        ]:
            expected = {"bet_id": bet_id, "wallet_delta": delta}
            self._expect(await wait_for(self._book.webhooks, bet_id, kind), kind, expected)
            await wait_for(self._book.events, bet_id, kind)
        self._explain(
            "A wallet that applies each event on Kafka once holds their sum, and no more."
        )
        deltas = {event["event_id"]: Decimal(event["wallet_delta"]) for event in self._book.events}
        wallet = {"type": "wallet", "balance": str(sum(deltas.values()))}
        self._expect(wallet, "wallet", {"balance": "50.60"})

    async def _price(
        self, market_id: str, odds: Mapping[str, str], status: str = "open", delay: int = 0
    ) -> None:
        update = MarketUpdated(
            market_id=market_id,
            sequence=time.time_ns() // 1000,
            as_of=datetime.now(UTC),
            status=status,
            delay_seconds=delay,
            selections=[Selection(selection_id=name, odds=each) for name, each in odds.items()],
        )
        await self._engine.publish(update)

    async def _offer_on_a_new_bet(
        self, bet_id: str, amount: str, *, delay: int = 0, cashout_stake: str = "10.00"
    ) -> QuoteOffered:
        """Register a bet on a new market that has the same id, and return an offer for it."""
        leg = Leg(market_id=bet_id, selection_id="home", odds="4.00")
        bet = RegisterBet(
            bet_id=bet_id, account_id=_ACCOUNT, currency="EUR", stake="10.00", legs=[leg]
        )
        await self._price(bet_id, _LEVEL, delay=delay)
        registered = await self._engine.ask(bet)
        self._expect(registered, "bet.result", {"bet_id": bet_id, "status": "applied"})

        # A market update gets no answer, so ask until the engine has stored the price.
        for _ in range(TIMEOUT_SECONDS * 10):
            offer = await self._engine.quote(bet_id, _ACCOUNT, cashout_stake=cashout_stake)
            if isinstance(offer, QuoteOffered) or offer.cause != "market_unknown":
                break
            await asyncio.sleep(0.1)
        self._expect(offer, "quote.offered", {"cashout_stake": cashout_stake, "amount": amount})
        return cast(QuoteOffered, offer)
