"""What a cashout pays. Quote calls `price` to make an offer, and commit to check one."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from cashout_contracts.bets import BetState
from cashout_contracts.controls import EVENT_GROUP_PREFIX, EVERYTHING, Scope
from cashout_contracts.markets import MarketStatus
from cashout_contracts.money import MAX_MINOR
from cashout_contracts.reasons import Cause, Reason
from cashout_contracts.renames import renamed
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Market, MarketSnapshot, Result, Selection
from cashout_pricing.legs import deduction, has_related_legs
from cashout_pricing.legs import leg_state as leg_state
from cashout_pricing.lines import Ratio, least
from cashout_pricing.policies import BetTerms, terms_for
from cashout_pricing.terms import Terms
from cashout_pricing.value import LegState, amount_for, best_return, valuation

_CAUSES_IN_ORDER = list(Cause)


class Price(NamedTuple):
    amount_minor: int
    standings: list[LegState]
    """The state of each priced leg. A tuple's field cannot be renamed, so this is its old name."""
    open_markets: list[Market]

    @property
    def delay_seconds(self) -> float:
        return max([market.delay_seconds for market in self.open_markets])


class UnitPrice(NamedTuple):
    """What one unit of the stake is worth. It is all the costly part of a price."""

    value: Ratio
    leg_states: list[LegState]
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


@renamed(board="snapshot")
def price(bet: Bet, stake_minor: int, snapshot: MarketSnapshot, terms: Terms) -> Price | Cause:
    """The current price of this much of the bet's stake, or why there is no offer."""
    return price_stake(bet, stake_minor, unit_price(bet, snapshot, terms), terms)


def unit_price(bet: Bet, snapshot: MarketSnapshot, terms: Terms) -> UnitPrice | Cause:
    """It does not depend on how much of the stake is left."""
    if is_disabled(bet, snapshot):
        return Cause.DISABLED
    if not is_eligible(bet) or awaits_starting_price(bet):
        return Cause.NOT_ELIGIBLE
    legs = bet.priced_legs
    found = [leg_state(leg, snapshot) for leg in legs]
    states = list(zip(legs, found, strict=True))
    open_legs = [pair for pair in states if not isinstance(pair[1], Result)]
    if len(open_legs) < len(legs) and best_return(bet, found)[0] == 0:
        return Cause.BET_LOST
    if not open_legs:
        return Cause.BET_DECIDED
    if len(open_legs) > 1 and has_related_legs(bet, snapshot):
        return Cause.RELATED_LEGS
    if causes := [cause for leg in states if (cause := _cause_for_leg(*leg, snapshot, terms))]:
        return min(causes, key=_CAUSES_IN_ORDER.index)

    leg_states, own_terms = [state for state in found if state], terms_for(bet, snapshot, terms)
    deductions = [deduction(bet, leg, snapshot) for leg in legs]
    unit = valuation(bet, leg_states, own_terms.margin, deductions).total
    open_markets = [snapshot.markets[leg.market_id] for leg, _ in open_legs]
    return UnitPrice(unit, leg_states, open_markets, own_terms)


def price_stake(bet: Bet, stake_minor: int, unit: UnitPrice | Cause, terms: Terms) -> Price | Cause:
    if isinstance(unit, Cause):
        return unit
    if not stake_in_range(bet, stake_minor, terms):
        return Cause.STAKE_OUT_OF_RANGE
    amount_minor = amount_for(bet, stake_minor, unit.value)
    if bet.cashout_paid_minor + amount_minor > MAX_MINOR:
        return Cause.STAKE_OUT_OF_RANGE
    if amount_minor < _minimum(terms.min_amount, bet):
        return Cause.BELOW_MINIMUM
    if is_above_maximum(bet, amount_minor, unit.terms):
        return Cause.ABOVE_MAXIMUM
    return Price(amount_minor, unit.leg_states, unit.open_markets)


def best_unit_return(bet: Bet, snapshot: MarketSnapshot) -> Ratio:
    """What a unit of stake returns if every open leg wins, within the cap. No price is higher."""
    states = [leg_state(leg, snapshot) for leg in bet.priced_legs]
    best = best_return(bet, states, [deduction(bet, leg, snapshot) for leg in bet.priced_legs])
    cap_minor = bet.max_payout_minor
    return best if cap_minor is None else least(best, (cap_minor, bet.stake_minor))


