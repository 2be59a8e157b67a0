"""Takes a market's records through intake to the price, with no I/O."""

import json
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace
from unittest.mock import patch

from cashout_contracts.reasons import Cause
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import MarketSnapshot, Selection
from cashout_pricing.price import price
from cashout_pricing.terms import Terms
from cashout_quote.intake import records
from cashout_quote.intake.jumps import JumpGuard
from cashout_quote.intake.markets import apply_update
from cashout_quote.intake.missed import Unreadable, apply_unreadable
from tests.support.pricing import NOW, PLACED_AT, stored_market

GUARD = JumpGuard(10, timedelta(seconds=10))
WON, LOST = {"result": {"won": True}}, {"result": {"won": False}}
UNREADABLE = {"delay_seconds": "soon"}


def at(second):
    return NOW + timedelta(seconds=second)


class Feed:
    """One market. Its first selection is the one that is bet on."""

    def __init__(self):
        self.market, self.second = None, 0

    def send(self, sequence, *prices, as_of=None, wait=1, **fields):
        self.second += wait
        selections = [
            {"selection_id": str(n), **(each if isinstance(each, dict) else {"odds": each})}
            for n, each in enumerate(prices)
        ]
        update = {"type": "market.updated", "market_id": "m", "status": "open", **fields}
        update |= {"sequence": sequence, "selections": selections}
        update["as_of"] = at(self.second if as_of is None else as_of)
        record = SimpleNamespace(key=b"m", value=json.dumps(update, default=str).encode())
        with patch.object(records, "dead_letter_record"):
            [(_, content, _)], now = records.parse_markets([record]).changes, at(self.second)
        if isinstance(content, Unreadable):
            self.market = apply_unreadable(self.market, "m", content, now)
        else:
            self.market = apply_update(self.market, content, GUARD, now, now)
        return self

    def single(self, odds, *other_legs):
        return self.offer(Leg("m", "0", Decimal(odds)), *other_legs)

    def offer(self, *legs):
        """The offer on 100.00."""
        bet, now = Bet("b", "a", "EUR", 2, 10_000, legs, placed_at=PLACED_AT), at(self.second)
        markets = {"m": self.market, "n": stored_market("n", Selection(Decimal(2)), as_of=now)}
        found = price(bet, bet.stake_minor, MarketSnapshot(now, markets), Terms())
        return found if isinstance(found, Cause) else str(bet.money(found.amount_minor))

    def double(self):
        """With a second leg that has not moved. It fetches 1045.00 once the first has won."""
        return self.single("11", Leg("n", "home", Decimal(2)))
