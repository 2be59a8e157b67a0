"""What a snapshot says about a bet's legs: their states, deductions and events."""

from datetime import datetime
from decimal import Context, Decimal
from functools import reduce
from typing import Any

from cashout_contracts.controls import EVENT_GROUP_PREFIX
from cashout_contracts.fields import MAX_DECIMALS
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Market, MarketSnapshot, Names, Part, Result, Selection

MAX_DEDUCTION = Decimal("0.90")

_NO_DEDUCTION = Decimal(0)
_NO_NAMES = Names()
_LOST = Result(won=False)
_VOID = Result(won=False, void_factor=Decimal(1))
_EXACT = Context(prec=2 * MAX_DECIMALS)


def leg_state(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> Result | Selection | None:
    """The leg's result, or else its selection's price. None if the feed has sent neither."""
    state = leg.result or selection_state(bet, leg, snapshot)
    if isinstance(state, Result) or not (parts := parts_of(leg, snapshot)):
        return state
    return _LOST if any(has_lost(bet, part, snapshot) for part in parts) else state


def selection_state(
    bet: Bet, named: Leg | Part, snapshot: MarketSnapshot
) -> Result | Selection | None:
    """What the selection's own market says of it, for this bet."""
    if (market := snapshot.markets.get(named.market_id)) is None:
        return None
    if market.voids and is_voided(bet, market):
        return _VOID
    selection = market.selections.get(named.selection_id)
    return (selection.result or selection) if selection else None


def is_voided(bet: Bet, market: Market) -> bool:
    """Whether the bet was placed in one of the market's `voids`."""
    return any(void.covers(bet.placed_at) for void in market.voids or ())


def parts_of(leg: Leg, snapshot: MarketSnapshot) -> tuple[Part, ...]:
    """The leg's parts if it is on a bet builder, and otherwise none."""
    market = snapshot.markets.get(leg.market_id)
    return (market.depends_on or ()) if market else ()


def with_parts(leg: Leg, snapshot: MarketSnapshot) -> list[Leg | Part]:
    return [leg, *parts_of(leg, snapshot)]


def markets_of(leg: Leg, snapshot: MarketSnapshot) -> list[Market]:
    """The leg's market and those of its parts, as far as they are known."""
    if (market := snapshot.markets.get(leg.market_id)) is None:
        return []
    if not market.depends_on:
        return [market]
    return [market, *filter(None, (snapshot.markets.get(p.market_id) for p in market.depends_on))]


def has_lost(bet: Bet, part: Part, snapshot: MarketSnapshot) -> bool:
    state = selection_state(bet, part, snapshot)
    return isinstance(state, Result) and state.is_full_loss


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
    """Whether two open legs share an event or a market. A leg is not related to its own place."""
    by_market: dict[str, int] = {}
    by_event: dict[str, int] = {}
    for number, leg in enumerate(bet.priced_legs):
        leg_number = number % len(bet.legs)
        for market in markets_of(leg, snapshot) if open_market(bet, leg, snapshot) else ():
            if by_market.setdefault(market.market_id, leg_number) != leg_number:
                return True
            for group in market.all_groups:
                is_event = group.startswith(EVENT_GROUP_PREFIX)
                if is_event and by_event.setdefault(group, leg_number) != leg_number:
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
        "base_odds": leg.base_odds,
        "starting_price": leg.starting_price,
        "deduction": deduction(bet, leg, snapshot) or None,
        "current_odds": state.odds if isinstance(state, Selection) else None,
        "result": result,
        "result_detail": _result_detail(state) if isinstance(state, Result) else None,
        "banker": leg.banker,
        "place": shown_leg(bet, leg.place, snapshot) if bet.each_way and leg.place else None,
    }
