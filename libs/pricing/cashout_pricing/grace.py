"""The grace period, in which a customer can take a new bet back for its whole stake."""

from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

from cashout_contracts.odds import odds_ratio
from cashout_domain.bets import Bet, CashoutRequest, Leg
from cashout_domain.markets import MarketSnapshot, Selection
from cashout_pricing.chances import own_chance
from cashout_pricing.legs import deduction, leg_state, parts_of, selection_state
from cashout_pricing.lines import Ratio
from cashout_pricing.policies import BetTerms
from cashout_pricing.value import leg_value, odds_after


def is_new(bet: Bet, snapshot: MarketSnapshot, terms: BetTerms) -> bool:
    """Whether the bet has a grace period, and that has not ended."""
    if not terms.grace_seconds or bet.free_bet or bet.placed_at is None:
        return False
    return snapshot.now < bet.placed_at + timedelta(seconds=terms.grace_seconds)


def is_in_grace(bet: Bet, snapshot: MarketSnapshot, terms: BetTerms) -> bool:
    """Whether the bet is new, and nothing has gone against it."""
    if not is_new(bet, snapshot, terms):
        return False
    legs = bet.priced_legs
    taken = odds_after(bet, [deduction(bet, leg, snapshot) for leg in legs])
    return all(_is_no_worse(bet, *each, snapshot) for each in zip(legs, taken, strict=True))


def terms_for_request(request: CashoutRequest, terms: BetTerms) -> BetTerms:
    """An offer of the stake back has no tolerance, or it could be taken after the odds drift."""
    if not terms.grace_seconds or request.quoted_minor != request.stake_minor:
        return terms
    policies = {**terms.policies, "price_tolerance": terms.policies["grace_seconds"]}
    return terms._replace(price_tolerance=Decimal(0), policies=policies)


def _is_no_worse(bet: Bet, leg: Leg, taken: Ratio, snapshot: MarketSnapshot) -> bool:
    state = leg_state(bet, leg, snapshot)
    if not isinstance(state, Selection) or snapshot.markets[leg.market_id].delay_seconds:
        return False
    parts = parts_of(leg, snapshot)
    if not all(isinstance(selection_state(bet, part, snapshot), Selection) for part in parts):
        return False
    if state.odds is not None and state.odds > 1:
        return Fraction(*odds_ratio(state.odds)) <= Fraction(*taken)
    # With no odds to compare, the leg must be worth its stake.
    return state.probability is not None and Fraction(*leg_value(taken, own_chance(state))) >= 1
