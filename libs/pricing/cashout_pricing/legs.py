"""What a snapshot says about a bet's legs: their states, deductions and events."""

from datetime import datetime
from decimal import Context, Decimal
from functools import reduce
from typing import Any

from cashout_contracts.controls import EVENT_GROUP_PREFIX
from cashout_contracts.fields import MAX_DECIMALS
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Market, MarketSnapshot, Names, Result, Selection

MAX_DEDUCTION = Decimal("0.90")

_NO_DEDUCTION = Decimal(0)
_NO_NAMES = Names()
_VOID = Result(won=False, void_factor=Decimal(1))
_EXACT = Context(prec=2 * MAX_DECIMALS)


def leg_state(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> Result | Selection | None:
    """The leg's result, or else its selection's price. None if the feed has sent neither."""
    if leg.result:
        return leg.result
    if (market := snapshot.markets.get(leg.market_id)) is None:
        return None
    if market.voids and any(void.covers(bet.placed_at) for void in market.voids):
        return _VOID
    selection = market.selections.get(leg.selection_id)
    return (selection.result or selection) if selection else None


def deduction(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> Decimal:
    """The share of the leg's winnings that its market has taken off since its odds were fixed."""
    market = snapshot.markets.get(leg.market_id)
    if not (market and market.deductions):
        return _NO_DEDUCTION
    known = filter(None, _fractions_deducted(bet, leg, market))
    return min(reduce(_EXACT.add, known, _NO_DEDUCTION), MAX_DEDUCTION)


def has_unknown_deduction(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> bool:
    """Whether a deduction of unknown size applies to the leg, and it has winnings to cut."""
    market = snapshot.markets.get(leg.market_id)
    if not (market and market.deductions and None in _fractions_deducted(bet, leg, market)):
        return False
    state = leg_state(bet, leg, snapshot)
    return not isinstance(state, Result) or (state.won and state.void_factor < 1)


def _fractions_deducted(bet: Bet, leg: Leg, market: Market) -> list[Decimal | None]:
    fixed_at = _odds_fixed_at(bet, leg, market)
    return [d.fraction for d in market.deductions or () if not fixed_at or d.at > fixed_at]


def _odds_fixed_at(bet: Bet, leg: Leg, market: Market) -> datetime | None:
    """A starting price is fixed when the race starts, or when it was sent if that is earlier."""
    if leg.odds_fixed_at is None:
        return bet.placed_at
    start = min(leg.odds_fixed_at, market.starts_at or leg.odds_fixed_at)
    return max(start, bet.placed_at or start)


def open_market(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> Market | None:
    """The leg's market, unless the leg is decided."""
    decided = isinstance(leg_state(bet, leg, snapshot), Result)
    return None if decided else snapshot.markets.get(leg.market_id)


def has_related_legs(bet: Bet, snapshot: MarketSnapshot) -> bool:
    """Whether two open legs are on one event. A leg is not related to its own place."""
    first_leg_on: dict[str, int] = {}
    for number, leg in enumerate(bet.priced_legs):
        market, leg_number = open_market(bet, leg, snapshot), number % len(bet.legs)
        for group in market.all_groups if market else ():
            is_event = group.startswith(EVENT_GROUP_PREFIX)
            if is_event and first_leg_on.setdefault(group, leg_number) != leg_number:
                return True
    return False


def _result_detail(result: Result) -> str | None:
    if 0 < result.void_factor < 1:
        return "half_won" if result.won else "half_lost"
    return (
        "dead_heat"
        if result.won and not result.void_factor and result.dead_heat_factor < 1
        else None
    )


def shown_leg(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> dict[str, Any]:
    """The fields of a leg in an offer or in a bet's snapshot."""
    state, result = leg_state(bet, leg, snapshot), None
    if isinstance(state, Result):
        result = "void" if state.void_factor == 1 else "won" if state.won else "lost"
    market = snapshot.markets.get(leg.market_id)
    names = (market and market.names) or _NO_NAMES
    return {
        "name": names.selections.get(leg.selection_id),
        "market_name": names.market,
        "event_name": names.event,
        "market_id": leg.market_id,
        "selection_id": leg.selection_id,
        "odds": leg.odds,
        "starting_price": leg.starting_price,
        "deduction": deduction(bet, leg, snapshot) or None,
        "current_odds": state.odds if isinstance(state, Selection) else None,
        "result": result,
        "result_detail": _result_detail(state) if isinstance(state, Result) else None,
        "banker": leg.banker,
        "place": shown_leg(bet, leg.place, snapshot) if bet.each_way and leg.place else None,
    }