def is_eligible(bet: Bet) -> bool:
    return bet.eligible and (not bet.each_way or all(leg.place for leg in bet.legs))


def awaits_starting_price(bet: Bet) -> bool:
    return any(leg.starting_price for leg in bet.priced_legs)


def is_above_maximum(bet: Bet, amount_minor: int, terms: BetTerms) -> bool:
    return terms.max_amount is not None and bet.money(amount_minor) > terms.max_amount


def min_stake_minor(bet: Bet, terms: Terms) -> int:
    """The least stake that a partial cashout may take, and the least that it may leave."""
    return _minimum(terms.min_stake, bet)


@renamed(board="snapshot")
def is_disabled(bet: Bet, snapshot: MarketSnapshot) -> bool:
    """Whether a control that covers the bet is off."""
    switched_off = snapshot.switched_off
    return bool(switched_off) and not switched_off.isdisjoint(covering_controls(bet, snapshot))


def covering_controls(bet: Bet, snapshot: MarketSnapshot) -> list[tuple[Scope, str]]:
    """A decided leg counts too: its market may be switched off because the result is in doubt."""
    controls = [(Scope.ALL, EVERYTHING), (Scope.ACCOUNT, bet.account_id), (Scope.BET, bet.bet_id)]
    controls += [(Scope.GROUP, group) for group in bet.groups]
    for leg in bet.priced_legs:
        controls.append((Scope.MARKET, leg.market_id))
        if market := snapshot.markets.get(leg.market_id):
            controls += [(Scope.GROUP, group) for group in market.groups]
            if market.event_id:
                controls.append((Scope.GROUP, EVENT_GROUP_PREFIX + market.event_id))
    return controls


@renamed(board="snapshot")
def is_stale(market: Market, snapshot: MarketSnapshot, terms: Terms) -> bool:
    """Whether the market's price is too old, or a later update or control may be unread."""
    if snapshot.caught_up_at and snapshot.now - snapshot.caught_up_at > terms.max_intake_lag:
        return True
    max_age = terms.max_live_price_age if market.delay_seconds else terms.max_price_age
    return snapshot.now - market.current_at > max_age or has_silent_source(market, snapshot, terms)


def has_silent_source(market: Market, snapshot: MarketSnapshot, terms: Terms) -> bool:
    return bool(market.vouched_at) and snapshot.now - market.current_at > terms.max_source_silence


def _cause_for_leg(
    leg: Leg, state: LegState | None, snapshot: MarketSnapshot, terms: Terms
) -> Cause | None:
    market = snapshot.markets.get(leg.market_id)
    if isinstance(state, Result):
        return _cause_for_result(market, snapshot, terms) if market and not leg.result else None
    if market is None:
        return Cause.MARKET_UNKNOWN
    if market.status is MarketStatus.SUSPENDED:
        return Cause.MARKET_SUSPENDED
    if market.status is MarketStatus.CLOSED:
        return Cause.MARKET_CLOSED
    if market.source_is_down or market.is_inactive(leg.selection_id):
        return Cause.MARKET_SUSPENDED
    if not isinstance(state, Selection) or not state.usable(snapshot.now):
        return Cause.PRICE_MISSING
    return Cause.PRICE_STALE if is_stale(market, snapshot, terms) else None


def _cause_for_result(market: Market, snapshot: MarketSnapshot, terms: Terms) -> Cause | None:
    """A result does not age, but a source that is down or silent could not withdraw it."""
    if market.source_is_down:
        return Cause.MARKET_SUSPENDED
    return Cause.PRICE_STALE if has_silent_source(market, snapshot, terms) else None


def stake_in_range(bet: Bet, stake_minor: int, terms: Terms) -> bool:
    # The whole remaining stake is always in range, even if the minimum was raised above it.
    left_minor = bet.remaining_minor - stake_minor
    return left_minor == 0 or min(stake_minor, left_minor) >= min_stake_minor(bet, terms)


def _minimum(by_currency: Mapping[str, Decimal], bet: Bet) -> int:
    minimum = by_currency.get(bet.currency)
    return max(1, int(minimum.scaleb(bet.exponent))) if minimum else 1


# Released names.
blocked = blocking_reason
standing_of = leg_state
