"""Triggers: an index from a price to the bets whose orders that price may meet.

A step cannot be met while the chance of one of its bet's legs is below some threshold, so a new
price needs only the triggers at or below its own chance. For a single the threshold is exact. For
an accumulator or an each-way bet it assumes that the other legs win, so the trigger also names
those legs, and the search multiplies their chances in. For a system bet it is zero. A trigger may
find a step that is not met, but never misses one that is.

A stop-loss also cannot be met while the product of its legs' chances is above a second threshold.
That one is exact for a single or an accumulator, close for an each-way bet, and loose for a system.

In a bet's grace period, a step that asks for no more than its stake can be met at any chance. And
a stop-loss can be met when that period ends, with no change in the price.

Chances are in parts per billion (ppb).
"""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor, prod
from typing import NamedTuple

from cashout_contracts.odds import odds_ratio
from cashout_contracts.policies import Overround
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Market, MarketSnapshot, Part, Result
from cashout_domain.orders import Order, Step
from cashout_pricing.chances import chance_of
from cashout_pricing.legs import MAX_DEDUCTION
from cashout_pricing.lines import Ratio, least, plus
from cashout_pricing.price import lacks_a_place
from cashout_pricing.value import best_return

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
    is_stop_loss: bool = False
    max_chance_ppb: int = CERTAIN_PPB
    """For a stop-loss, the highest product of the chances that could meet it."""
    has_two_halves: bool = False
    """It is an each-way stop-loss, so that product must allow for the margin in each half."""
    grace_ends_at: datetime | None = None
    """For a stop-loss on a bet that is in its grace period."""


def triggers(
    bet: Bet, live_orders: Iterable[Order], grace_ends_at: datetime | None = None
) -> list[Trigger]:
    """For each market, one trigger for the stop-losses and one for the other steps.

    A bet in its delay has none, since no step can start then.
    """
    steps = [] if bet.pending else [order.next_step for order in live_orders]
    stop_losses = [step for step in steps if step.at_most_minor]
    others = [step for step in steps if not step.at_most_minor]
    found = _triggers_for_at_least(bet, others) + _triggers_for_at_most(bet, stop_losses)
    if not grace_ends_at:
        return found
    at_any_chance = {bool(s.at_most_minor) for s in steps if s.at_least_minor <= s.stake_minor}
    return [
        each._replace(
            chance_ppb=0 if each.is_stop_loss in at_any_chance else each.chance_ppb,
            grace_ends_at=grace_ends_at if each.is_stop_loss else None,
        )
        for each in found
    ]


def _triggers_for_at_least(bet: Bet, steps: Sequence[Step]) -> list[Trigger]:
    if not steps:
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
                _other_legs(leg.market_id, half if chance_ppb else ()),
                bet.account_id,
                len(bet.priced_legs),
            )
    return list(found.values())


def _triggers_for_at_most(bet: Bet, steps: Sequence[Step]) -> list[Trigger]:
    """They keep the threshold for `at_least`, so a price that has passed them by finds nothing."""
    if not steps:
        return []
    max_chance_ppb = _max_chance_ppb(bet, steps)
    return [
        trigger._replace(
            # An each-way bet's threshold is for one half, and these triggers name both.
            chance_ppb=0 if bet.each_way else trigger.chance_ppb,
            other_legs=_other_legs(trigger.market_id, bet.priced_legs),
            is_stop_loss=True,
            max_chance_ppb=max_chance_ppb,
            has_two_halves=bet.each_way,
        )
        for trigger in _triggers_for_at_least(bet, steps)
    ]


def _max_chance_ppb(bet: Bet, steps: Sequence[Step]) -> int:
    """Before the margin, a bet is worth at least its best return times all its legs' chances."""
    legs = bet.priced_legs
    market_count = len({leg.market_id for leg in legs})
    can_name_every_leg = len(legs) == market_count <= 1 + _MAX_OTHER_LEGS
    if not can_name_every_leg or lacks_a_place(bet):
        return CERTAIN_PPB
    # A trigger does not name a leg that has its own result, so assume the largest deduction.
    results = [leg.result for leg in legs]
    deductions = [MAX_DEDUCTION if result else Decimal(0) for result in results]
    best = Fraction(*best_return(bet, results, deductions))
    # An amount is rounded down, so a value just under one more minor unit still meets the step.
    allowed = max(Fraction((step.at_most_minor or 0) + 1, step.stake_minor) for step in steps)
    allowed += bet.free_bet
    if bet.max_payout_minor:  # A cap scales the value down by no more than it does the best return.
        cap = Fraction(bet.max_payout_minor, bet.stake_minor)
        allowed *= max(Fraction(*best_return(bet, results)) / cap, Fraction(1))
    if allowed >= best:
        return CERTAIN_PPB
    chance = allowed / best
    if bet.each_way:
        # The mean of two halves is at least the square root of their product.
        places_lose = [*results[: len(bet.legs)], *[Result(won=False)] * len(bet.legs)]
        win_part = Fraction(*best_return(bet, places_lose, deductions))
        if product := 4 * win_part * (best - win_part):
            chance = min(chance, allowed**2 / product)
    return ceil(chance * CERTAIN_PPB)


