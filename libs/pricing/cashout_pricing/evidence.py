"""Recording what priced a cashout, and pricing it again from that record alone."""

from decimal import Decimal
from typing import Any, NamedTuple

from cashout_contracts import markets as messages
from cashout_contracts.evidence import Evidence, LegEvidence, MarketEvidence, PolicyId
from cashout_contracts.markets import MarketStatus
from cashout_contracts.money import to_minor
from cashout_domain.bets import Bet, CashoutRequest, Leg
from cashout_domain.markets import Market, MarketSnapshot, Result, Selection
from cashout_pricing.accept import accepted_amount
from cashout_pricing.legs import deduction, leg_state
from cashout_pricing.policies import BetTerms
from cashout_pricing.value import Valuation, amount_for, valuation


def evidence_of(
    bet: Bet,
    request: CashoutRequest,
    snapshot: MarketSnapshot,
    terms: BetTerms,
    current_minor: int | None,
) -> Evidence:
    """`current_minor` is what the stake is worth, or None if there is no offer."""
    cap_minor = bet.max_payout_minor
    policies = {
        name: PolicyId(scope=policy.scope, id=policy.id, sequence=policy.sequence)
        for name, policy in terms.policies.items()
    }
    return Evidence(
        currency=bet.currency,
        stake=bet.money(bet.stake_minor),
        cashout_stake=bet.money(request.stake_minor),
        legs=tuple(_leg_evidence(bet, leg, snapshot) for leg in bet.legs),
        system=bet.system or None,
        each_way=bet.each_way or None,
        free_bet=bet.free_bet or None,
        max_payout=None if cap_minor is None else bet.money(cap_minor),
        margin=terms.margin,
        price_tolerance=terms.price_tolerance,
        max_amount=terms.max_amount,
        policies=policies or None,
        current_amount=None if current_minor is None else bet.money(current_minor),
        quoted_amount=bet.money(request.quoted_minor),
        accept=request.accept,
        min_amount=bet.money(request.min_amount_minor) if request.min_amount_minor else None,
    )


def _leg_evidence(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> LegEvidence:
    place = (
        MarketEvidence(**_found(bet, leg.place, snapshot)) if bet.each_way and leg.place else None
    )
    return LegEvidence(**_found(bet, leg, snapshot), banker=leg.banker, place=place)


def _found(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> dict[str, Any]:
    found: dict[str, Any] = {
        "market_id": leg.market_id,
        "selection_id": leg.selection_id,
        "odds": leg.odds,
        "deduction": deduction(bet, leg, snapshot) or None,
    }
    if market := snapshot.markets.get(leg.market_id):
        status = _status(market, leg)
        found |= {"sequence": market.sequence, "as_of": market.as_of, "status": status}
        if market.vouched_at:
            found["vouched_at"] = market.vouched_at
    match state := leg_state(leg, snapshot):
        case Result():
            found["result"] = messages.Result.model_validate(state, from_attributes=True)
        case Selection(odds, None):
            found["current_odds"] = odds
        case Selection(odds, win):
            others = {name: getattr(state, name) for name in ("half_win", "refund", "half_lose")}
            found |= {"current_odds": odds, "probabilities": {"win": win, **others}}
    return found


def _status(market: Market, leg: Leg) -> str:
    if market.status is not MarketStatus.OPEN:
        return market.status
    if market.source_is_down:
        return "source_down"
    return "inactive" if market.is_inactive(leg.selection_id) else market.status


class Repricing(NamedTuple):
    bet: Bet
    """As far as the evidence describes it."""
    valuation: Valuation
    current_minor: int
    accepted_minor: int | None
    """What the request takes at this price. None if the price has fallen too far for it."""


def priced_legs(evidence: Evidence) -> list[MarketEvidence]:
    """In the order of `Bet.priced_legs`."""
    return [*evidence.legs, *(leg.place for leg in evidence.legs if leg.place)]


def price_again(evidence: Evidence) -> Repricing:
    """Raises `ValueError` unless every open leg has a price, as it has if there was an offer."""
    exponent = -int(evidence.stake.as_tuple().exponent)  # It has all its currency's places.

    def minor(amount: Decimal | None) -> int:
        return to_minor(amount or Decimal(0), exponent)

    bet = Bet(
        bet_id="",
        account_id="",
        currency=evidence.currency,
        exponent=exponent,
        stake_minor=minor(evidence.stake),
        legs=tuple(_leg(leg, leg.banker, leg.place) for leg in evidence.legs),
        system=evidence.system or (),
        max_payout_minor=minor(evidence.max_payout) or None,
        each_way=bool(evidence.each_way),
        free_bet=bool(evidence.free_bet),
    )
    legs = priced_legs(evidence)
    states = [Result.of(e.result) or Selection.of(e.current_odds, e.probabilities) for e in legs]
    steps = valuation(bet, states, evidence.margin, [leg.deduction or Decimal(0) for leg in legs])
    stake_minor, quoted_minor = minor(evidence.cashout_stake), minor(evidence.quoted_amount)
    request = CashoutRequest(
        "", stake_minor, quoted_minor, evidence.accept, minor(evidence.min_amount)
    )
    current_minor = amount_for(bet, stake_minor, steps.total)
    accepted_minor = accepted_amount(request, current_minor, evidence.price_tolerance)
    return Repricing(bet, steps, current_minor, accepted_minor)


def _leg(leg: MarketEvidence, banker: bool | None, place: MarketEvidence | None) -> Leg:
    placed = _leg(place, None, None) if place else None
    return Leg(leg.market_id, leg.selection_id, leg.odds, banker=banker, place=placed)
