"""What one unit of a bet's stake is worth, exactly. The formula is in docs/pricing.md.

`leg_states` and `deductions` are in the order of `Bet.priced_legs`.
"""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from cashout_contracts.odds import odds_ratio
from cashout_domain.bets import Bet
from cashout_domain.markets import Result
from cashout_pricing.chances import Chance
from cashout_pricing.lines import (
    ONE,
    ZERO,
    Ratio,
    least,
    mean_of_lines,
    minus,
    plus,
    surplus,
    times,
)

LegState = Result | Chance
"""A leg is either decided, or open at some chance."""

_CERTAIN = Chance(ONE)


class Valuation(NamedTuple):
    """A bet's value for one unit of stake, with the intermediate results."""

    bet: Bet
    leg_states: Sequence[LegState]
    deductions: Sequence[Decimal]
    legs: list[Ratio]
    decided_lines: Ratio
    open_lines: Ratio
    """Before the margin."""
    after_margin: Ratio
    capped_share: Ratio
    """How much of the open lines' value the cap leaves."""
    free_stakes: tuple[Ratio, Ratio]
    """The stake that a free bet does not return: for its decided lines, and for its open lines."""
    decided_part: Ratio
    """How much of the total the decided lines make up."""
    total: Ratio

    def at_best(self) -> Ratio:
        return valuation_at_best(self.bet, self.leg_states, self.deductions).total

    def with_stake_back(self) -> "Valuation":
        """The valuation in the grace period: at least the stake, unless a cap is below that."""
        stake = least(ONE, self.at_best())
        return self._replace(total=plus(self.total, surplus(stake, self.total)))


def valuation(
    bet: Bet, leg_states: Sequence[LegState], margin: Decimal, deductions: Sequence[Decimal]
) -> Valuation:
    odds = odds_after(bet, deductions)
    legs = [leg_value(each, state) for each, state in zip(odds, leg_states, strict=True)]
    decided, open_lines = _decided_and_open(bet, legs, leg_states)
    share_paid = minus(ONE, margin.as_integer_ratio())
    unmeasured = [isinstance(state, Chance) and state.unmeasured for state in leg_states]
    if sum(unmeasured) > 1:
        after_margin = _after_margin_by_leg(bet, legs, unmeasured, decided, share_paid)
    else:
        after_margin = times(open_lines, share_paid)

    decided_part, open_part, share, free_stakes = decided, after_margin, ONE, (ZERO, ZERO)
    if bet.max_payout_minor is not None:
        cap = bet.max_payout_minor, bet.stake_minor
        decided_part = least(decided, cap)
        best_n, best_d = minus(best_return(bet, leg_states, deductions), decided)
        if best_n:
            share = least(ONE, times(minus(cap, decided_part), (best_d, best_n)))
        open_part = times(after_margin, share)
    if bet.free_bet:
        returning = [
            ZERO if isinstance(state, Result) and not value[0] else ONE
            for value, state in zip(legs, leg_states, strict=True)
        ]
        free_stakes = _decided_and_open(bet, returning, leg_states)
        decided_part = surplus(decided_part, free_stakes[0])
        open_part = surplus(open_part, free_stakes[1])
    steps = legs, decided, open_lines, after_margin, share, free_stakes, decided_part
    return Valuation(bet, leg_states, deductions, *steps, plus(decided_part, open_part))


def valuation_at_best(
    bet: Bet, leg_states: Sequence[object], deductions: Sequence[Decimal]
) -> Valuation:
    """The valuation if every leg that has no `Result` wins. No payment is above its total."""
    states = [state if isinstance(state, Result) else _CERTAIN for state in leg_states]
    return valuation(bet, states, Decimal(0), deductions)


def best_return(
    bet: Bet, leg_states: Sequence[object], deductions: Sequence[Decimal] = ()
) -> Ratio:
    """What the lines return if every leg that has no `Result` wins, before the cap."""
    values = [
        _decided_value(odds, state) if isinstance(state, Result) else odds
        for odds, state in zip(odds_after(bet, deductions), leg_states, strict=True)
    ]
    return _mean_of_lines(bet, values)


def amount_for(stake_minor: int, unit: Ratio) -> int:
    """What this stake is worth. This is the only rounding in a price."""
    return stake_minor * unit[0] // unit[1]


def _decided_and_open(
    bet: Bet, values: list[Ratio], leg_states: Sequence[LegState]
) -> tuple[Ratio, Ratio]:
    """The sum of the lines whose legs are all decided, and that of the others."""
    all_lines = _mean_of_lines(bet, values)
    if not any(isinstance(state, Result) for state in leg_states):
        return ZERO, all_lines
    # Zeroing some legs leaves just the lines that have none of them.
    pairs = zip(values, leg_states, strict=True)
    decided = _mean_of_lines(bet, [v if isinstance(s, Result) else ZERO for v, s in pairs])
    return decided, minus(all_lines, decided)


def _after_margin_by_leg(
    bet: Bet, legs: list[Ratio], unmeasured: list[bool], decided: Ratio, share_paid: Ratio
) -> Ratio:
    """Value the open lines. Each pays the margin for every unmeasured leg, and at least once."""
    pairs = list(zip(legs, unmeasured, strict=True))
    charged = _mean_of_lines(
        bet,
        [times(value, share_paid) if is_unmeasured else value for value, is_unmeasured in pairs],
    )
    with_none = _mean_of_lines(
        bet, [ZERO if is_unmeasured else value for value, is_unmeasured in pairs]
    )
    return plus(minus(charged, with_none), times(minus(with_none, decided), share_paid))


def odds_after(bet: Bet, deductions: Sequence[Decimal]) -> list[Ratio]:
    odds = [odds_ratio(leg.priced_odds) for leg in bet.priced_legs]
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


def leg_value(odds: Ratio, state: LegState) -> Ratio:
    if isinstance(state, Result):
        return _decided_value(odds, state)
    won = times(odds, state.win)
    return plus(won, state.refund) if state.refund[0] else won


@lru_cache(maxsize=4096)
def _decided_value(odds: Ratio, result: Result) -> Ratio:
    void = Fraction(result.void_factor)
    win = Fraction(*odds) * Fraction(result.dead_heat_factor) if result.won else 0
    return (void + (1 - void) * win).as_integer_ratio()
