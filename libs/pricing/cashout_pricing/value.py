"""What one unit of a bet's stake is worth, exactly. The formula is in docs/pricing.md.

`leg_states` and `deductions` are in the order of `Bet.priced_legs`.
"""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from cashout_contracts.odds import odds_ratio
from cashout_contracts.renames import renamed
from cashout_domain.bets import Bet
from cashout_domain.markets import Result, Selection
from cashout_pricing.lines import ONE, ZERO, Ratio, least, mean_of_lines, minus, plus, times

LegState = Result | Selection
"""A leg is either decided, or open at its selection's current price."""

Standing = LegState  # Its released name.


class Valuation(NamedTuple):
    """Each step of the sum, for one unit of stake."""

    legs: list[Ratio]
    decided_lines: Ratio
    open_lines: Ratio
    """Before the margin."""
    capped_share: Ratio
    """How much of the open lines' value the cap leaves."""
    total: Ratio


def valuation(
    bet: Bet, leg_states: Sequence[LegState], margin: Decimal, deductions: Sequence[Decimal] = ()
) -> Valuation:
    odds = _odds_after(bet, deductions)
    legs = [_leg_value(each, state) for each, state in zip(odds, leg_states, strict=True)]
    decided, open_lines = ZERO, _mean_of_lines(bet, legs)
    if any(isinstance(state, Result) for state in leg_states):
        # Zeroing the open legs leaves just the lines whose legs are all decided.
        pairs = zip(legs, leg_states, strict=True)
        decided = _mean_of_lines(bet, [v if isinstance(s, Result) else ZERO for v, s in pairs])
        open_lines = minus(open_lines, decided)

    paid, share = decided, ONE
    if bet.max_payout_minor is not None:
        cap = bet.max_payout_minor, bet.stake_minor
        paid = least(decided, cap)
        best_n, best_d = minus(best_return(bet, leg_states, deductions), decided)
        if best_n:
            share = least(ONE, times(minus(cap, paid), (best_d, best_n)))
    after_margin = times(open_lines, minus(ONE, margin.as_integer_ratio()))
    return Valuation(legs, decided, open_lines, share, plus(paid, times(after_margin, share)))


@renamed(standings="leg_states")
def unit_value(bet: Bet, leg_states: Sequence[LegState], margin: Decimal) -> Ratio:
    """The `total` of a valuation with no deductions."""
    return valuation(bet, leg_states, margin).total


@renamed(standings="leg_states")
def best_return(
    bet: Bet, leg_states: Sequence[LegState | None], deductions: Sequence[Decimal] = ()
) -> Ratio:
    """What a unit of stake returns if every open leg wins, before the cap."""
    values = [
        _decided_value(odds, state) if isinstance(state, Result) else odds
        for odds, state in zip(_odds_after(bet, deductions), leg_states, strict=True)
    ]
    return _mean_of_lines(bet, values)


def amount_for(bet: Bet, stake_minor: int, unit: Ratio) -> int:
    """What this stake fetches. It is the only rounding, and a free bet's may be below zero."""
    return stake_minor * unit[0] // unit[1] - (stake_minor if bet.free_bet else 0)


def _odds_after(bet: Bet, deductions: Sequence[Decimal]) -> list[Ratio]:
    odds = [odds_ratio(leg.odds) for leg in bet.priced_legs]
    for number, deduction in enumerate(deductions):
        if deduction:
            winnings = times(minus(odds[number], ONE), minus(ONE, deduction.as_integer_ratio()))
            odds[number] = plus(ONE, winnings)
    return odds


def _mean_of_lines(bet: Bet, values: list[Ratio]) -> Ratio:
    if not bet.each_way:
        return _mean_of_half(bet, values)
    wins, places = values[: len(bet.legs)], values[len(bet.legs) :]
    return times(plus(_mean_of_half(bet, wins), _mean_of_half(bet, places)), (1, 2))


def _mean_of_half(bet: Bet, values: list[Ratio]) -> Ratio:
    if not bet.system:
        return mean_of_lines(values, ())
    bankers = [value for leg, value in zip(bet.legs, values, strict=True) if leg.banker]
    others = [value for leg, value in zip(bet.legs, values, strict=True) if not leg.banker]
    return times(mean_of_lines(bankers, ()), mean_of_lines(others, bet.system))


def _leg_value(odds: Ratio, state: LegState) -> Ratio:
    if isinstance(state, Result):
        return _decided_value(odds, state)
    if state.probability is None and state.odds is not None:
        now_n, now_d = odds_ratio(state.odds)
        return times(odds, (now_d, now_n))
    if (chance := state.chance) is None:
        raise ValueError("an open leg needs a price")
    return (chance * Fraction(*odds) + state.refunded_share).as_integer_ratio()


@lru_cache(maxsize=4096)
def _decided_value(odds: Ratio, result: Result) -> Ratio:
    void = Fraction(result.void_factor)
    win = Fraction(*odds) * Fraction(result.dead_heat_factor) if result.won else 0
    return (void + (1 - void) * win).as_integer_ratio()
