"""Triggers: an index from a price to the bets whose orders that price may meet.

A step cannot be met while the chance of one of its bet's legs is below some threshold, so a new
price needs only the triggers at or below its own chance. For a single the threshold is exact. For
an accumulator or an each-way bet it assumes that the other legs win, and for a system bet it is
zero. A trigger may find a step that is not met, but never misses one that is.

Chances are in parts per billion (ppb).
"""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor, prod
from typing import NamedTuple

from cashout_contracts.odds import odds_ratio
from cashout_contracts.policies import Overround
from cashout_domain.bets import Bet
from cashout_domain.markets import Book, Selection
from cashout_domain.orders import Order
from cashout_pricing.chances import chance_of
from cashout_pricing.lines import plus

CERTAIN_PPB = 10**9


class Trigger(NamedTuple):
    bet_id: str
    market_id: str
    selection_id: str
    chance_ppb: int


def triggers(bet: Bet, live_orders: Iterable[Order]) -> list[Trigger]:
    """One trigger for each market. A bet in its delay has none, since no step can start then."""
    steps = [order.next_step for order in live_orders]
    if bet.pending or not steps:
        return []
    needed = min(Fraction(step.at_least_minor, step.stake_minor) for step in steps)
    places = bet.priced_legs[len(bet.legs) :]
    halves = [bet.legs, places] if bet.each_way else [bet.legs]
    best = [prod(Fraction(*odds_ratio(leg.odds)) for leg in half) for half in halves]
    found: dict[str, Trigger] = {}
    for half, half_best in zip(halves, best, strict=True):
        # The least that this half must return if the other half wins. A free bet does not return
        # its stake, so it must win that much more.
        half_must_return = needed * len(halves) - (
            sum(best) - half_best - bet.free_bet * (len(halves) - 1)
        )
        has_threshold = half_must_return > 0 and not bet.system
        chance = (
            min((half_must_return + bet.free_bet) / half_best, Fraction(1)) if has_threshold else 0
        )
        for leg in half:
            # A bet has one trigger for each market. If its win and place share a market, use zero,
            # so that every price change finds the bet.
            chance_ppb = 0 if leg.market_id in found else floor(chance * CERTAIN_PPB)
            found[leg.market_id] = Trigger(bet.bet_id, leg.market_id, leg.selection_id, chance_ppb)
    return list(found.values())


class BestTerms(NamedTuple):
    """The most generous margin and overround, of the settings and of every policy."""

    margin: Decimal
    overround: Overround


def max_threshold_ppb(selection: Selection, book: Book | None, terms: BestTerms) -> int:
    """The highest threshold that this price or result meets.

    The terms are applied here, not in the stored triggers, because settings and policies change.
    """
    if selection.result:
        return CERTAIN_PPB
    chance = chance_of(selection, book, terms.overround)
    # Count a refund as a win. That can only overstate the value, so no order is missed.
    at_most = Fraction(*plus(chance.win, chance.refund))
    return ceil(at_most * (1 - Fraction(terms.margin)) * CERTAIN_PPB)
