"""What one unit of a bet's stake is worth, exactly. The formula is in docs/pricing.md."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from cashout_pricing.lines import Ratio, mean_of_lines
from cashout_pricing.model import Bet, Leg, Result, Selection

Standing = Result | Selection
"""A leg is either decided, or open at its selection's current price."""

_NOTHING = (0, 1)


def unit_value(bet: Bet, standings: Sequence[Standing], margin: Decimal) -> Ratio:
    """The mean of the bet's lines, less the margin, times the cap."""
    values = [_leg_value(leg, standing) for leg, standing in zip(bet.legs, standings, strict=True)]
    n, d = mean_of_lines(values, bet.system)
    taken, whole = margin.as_integer_ratio()
    if bet.system:
        # A line whose legs are all decided carries no margin. Zeroing the open legs leaves
        # just those lines.
        decided = [
            value if isinstance(standing, Result) else _NOTHING
            for value, standing in zip(values, standings, strict=True)
        ]
        sure_n, sure_d = mean_of_lines(decided, bet.system)
        n, d = n * sure_d * (whole - taken) + sure_n * d * taken, d * sure_d * whole
    else:
        n, d = n * (whole - taken), d * whole
    if bet.max_payout_minor is not None:
        best_n, best_d = best_return(bet, standings)
        if bet.stake_minor * best_n > bet.max_payout_minor * best_d:
            n, d = n * bet.max_payout_minor * best_d, d * bet.stake_minor * best_n
    return n, d


def best_return(bet: Bet, standings: Sequence[Standing | None]) -> Ratio:
    """What a unit of stake returns if every open leg wins."""
    values = [
        _decided_value(leg, standing)
        if isinstance(standing, Result)
        else leg.odds.as_integer_ratio()
        for leg, standing in zip(bet.legs, standings, strict=True)
    ]
    return mean_of_lines(values, bet.system)


def _leg_value(leg: Leg, standing: Standing) -> Ratio:
    if isinstance(standing, Result):
        return _decided_value(leg, standing)
    if standing.probability is not None:
        chance_n, chance_d = standing.probability.as_integer_ratio()
    elif standing.odds is not None:
        chance_d, chance_n = standing.odds.as_integer_ratio()
    else:
        raise ValueError("an open leg needs a price")
    odds_n, odds_d = leg.odds.as_integer_ratio()
    return odds_n * chance_n, odds_d * chance_d


def _decided_value(leg: Leg, result: Result) -> Ratio:
    void = Fraction(result.void_factor)
    win = Fraction(leg.odds) * Fraction(result.dead_heat_factor) if result.won else 0
    return (void + (1 - void) * win).as_integer_ratio()
