"""Compares the old system's offers with the engine's, and adds them up for each currency."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from cashout_domain.bets import Bet
from cashout_domain.markets import MarketSnapshot
from cashout_pricing.price import Price, blocking_reason, indicative_price
from cashout_pricing.terms import Terms


@dataclass
class Totals:
    both: int = 0
    """How many bets both systems make an offer for. The two sums are over these bets."""
    in_file: Decimal = Decimal(0)
    in_engine: Decimal = Decimal(0)
    differing: int = 0
    only_in_file: int = 0
    only_in_engine: int = 0


class Offers:
    def __init__(self, terms: Terms, tolerance: Decimal) -> None:
        self.totals: dict[str, Totals] = defaultdict(Totals)
        """By currency."""
        self._terms, self._tolerance = terms, tolerance

    def compare(self, old: Decimal, bet: Bet, prices: MarketSnapshot) -> str | None:
        """Say how the offers differ, if they do. `old` is 0 if the old system has no offer."""
        totals, currency = self.totals[bet.currency], bet.currency
        price = blocking_reason(bet) or indicative_price(
            bet, bet.remaining_minor, prices, self._terms
        )
        if not isinstance(price, Price):
            if not old:
                return None
            totals.only_in_file += 1
            return f"the file offers {old:f} {currency} and the engine has no offer ({price})"
        new = bet.money(price.amount_minor)
        if not old:
            totals.only_in_engine += 1
            return f"the file has no offer and the engine offers {new:f} {currency}"
        totals.both += 1
        totals.in_file += old
        totals.in_engine += new
        if abs(new - old) <= old * self._tolerance:
            return None
        totals.differing += 1
        return f"the file offers {old:f} {currency} and the engine {new:f} ({new / old - 1:+.2%})"
