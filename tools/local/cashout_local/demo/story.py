"""The demo's scenes. Each bet is 10.00 EUR on the home side at 4.00."""

import asyncio
import time
from datetime import UTC, datetime
from decimal import Decimal

from cashout_local.demo.narrator import Json, Narrator
from cashout_local.demo.sportsbook import TIMEOUT_SECONDS, Sportsbook

QUOTE_TTL_SECONDS = 5
DELAY_SECONDS = 2
_ACCOUNT = "alice"
_LEVEL = {"home": "1.90", "away": "1.90"}
_A_GOAL_DOWN = {"home": "7.00", "away": "1.10"}


class Story:
    def __init__(self, book: Sportsbook, narrator: Narrator) -> None:
        self._book = book
        self._scene = narrator.scene
        self._explain = narrator.explain
        self._expect = narrator.expect

    async def run(self) -> None:
        await self._double_tap(await self._an_offer())
        await self._an_expired_quote()
        await self._a_goal_in_the_delay()
        await self._a_partial_then_settlement()
        await self._webhooks()

    async def _an_offer(self) -> Json:
        self._scene("An offer")
        self._explain("Alice has 10.00 EUR on the home side at 4.00. Now each side is at 1.90.")
        self._explain("So her chance is 0.5. She is offered 10.00 x 4.00 x 0.5, less a 5% margin.")
        return await self._offer_on_a_new_bet("bet-1", "19.00")

    async def _double_tap(self, offer: Json) -> None:
        self._scene("A double tap, paid once")
        self._explain("She confirms twice, so the same command arrives twice.")
        first, second = [await self._book.send(_cashout_command(offer)) for _ in range(2)]
        paid = {"status": "committed", "cashout.amount": "19.00"}
        self._expect(await self._book.answer(first), "cashout.result", paid | {"replayed": False})
        self._expect(await self._book.answer(second), "cashout.result", paid | {"replayed": True})
        self._explain("She tries from her laptop too, under a new key.")
        self._expect(
            await self._book.ask(_cashout_command(offer, "laptop")),
            "cashout.result",
            {"status": "rejected", "reason": "already_cashed_out"},
        )

    async def _an_expired_quote(self) -> None:
        self._scene("An expired quote")
        self._explain("She gets an offer on a second bet.")
        offer = await self._offer_on_a_new_bet("bet-2", "19.00")
        self._explain(f"It lasts {QUOTE_TTL_SECONDS} seconds here, and she hesitates for longer.")
        left = datetime.fromisoformat(offer["expires_at"]) - datetime.now(UTC)
        await asyncio.sleep(left.total_seconds() + 0.1)
        self._expect(
            await self._book.ask(_cashout_command(offer)),
            "cashout.result",
            {"status": "rejected", "reason": "quote_expired"},
        )

    async def _a_goal_in_the_delay(self) -> None:
        self._scene("A goal during the delay")
        self._explain(f"Her third bet is in play, where a cashout waits {DELAY_SECONDS} seconds.")
        offer = await self._offer_on_a_new_bet("bet-3", "19.00", delay=DELAY_SECONDS)
        tap = await self._book.send(_cashout_command(offer))
        self._expect(await self._book.answer(tap), "cashout.result", {"status": "pending"})
        self._explain("The away side scores. The market is suspended, and reopens at 7.00.")
        await self._book.price("bet-3", _LEVEL, "suspended", DELAY_SECONDS)
        decided = asyncio.create_task(self._book.answer(tap, final=True))
        while not decided.done():
            await self._book.price("bet-3", _A_GOAL_DOWN, "open", DELAY_SECONDS)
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
            await self._book.ask(_cashout_command(offer)),
            "cashout.result",
            {"status": "committed", "cashout.amount": "7.60"},
        )
        self._explain("It wins. The whole stake would have returned 40.00, and six tenths is due.")
        won = {"revision": 1, "outcome": "won", "full_return": "40.00"}
        self._expect(
            await self._book.ask({"type": "bet.settle", "bet_id": "bet-4", **won}),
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
            self._expect(await self._event(self._book.webhooks, bet_id, kind), kind, expected)
            await self._event(self._book.events, bet_id, kind)
        self._explain(
            "A wallet that applies each event on Kafka once holds their sum, and no more."
        )
        deltas = {event["event_id"]: Decimal(event["wallet_delta"]) for event in self._book.events}
        wallet = {"type": "wallet", "balance": str(sum(deltas.values()))}
        self._expect(wallet, "wallet", {"balance": "50.60"})

    async def _event(self, inbox: list[Json], bet_id: str, kind: str) -> Json:
        return await self._book.first(
            inbox, lambda event: (event["bet_id"], event["type"]) == (bet_id, kind), kind
        )

    async def _offer_on_a_new_bet(
        self, bet_id: str, amount: str, *, delay: int = 0, cashout_stake: str = "10.00"
    ) -> Json:
        """Register a bet on a new market that has the same id, and return an offer for it."""
        owner = {"bet_id": bet_id, "account_id": _ACCOUNT}
        leg = {"market_id": bet_id, "selection_id": "home", "odds": "4.00"}
        slip = {"currency": "EUR", "stake": "10.00", "legs": [leg]}
        await self._book.price(bet_id, _LEVEL, delay=delay)
        registered = await self._book.ask({"type": "bet.register", **owner, **slip})
        self._expect(registered, "bet.result", {"bet_id": bet_id, "status": "applied"})

        # A market update gets no answer, so ask until the engine has stored the price.
        request = {"type": "quote.request", **owner, "cashout_stake": cashout_stake}
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (offer := await self._book.ask(request)).get("cause") == "market_unknown":
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.1)
        self._expect(offer, "quote.offered", {"cashout_stake": cashout_stake, "amount": amount})
        return offer


def _cashout_command(offer: Json, key: str = "phone") -> Json:
    taken = {name: offer[name] for name in ("bet_id", "account_id", "offer_token")}
    return {"type": "cashout.commit", "idempotency_key": key, **taken}
