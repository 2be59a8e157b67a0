"""A football match on a fast clock. Prices follow the score and the time left."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from itertools import product

from cashout_contracts.bets import Leg, Outcome, RegisterBet, SettleBet
from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_local.sample.markets import odds_for, update

SECONDS_PER_MATCH_MINUTE = 6
FULL_TIME_SECONDS = 90 * SECONDS_PER_MATCH_MINUTE
SUSPENSION_SECONDS = 6
DELAY_SECONDS = 3
OVER, UNDER, DRAW = "Over 2.5", "Under 2.5", "Draw"
_EXPECTED_GOALS = (1.5, 1.2)


@dataclass(frozen=True)
class Match:
    home: str
    away: str
    goals: tuple[tuple[int, str], ...]
    """The minute of each goal, and the team that scores it."""
    number: int = 1
    """Keeps ids apart when the same teams meet again."""

    @property
    def name(self) -> str:
        return f"{self.home} v {self.away}{self._suffix}"

    @property
    def _suffix(self) -> str:
        return f" ({self.number})" if self.number > 1 else ""

    def score(self, second: int) -> tuple[int, int]:
        scored = Counter(
            team for minute, team in self.goals if minute * SECONDS_PER_MATCH_MINUTE <= second
        )
        return scored[self.home], scored[self.away]

    def updates(self, second: int, now: datetime) -> list[MarketUpdated]:
        just_scored = self.score(second) != self.score(second - SUSPENSION_SECONDS)
        return [
            update(
                market_id,
                now,
                chances,
                status=MarketStatus.SUSPENDED if just_scored else MarketStatus.OPEN,
                delay_seconds=DELAY_SECONDS,
                event=self.name,
                name="Total goals" if OVER in chances else "Match result",
                winner=_likeliest(chances) if second >= FULL_TIME_SECONDS else None,
            )
            for market_id, chances in self._chances(second).items()
        ]

    def bets(self, account_id: str) -> list[RegisterBet]:
        """Make a single on each market, at the odds of the kick-off."""
        slips = [
            (f"Goals in {self.name}", OVER, "10.00"),
            (f"{self.home} to beat {self.away}{self._suffix}", self.home, "25.00"),
        ]
        picks = zip(self._chances(0).items(), slips, strict=True)
        return [
            RegisterBet(
                bet_id=bet_id,
                account_id=account_id,
                currency="EUR",
                stake=stake,
                legs=(Leg(market_id=market_id, selection_id=pick, odds=odds_for(chances[pick])),),
            )
            for (market_id, chances), (bet_id, pick, stake) in picks
        ]

    def settlement(self, bet: RegisterBet) -> SettleBet:
        [leg] = bet.legs
        if _likeliest(self._chances(FULL_TIME_SECONDS)[leg.market_id]) != leg.selection_id:
            return SettleBet(bet_id=bet.bet_id, revision=1, outcome=Outcome.LOST)
        return SettleBet(
            bet_id=bet.bet_id, revision=1, outcome=Outcome.WON, full_return=bet.stake * leg.odds
        )

    def _chances(self, second: int) -> dict[str, dict[str, float]]:
        left = 1 - second / FULL_TIME_SECONDS
        total = dict.fromkeys((OVER, UNDER), 0.0)
        result = dict.fromkeys((self.home, DRAW, self.away), 0.0)
        sides = [
            [(scored + more, _poisson(more, expected * left)) for more in range(9)]
            for scored, expected in zip(self.score(second), _EXPECTED_GOALS, strict=True)
        ]
        for (home, home_chance), (away, away_chance) in product(*sides):
            chance = home_chance * away_chance
            total[OVER if home + away > 2 else UNDER] += chance
            result[self.home if home > away else self.away if away > home else DRAW] += chance
        return {f"{self.name}: total goals": total, self.name: result}


def _poisson(count: int, mean: float) -> float:
    return math.exp(-mean) * mean**count / math.factorial(count)


def _likeliest(chances: dict[str, float]) -> str:
    return max(chances, key=chances.__getitem__)