def _other_legs(market_id: str, legs: Iterable[Leg]) -> str:
    # A result that was sent with the bet overrides its market's price.
    others = [other for other in legs if other.market_id != market_id and not other.result]
    return json.dumps({other.market_id: other.selection_id for other in others[:_MAX_OTHER_LEGS]})


class Ceiling(NamedTuple):
    """The most that a leg on one selection can be worth, as a share of its odds, and the least."""

    chance_ppb: int = CERTAIN_PPB
    is_open: bool = False
    is_unmeasured: bool = False
    may_end_orders: bool = False
    """Its result lowers a bet's best return, which can put an order out of reach."""
    floor_ppb: int = 0
    """The least under any policy, after every deduction. It counts a refund as a loss."""
    may_be_unmeasured: bool = False


def ceiling_of(
    market_id: str, selection_id: str, snapshot: MarketSnapshot, overround: Overround
) -> Ceiling:
    market = snapshot.markets[market_id]
    selection = market.selections[selection_id]
    if result := selection.result:
        won = (1 - Fraction(result.void_factor)) * Fraction(result.dead_heat_factor) * result.won
        return Ceiling(
            may_end_orders=not result.is_full_win,
            floor_ppb=_floor_ppb(won.as_integer_ratio(), market),
        )
    if any(_has_lost(part, snapshot) for part in market.depends_on or ()):
        return Ceiling(may_end_orders=True)
    if market.voids or not selection.has_price:
        return Ceiling()
    chance = chance_of(selection, market.book, overround)
    # Count a refund as a win. That can only overstate the value, so no order is missed.
    at_most = Fraction(*plus(chance.win, chance.refund))
    # Even if some policy keeps the overround, other bets are priced without it.
    is_kept = overround is Overround.KEEP
    fair = chance_of(selection, market.book, Overround.REMOVE) if is_kept else chance
    return Ceiling(
        ceil(at_most * CERTAIN_PPB),
        is_open=True,
        is_unmeasured=chance.unmeasured,
        floor_ppb=_floor_ppb(least(chance.win, fair.win), market),
        may_be_unmeasured=fair.unmeasured,
    )


def _has_lost(part: Part, snapshot: MarketSnapshot) -> bool:
    market = snapshot.markets.get(part.market_id)
    selection = market.selections.get(part.selection_id) if market else None
    return bool(selection and selection.result and selection.result.is_full_loss)


def _floor_ppb(win: Ratio, market: Market) -> int:
    if market.voids:
        return 0
    floor_ppb = win[0] * CERTAIN_PPB // win[1]
    if market.deductions:
        deducted = sum(Fraction(each.fraction or 0) for each in market.deductions)
        return floor(floor_ppb * (1 - min(deducted, Fraction(MAX_DEDUCTION))))
    return floor_ppb


def share_paid_ppb(margin: Decimal) -> int:
    return ceil((1 - Fraction(margin)) * CERTAIN_PPB)


def max_threshold_ppb(legs: Iterable[Ceiling], paid_ppb: int) -> int:
    """The highest threshold that these legs meet together. `paid_ppb` is what the margin leaves.

    The terms are applied here, not in the stored triggers, because settings and policies change.
    """
    met_ppb, any_open, unmeasured = CERTAIN_PPB, False, 0
    for chance_ppb, is_open, is_unmeasured, _, _, _ in legs:
        met_ppb = met_ppb * chance_ppb // CERTAIN_PPB + 1  # Rounded up.
        any_open |= is_open
        unmeasured += is_unmeasured
    for _ in range(unmeasured or any_open):
        met_ppb = met_ppb * paid_ppb // CERTAIN_PPB + 1
    return met_ppb


def min_threshold_ppb(legs: Iterable[Ceiling], paid_ppb: int, has_two_halves: bool = False) -> int:
    """The lowest stop-loss threshold that these legs may meet. `paid_ppb` is at the top margin."""
    met_ppb, any_open, unmeasured = CERTAIN_PPB, False, 0
    for leg in legs:
        met_ppb = met_ppb * leg.floor_ppb // CERTAIN_PPB
        any_open |= leg.is_open
        unmeasured += leg.may_be_unmeasured
    for _ in range((unmeasured or any_open) + has_two_halves):
        met_ppb = met_ppb * (paid_ppb - 1) // CERTAIN_PPB  # `paid_ppb` was rounded up.
    return met_ppb
