"""Triggers: an index from a price to the bets whose orders that price may meet.

A step cannot be met while the chance of one of its bet's legs is below some threshold, so a new
price needs only the triggers at or below its own chance. For a single the threshold is exact. For
an accumulator or an each-way bet it assumes that the other legs win, so the trigger also names
those legs, and the search multiplies their chances in. For a system bet it is zero. A trigger may
find a step that is not met, but never misses one that is.

Chances are in parts per billion (ppb).
"""

import json
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor, prod
from typing import NamedTuple

from cashout_contracts.odds import odds_ratio
from cashout_contracts.policies import Overround
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Market, Selection
from cashout_domain.orders import Order
from cashout_pricing.chances import chance_of
from cashout_pricing.lines import plus

CERTAIN_PPB = 10**9

_MAX_OTHER_LEGS = 11
"""Any more are assumed to win, so that a long bet's triggers stay small."""


class Trigger(NamedTuple):
    bet_id: str
    market_id: str
    selection_id: str
    chance_ppb: int
    other_legs: str
    """The legs whose chances multiply with this one's, as JSON: a selection for each market."""
    account_id: str
    leg_count: int


def triggers(bet: Bet, live_orders: Iterable[Order]) -> list[Trigger]:
    """One trigger for each market. A bet in its delay has none, since no step can start then."""
    steps = [order.next_step for order in live_orders]
    if bet.pending or not steps:
        return []
    needed = min(Fraction(step.at_least_minor, step.stake_minor) for step in steps)
    places = bet.priced_legs[len(bet.legs) :]
    halves = [bet.legs, places] if bet.each_way else [bet.legs]
    best = [prod(Fraction(*odds_ratio(leg.priced_odds)) for leg in half) for half in halves]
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
            found[leg.market_id] = Trigger(
                bet.bet_id,
                leg.market_id,
                leg.selection_id,
                chance_ppb,
                _other_legs(leg, half if chance_ppb else ()),
                bet.account_id,
                len(bet.priced_legs),
            )
    return list(found.values())


def _other_legs(leg: Leg, legs: Iterable[Leg]) -> str:
    # A result that was sent with the bet overrides its market's price.
    others = [other for other in legs if other.market_id != leg.market_id and not other.result]
    return json.dumps({other.market_id: other.selection_id for other in others[:_MAX_OTHER_LEGS]})


class Ceiling(NamedTuple):
    """The most that a leg on one selection can be worth, as a share of its odds."""

    chance_ppb: int = CERTAIN_PPB
    is_open: bool = False
    is_unmeasured: bool = False
    may_end_orders: bool = False
    """Its result lowers a bet's best return, which can put an order out of reach."""


def ceiling_of(selection: Selection, market: Market, overround: Overround) -> Ceiling:
    if result := selection.result:
        is_full_win = result.won and not result.void_factor and result.dead_heat_factor == 1
        return Ceiling(may_end_orders=not is_full_win)
    if market.voids or not selection.has_price:
        return Ceiling()
    chance = chance_of(selection, market.book, overround)
    # Count a refund as a win. That can only overstate the value, so no order is missed.
    at_most = Fraction(*plus(chance.win, chance.refund))
    return Ceiling(ceil(at_most * CERTAIN_PPB), is_open=True, is_unmeasured=chance.unmeasured)


def share_paid_ppb(margin: Decimal) -> int:
    return ceil((1 - Fraction(margin)) * CERTAIN_PPB)


def max_threshold_ppb(legs: Iterable[Ceiling], paid_ppb: int) -> int:
    """The highest threshold that these legs meet together. `paid_ppb` is what the margin leaves.

    The terms are applied here, not in the stored triggers, because settings and policies change.
    """
    met_ppb, any_open, unmeasured = CERTAIN_PPB, False, 0
    for chance_ppb, is_open, is_unmeasured, _ in legs:
        met_ppb = met_ppb * chance_ppb // CERTAIN_PPB + 1  # Rounded up.
        any_open |= is_open
        unmeasured += is_unmeasured
    for _ in range(unmeasured or any_open):
        met_ppb = met_ppb * paid_ppb // CERTAIN_PPB + 1
    return met_ppb
