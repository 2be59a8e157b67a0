"""Checks, from its evidence, that a paid cashout met the conditions for its price."""

from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from math import ceil

from cashout_contracts.evidence import Evidence, MarketEvidence
from cashout_contracts.odds import odds_ratio
from cashout_domain.bets import Bet
from cashout_pricing.evidence import priced_legs


def not_allowed(before: Bet, evidence: Evidence, paid_at: datetime) -> str | None:
    legs = priced_legs(evidence)
    for part in (part for leg in legs if not leg.result for part in leg.parts or ()):
        if part.result and not (part.result.won or part.result.void_factor):
            return f"prices a bet builder whose part on {part.market_id} had lost"
        if part.doubt or not (part.result or part.status == "open"):
            return f"prices a bet builder whose part on {part.market_id} gave no offer"
    if before.pending and before.pending.started_at:
        extra = timedelta(seconds=before.pending.extra_delay_seconds or 0)
        if paid_at < before.pending.started_at + extra:
            return "was paid before its extra delay was over"
    if evidence.grace_seconds:
        grace = timedelta(seconds=evidence.grace_seconds)
        if not before.placed_at or paid_at >= before.placed_at + grace:
            return "has the terms of a grace period that was over"
        if evidence.free_bet or before.is_undated or any(map(_rules_out_grace, legs)):
            return "has the terms of a grace period, which its bet could not have"
    return None


def _rules_out_grace(leg: MarketEvidence) -> bool:
    if any(each.result or each.delay_seconds for each in (leg, *(leg.parts or ()))):
        return True
    winnings = Fraction(*odds_ratio(leg.base_odds or leg.odds)) - 1
    taken = 1 + winnings * (1 - Fraction(leg.deduction or 0))
    return Fraction(*odds_ratio(leg.current_odds or Decimal(1))) * 100 > ceil(taken * 100)
