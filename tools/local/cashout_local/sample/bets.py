"""The sample customer's bets, and the matches that they are on. Every team is made up."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count

from cashout_contracts.bets import Leg, Outcome, RegisterBet, SettleBet
from cashout_contracts.markets import Deduction, MarketStatus, MarketUpdated
from cashout_local.sample.markets import update
from cashout_local.sample.match import DRAW, Match

ACCOUNT = "sample-customer"

_LIVE = (
    Match(
        "Harbour City", "Northgate", ((6, "Harbour City"), (31, "Northgate"), (68, "Harbour City"))
    ),
    Match("Millbrook", "Eastcliff", ((12, "Eastcliff"), (40, "Millbrook"))),
)
# Home team -> (its opponent, the odds that the customer took on it, its chance of winning now).
_OTHERS = {
    "Kingsport": ("Ashford Vale", "1.80", 0.56),
    "Redhill": ("Westmoor", "2.10", 0.55),
    "Stonebridge": ("Lakeside", "1.65", 0.63),
    "Fairhaven": ("Oakdale", "2.40", 0.38),
    "Port Ellis": ("Highfield", "3.20", 0.33),
    "Castleton": ("Riverside", "2.50", 0.40),
}
_WON = ("Kingsport", "Castleton")
_SUSPENDED = "Port Ellis"
_RACE, _HORSE = "14:10 Fenwick Park", "Blue Heron"
_RUNNERS = (_HORSE, "Copper Lane", "Night Ferry", "Tall Order", "Salt Marsh", "Late Edition")
_RACE_CHANCES = {
    "Winner": (0.16, 0.30, 0.22, 0.14, 0.11, 0.07),
    "Top 3": (0.52, 0.74, 0.63, 0.47, 0.38, 0.26),
}


def live_matches() -> Iterator[Match]:
    return (replace(match, number=number) for number in count(1) for match in _LIVE)


def other_updates(now: datetime, non_runner_at: datetime) -> list[MarketUpdated]:
    """Make updates for a race, and for the matches that are not in play, whose prices drift."""
    deductions = {"deductions": (Deduction(at=non_runner_at, fraction="0.10"),)}
    tomorrow = non_runner_at + timedelta(days=1)
    race = [
        update(
            f"{_RACE}: {name}",
            now,
            dict(zip(_RUNNERS, chances, strict=True)),
            starts_at=tomorrow,
            event=_RACE,
            name=name,
        )
        for name, chances in _RACE_CHANCES.items()
    ]
    return [market.model_copy(update=deductions) for market in race] + [
        update(
            f"{home} v {away}",
            now,
            _match_result(home, away, chance * (1 + 0.05 * math.sin(now.timestamp() / 20 + phase))),
            starts_at=tomorrow,
            status=MarketStatus.SUSPENDED if home == _SUSPENDED else MarketStatus.OPEN,
            winner=home if home in _WON else None,
            event=f"{home} v {away}",
            name="Match result",
        )
        for phase, (home, (away, _, chance)) in enumerate(_OTHERS.items())
    ]


def _match_result(home: str, away: str, home_chance: float) -> dict[str, float]:
    return {home: home_chance, DRAW: 0.45 * (1 - home_chance), away: 0.55 * (1 - home_chance)}


def other_bets(non_runner_at: datetime) -> list[RegisterBet | SettleBet]:
    won = _bet("Castleton to win", "8.00", "Castleton")
    return [
        won,
        SettleBet(bet_id=won.bet_id, revision=1, outcome=Outcome.WON, full_return="20.00"),
        _bet("Port Ellis to win", "15.00", _SUSPENDED),
        _bet("Sunday Trixie", "12.00", "Redhill", "Stonebridge", "Fairhaven", system=(2, 3)),
        _bet("Weekend treble", "5.00", "Kingsport", "Redhill", "Stonebridge"),
        _bet("Redhill to win", "20.00", "Redhill"),
        _with_a_banker(
            _bet("Banker bet", "6.00", "Redhill", "Stonebridge", "Fairhaven", system=(1,))
        ),
        _bet("Welcome offer", "10.00", "Redhill").model_copy(update={"free_bet": True}),
        _each_way(placed_at=non_runner_at - timedelta(hours=1)),
    ]


def _with_a_banker(bet: RegisterBet) -> RegisterBet:
    first, *others = bet.legs
    return bet.model_copy(update={"legs": (first.model_copy(update={"banker": True}), *others)})


def _each_way(placed_at: datetime) -> RegisterBet:
    place = {"market_id": f"{_RACE}: Top 3", "selection_id": _HORSE, "odds": "2.60"}
    leg = Leg(market_id=f"{_RACE}: Winner", selection_id=_HORSE, odds="8/1", place=place)
    return RegisterBet(
        bet_id=f"{_HORSE} each way",
        account_id=ACCOUNT,
        currency="EUR",
        stake="20.00",
        legs=(leg,),
        each_way=True,
        placed_at=placed_at,
    )


def _bet(bet_id: str, stake: str, *teams: str, system: tuple[int, ...] = ()) -> RegisterBet:
    legs = tuple(
        Leg(market_id=f"{team} v {_OTHERS[team][0]}", selection_id=team, odds=_OTHERS[team][1])
        for team in teams
    )
    return RegisterBet(
        bet_id=bet_id, account_id=ACCOUNT, currency="EUR", stake=stake, legs=legs, system=system
    )
