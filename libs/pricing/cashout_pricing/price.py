"""What a cashout pays. Quote, commit and the gateway all price a bet here."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from cashout_contracts.bets import BetState
from cashout_contracts.fields import MAX_SECONDS
from cashout_contracts.money import MAX_MINOR
from cashout_contracts.reasons import Cause, Reason
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Market, MarketSnapshot, Result
from cashout_pricing.builders import causes_from_parts, open_parts
from cashout_pricing.chances import chance_of
from cashout_pricing.doubt import cause_for_result, cause_for_selection
from cashout_pricing.grace import is_in_grace
from cashout_pricing.legs import deduction, has_related_legs, has_unknown_deduction, leg_state
from cashout_pricing.policies import BetTerms, is_in_shadow, terms_for
from cashout_pricing.scopes import is_held
from cashout_pricing.terms import Terms
from cashout_pricing.value import (
    LegState,
    Valuation,
    amount_for,
    best_return,
    valuation,
    valuation_at_best,
)

_CAUSES_IN_ORDER = list(Cause)


class Price(NamedTuple):
    amount_minor: int
    valuation: Valuation
    open_markets: list[Market]
    """Those of the open legs, and of any bet builder's open parts."""
    terms: BetTerms

    @property
    def delay_seconds(self) -> float:
        in_play = max([market.delay_seconds for market in self.open_markets])
        return min(in_play + self.terms.extra_delay_seconds, MAX_SECONDS) if in_play else 0


class UnitPrice(NamedTuple):
    """What one unit of the stake is worth. This is the costly part of a price."""

    valuation: Valuation
    open_markets: list[Market]
    terms: BetTerms


def blocking_reason(bet: Bet) -> Reason | None:
    """Why the bet can take no new cashout, whatever the prices are."""
    state = bet.state
    if state is BetState.CASHED_OUT:
        return Reason.ALREADY_CASHED_OUT
    if state is BetState.SETTLED:
        return Reason.BET_SETTLED
    if bet.pending is not None:
        return Reason.LOCK_CONFLICT
    return None


def price(bet: Bet, stake_minor: int, snapshot: MarketSnapshot, terms: Terms) -> Price | Cause:
    """The current price of this much of the bet's stake, or why there is no offer."""
    return price_stake(bet, stake_minor, unit_price(bet, snapshot, terms), terms)


def indicative_price(
    bet: Bet, stake_minor: int, snapshot: MarketSnapshot, terms: Terms
) -> Price | Cause:
    """Like `price`, but a bet in shadow is priced too. Never make an offer or a payment from it."""
    return price_stake(bet, stake_minor, _unit_price(bet, snapshot, terms), terms)


def unit_price(bet: Bet, snapshot: MarketSnapshot, terms: Terms) -> UnitPrice | Cause:
    """The price of one unit of stake, which does not depend on how much stake is left."""
    return Cause.DISABLED if is_in_shadow(bet, snapshot) else _unit_price(bet, snapshot, terms)


def _unit_price(bet: Bet, snapshot: MarketSnapshot, terms: Terms) -> UnitPrice | Cause:
    if is_held(bet, snapshot):
        return Cause.DISABLED
    if not is_eligible(bet) or awaits_starting_price(bet):
        return Cause.NOT_ELIGIBLE
    legs = bet.priced_legs
    found = [leg_state(bet, leg, snapshot) for leg in legs]
    open_legs = sum(not isinstance(state, Result) for state in found)
    if open_legs < len(legs) and best_return(bet, found)[0] == 0:
        return Cause.BET_LOST
    if not open_legs:
        return Cause.BET_DECIDED
    if open_legs > 1 and has_related_legs(bet, snapshot):
        return Cause.RELATED_LEGS
    if cause := _first([cause_for_leg(bet, leg, snapshot, terms) for leg in legs]):
        return cause

    own_terms = terms_for(bet, snapshot, terms)
    states: list[LegState] = []
    open_markets = []
    for leg, state in zip(legs, found, strict=True):
        if isinstance(state, Result):
            states.append(state)
        else:
            open_markets.append(market := snapshot.markets[leg.market_id])
            selection = market.selections[leg.selection_id]
            states.append(chance_of(selection, market.book, own_terms.overround))
            if market.depends_on:
                parts = open_parts(bet, leg, snapshot)
                open_markets += [snapshot.markets[part.market_id] for part in parts]
    deductions = [deduction(bet, leg, snapshot) for leg in legs]
    value = valuation(bet, states, own_terms.margin, deductions)
    if is_in_grace(bet, snapshot, own_terms):
        value = value.with_stake_back()
    return UnitPrice(value, open_markets, own_terms)


