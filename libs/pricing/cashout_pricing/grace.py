"""The grace period, in which a customer can take a new bet back for its whole stake."""

from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from math import ceil

from cashout_contracts.odds import odds_ratio
from cashout_domain.bets import Bet, CashoutRequest, Leg
from cashout_domain.markets import MarketSnapshot, Selection
from cashout_pricing.builders import open_parts
from cashout_pricing.chances import own_chance
from cashout_pricing.legs import deduction, leg_state, parts_of
from cashout_pricing.lines import Ratio
from cashout_pricing.policies import BetTerms, terms_for
from cashout_pricing.terms import Terms
from cashout_pricing.value import leg_value, odds_after

_LEAST_VALUE_AT_SAME_ODDS = Fraction(3, 4)
"""A probability that values a leg below this share of its stake shows that its odds are stale."""


def grace_end(bet: Bet, after: datetime, terms: BetTerms) -> datetime | None:
    """When the bet's grace period ends, if it has one that lasts beyond this time."""
    if not terms.grace_seconds or bet.free_bet or bet.is_undated or bet.placed_at is None:
        return None
    end = bet.placed_at + timedelta(seconds=terms.grace_seconds)
    return end if end > after else None


def is_in_grace(bet: Bet, snapshot: MarketSnapshot, terms: BetTerms) -> bool:
    """Whether the bet is new, and nothing has gone against it."""
    if not grace_end(bet, snapshot.now, terms):
        return False
    legs = bet.priced_legs
    taken = odds_after(bet, [deduction(bet, leg, snapshot) for leg in legs])
    return all(_is_no_worse(bet, *each, snapshot) for each in zip(legs, taken, strict=True))


def terms_for_request(
    bet: Bet, request: CashoutRequest, snapshot: MarketSnapshot, settings: Terms
) -> BetTerms:
    """An offer of the stake back has no tolerance, or it could be taken after the odds drift."""
    terms = terms_for(bet, snapshot, settings)
    if request.quoted_minor != request.stake_minor or request.order_id:
        return terms
    if not grace_end(bet, snapshot.now - settings.quote_ttl - settings.max_queue, terms):
        return terms
    policies = {**terms.policies, "price_tolerance": terms.policies["grace_seconds"]}
    return terms._replace(price_tolerance=Decimal(0), policies=policies)


def _is_no_worse(bet: Bet, leg: Leg, taken: Ratio, snapshot: MarketSnapshot) -> bool:
    state = leg_state(bet, leg, snapshot)
    if not isinstance(state, Selection) or snapshot.markets[leg.market_id].delay_seconds:
        return False
    if _has_a_part_changed(bet, leg, snapshot):
        return False
    value = None if state.probability is None else Fraction(*leg_value(taken, own_chance(state)))
    if state.odds is None or state.odds == 1:
        return value is not None and value >= 1
    # A feed shows odds of 10/11 as 1.91.
    is_no_longer = Fraction(*odds_ratio(state.odds)) * 100 <= ceil(Fraction(*taken) * 100)
    return is_no_longer and (value is None or value >= _LEAST_VALUE_AT_SAME_ODDS)


def _has_a_part_changed(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> bool:
    """Whether a part is decided, or moved after both the bet and the builder's last update."""
    parts = parts_of(leg, snapshot)
    if len(open_parts(bet, leg, snapshot)) < len(parts):
        return True
    builder_at = snapshot.markets[leg.market_id].as_of
    markets = (snapshot.markets.get(part.market_id) for part in parts)
    since = max(builder_at, bet.placed_at or builder_at)
    return any(not market or (market.priced_at or market.as_of) > since for market in markets)
