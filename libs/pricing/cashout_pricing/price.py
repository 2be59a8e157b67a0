"""The one pricing function. Quote calls it to make an offer, and commit to check one."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from cashout_contracts.bets import BetState
from cashout_contracts.controls import EVERYTHING, Scope
from cashout_contracts.markets import MarketStatus
from cashout_contracts.money import MAX_MINOR
from cashout_contracts.reasons import Cause, Reason
from cashout_pricing.model import Bet, Board, Leg, Market, Result, Selection, Terms
from cashout_pricing.value import Standing, best_return, unit_value

_CAUSES_IN_ORDER = list(Cause)


class Price(NamedTuple):
    amount_minor: int
    standings: list[Standing]
    open_markets: list[Market]

    @property
    def delay_seconds(self) -> float:
        return max([market.delay_seconds for market in self.open_markets])


def blocked(bet: Bet) -> Reason | None:
    """Why the bet can take no new cashout, whatever the prices are."""
    state = bet.state
    if state is BetState.CASHED_OUT:
        return Reason.ALREADY_CASHED_OUT
    if state is BetState.SETTLED:
        return Reason.BET_SETTLED
    if bet.pending is not None:
        return Reason.LOCK_CONFLICT
    return None


def price(bet: Bet, stake_minor: int, board: Board, terms: Terms) -> Price | Cause:
    """What `stake_minor` of the bet fetches now, or the first cause for there being no offer."""
    if is_disabled(bet, board):
        return Cause.DISABLED
    if not bet.eligible:
        return Cause.NOT_ELIGIBLE
    found = [standing_of(leg, board) for leg in bet.legs]
    open_legs = [
        (board.markets.get(leg.market_id), standing)
        for leg, standing in zip(bet.legs, found, strict=True)
        if not isinstance(standing, Result)
    ]
    if len(open_legs) < len(found) and best_return(bet, found)[0] == 0:
        return Cause.BET_LOST
    if not open_legs:
        return Cause.BET_DECIDED
    if faults := [cause for leg in open_legs if (cause := _fault(*leg, board, terms))]:
        return min(faults, key=_CAUSES_IN_ORDER.index)
    if not stake_in_range(bet, stake_minor, terms):
        return Cause.STAKE_OUT_OF_RANGE

    standings = [standing for standing in found if standing]
    numerator, denominator = unit_value(bet, standings, terms.margin)
    amount_minor = stake_minor * numerator // denominator
    if bet.cashout_paid_minor + amount_minor > MAX_MINOR:
        return Cause.STAKE_OUT_OF_RANGE
    if amount_minor < _minimum(terms.min_amount, bet):
        return Cause.BELOW_MINIMUM
    return Price(amount_minor, standings, [market for market, _ in open_legs if market])


def min_stake_minor(bet: Bet, terms: Terms) -> int:
    """The least stake that a partial cashout may take, and the least that it may leave."""
    return _minimum(terms.min_stake, bet)


def is_disabled(bet: Bet, board: Board) -> bool:
    """A decided leg counts too: its market may be switched off because the result is in doubt."""
    if not board.switched_off:
        return False
    covers = [(Scope.ALL, EVERYTHING), (Scope.ACCOUNT, bet.account_id), (Scope.BET, bet.bet_id)]
    for leg in bet.legs:
        covers.append((Scope.MARKET, leg.market_id))
        if market := board.markets.get(leg.market_id):
            covers += [(Scope.GROUP, group) for group in market.groups]
    return not board.switched_off.isdisjoint(covers)


def is_stale(market: Market, board: Board, terms: Terms) -> bool:
    max_age = terms.max_live_price_age if market.delay_seconds else terms.max_price_age
    return board.now - market.as_of > max_age


def standing_of(leg: Leg, board: Board) -> Standing | None:
    if leg.result:
        return leg.result
    market = board.markets.get(leg.market_id)
    selection = market.selections.get(leg.selection_id) if market else None
    return (selection.result or selection) if selection else None


def _fault(
    market: Market | None, standing: Standing | None, board: Board, terms: Terms
) -> Cause | None:
    if market is None:
        return Cause.MARKET_UNKNOWN
    if market.status is MarketStatus.SUSPENDED:
        return Cause.MARKET_SUSPENDED
    if market.status is MarketStatus.CLOSED:
        return Cause.MARKET_CLOSED
    if not isinstance(standing, Selection) or not standing.usable(board.now):
        return Cause.PRICE_MISSING
    return Cause.PRICE_STALE if is_stale(market, board, terms) else None


def stake_in_range(bet: Bet, stake_minor: int, terms: Terms) -> bool:
    # All that remains can always be taken, so that a raised minimum strands no bet.
    left_minor = bet.remaining_minor - stake_minor
    return left_minor == 0 or min(stake_minor, left_minor) >= min_stake_minor(bet, terms)


def _minimum(by_currency: Mapping[str, Decimal], bet: Bet) -> int:
    minimum = by_currency.get(bet.currency)
    return max(1, int(minimum.scaleb(bet.exponent))) if minimum else 1