def price_stake(bet: Bet, stake_minor: int, unit: UnitPrice | Cause, terms: Terms) -> Price | Cause:
    if isinstance(unit, Cause):
        return unit
    if not stake_in_range(bet, stake_minor, terms):
        return Cause.STAKE_OUT_OF_RANGE
    amount_minor = amount_for(stake_minor, unit.valuation.total)
    if bet.cashout_paid_minor + amount_minor > MAX_MINOR:
        return Cause.STAKE_OUT_OF_RANGE
    if amount_minor < _minimum(terms.min_amount, bet):
        return Cause.BELOW_MINIMUM
    if is_above_maximum(bet, amount_minor, unit.terms):
        return Cause.ABOVE_MAXIMUM
    return Price(amount_minor, *unit)


def cause_for_leg(bet: Bet, leg: Leg, snapshot: MarketSnapshot, terms: Terms) -> Cause | None:
    if leg.result:  # No market can put it in doubt, but an update may bring a deduction or a stop.
        cause = Cause.PRICE_STALE if leg.market_id in snapshot.deferred_at else None
    elif (market := snapshot.markets.get(leg.market_id)) is None:
        cause = Cause.MARKET_UNKNOWN
    else:
        if isinstance(leg_state(bet, leg, snapshot), Result):
            cause = cause_for_result(market, snapshot, terms)
        else:
            cause = cause_for_selection(market, leg.selection_id, snapshot, terms)
        if market.depends_on:
            cause = _first([cause, *causes_from_parts(bet, leg, snapshot, terms)])
    return cause or (Cause.PRICE_MISSING if has_unknown_deduction(bet, leg, snapshot) else None)


def _first(causes: list[Cause | None]) -> Cause | None:
    return min(filter(None, causes), key=_CAUSES_IN_ORDER.index) if any(causes) else None


def best_outcome(bet: Bet, snapshot: MarketSnapshot, terms: Terms) -> Valuation:
    """The bet's valuation if every open or doubtful leg wins."""
    legs = bet.priced_legs
    states = [
        None if cause_for_leg(bet, leg, snapshot, terms) else leg_state(bet, leg, snapshot)
        for leg in legs
    ]
    return valuation_at_best(bet, states, [deduction(bet, leg, snapshot) for leg in legs])


def is_decided(bet: Bet, snapshot: MarketSnapshot) -> bool:
    """Whether the bet can be settled: every leg has a result, or no line can still return."""
    found = [leg_state(bet, leg, snapshot) for leg in bet.priced_legs]
    if all(isinstance(state, Result) for state in found):
        return True
    return not lacks_a_place(bet) and best_return(bet, found)[0] == 0


def is_eligible(bet: Bet) -> bool:
    return bet.eligible and not lacks_a_place(bet)


def lacks_a_place(bet: Bet) -> bool:
    return bet.each_way and not all(leg.place for leg in bet.legs)


def awaits_starting_price(bet: Bet) -> bool:
    return any(leg.starting_price for leg in bet.priced_legs)


def is_above_maximum(bet: Bet, amount_minor: int, terms: BetTerms) -> bool:
    """Whether this amount, plus the bet's earlier cashouts, is above the policy's maximum."""
    most = terms.max_amount
    return most is not None and bet.money(bet.cashout_paid_minor + amount_minor) > most


def min_stake_minor(bet: Bet, terms: Terms) -> int:
    """The least stake that a partial cashout may take, and the least that it may leave."""
    return _minimum(terms.min_stake, bet)


def stake_in_range(bet: Bet, stake_minor: int, terms: Terms) -> bool:
    # The whole remaining stake is always in range, even if the minimum was raised above it.
    left_minor = bet.remaining_minor - stake_minor
    return left_minor == 0 or min(stake_minor, left_minor) >= min_stake_minor(bet, terms)


def _minimum(by_currency: Mapping[str, Decimal], bet: Bet) -> int:
    minimum = by_currency.get(bet.currency)
    return max(1, int(minimum.scaleb(bet.exponent))) if minimum else 1
