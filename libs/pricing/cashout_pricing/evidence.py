"""Recording what priced a cashout, and pricing it again from that record alone."""

from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from cashout_contracts import markets as messages
from cashout_contracts.evidence import Evidence, LegEvidence, MarketEvidence, PolicyId
from cashout_contracts.markets import MarketStatus
from cashout_contracts.money import to_minor
from cashout_contracts.policies import Overround
from cashout_domain.bets import Bet, CashoutRequest, Leg
from cashout_domain.markets import Book, Market, MarketSnapshot, Part, Result, Selection
from cashout_pricing.accept import accepted_amount, payable_amount
from cashout_pricing.chances import chance_of
from cashout_pricing.doubt import doubt_about
from cashout_pricing.grace import is_in_grace
from cashout_pricing.legs import deduction, leg_state, parts_of, selection_state
from cashout_pricing.lines import ONE, ZERO, least, minus, plus, times
from cashout_pricing.policies import BetTerms
from cashout_pricing.terms import Terms
from cashout_pricing.value import LegState, Valuation, amount_for, valuation

FORMULA = 2
"""The formula's version. Increase it when amounts change, and keep the old one for old evidence."""


def evidence_of(
    bet: Bet,
    request: CashoutRequest,
    snapshot: MarketSnapshot,
    settings: Terms,
    terms: BetTerms,
    current_minor: int | None,
) -> Evidence:
    """`current_minor` is what the stake is worth, or None if there is no offer."""
    cap_minor = bet.max_payout_minor
    policies = {
        name: PolicyId(scope=policy.scope, id=policy.id, sequence=policy.sequence)
        for name, policy in terms.policies.items()
    }

    def leg_evidence(leg: Leg) -> LegEvidence:
        found = _leg_fields(bet, leg, snapshot, settings, terms)
        if bet.each_way and leg.place:
            found["place"] = _leg_fields(bet, leg.place, snapshot, settings, terms)
        return LegEvidence(**found, banker=leg.banker)

    return Evidence(
        formula=FORMULA,
        currency=bet.currency,
        stake=bet.money(bet.stake_minor),
        cashout_stake=bet.money(request.stake_minor),
        legs=tuple(map(leg_evidence, bet.legs)),
        system=bet.system or None,
        each_way=bet.each_way or None,
        free_bet=bet.free_bet or None,
        max_payout=None if cap_minor is None else bet.money(cap_minor),
        margin=terms.margin,
        price_tolerance=terms.price_tolerance,
        max_amount=terms.max_amount,
        overround=terms.overround if "overround" in policies else None,
        grace_seconds=terms.grace_seconds if is_in_grace(bet, snapshot, terms) else None,
        policies=policies or None,
        current_amount=None if current_minor is None else bet.money(current_minor),
        quoted_amount=bet.money(request.quoted_minor),
        accept=request.accept,
        min_amount=bet.money(request.min_amount_minor) if request.min_amount_minor else None,
        at_most=bet.money(request.at_most_minor) if request.at_most_minor else None,
    )


def _selection_fields(
    named: Leg | Part, state: Result | Selection | None, snapshot: MarketSnapshot, settings: Terms
) -> dict[str, Any]:
    found: dict[str, Any] = {"market_id": named.market_id, "selection_id": named.selection_id}
    if isinstance(state, Selection):
        found["current_odds"] = state.odds
        if state.probability is not None:
            others = {name: getattr(state, name) for name in ("half_win", "refund", "half_lose")}
            found["probabilities"] = {"win": state.probability, **others}
    elif state:
        found["result"] = messages.Result.model_validate(state, from_attributes=True)
    if (market := snapshot.markets.get(named.market_id)) is None:
        return found
    found |= {"sequence": market.sequence, "as_of": market.as_of, "status": _status(market, named)}
    if market.vouched_at:
        found["vouched_at"] = market.vouched_at
    if market.delay_seconds:
        found["delay_seconds"] = market.delay_seconds
    has_own_result = isinstance(named, Leg) and named.result
    doubt = doubt_about(market, snapshot, settings, is_decided=isinstance(state, Result))
    if doubt and not has_own_result:
        found |= {"doubt": doubt.reason, "doubt_since": doubt.since}
    return found


def _leg_fields(
    bet: Bet, leg: Leg, snapshot: MarketSnapshot, settings: Terms, terms: BetTerms
) -> dict[str, Any]:
    state = leg_state(bet, leg, snapshot)
    found = _selection_fields(leg, state, snapshot, settings)
    found |= {"odds": leg.odds, "deduction": deduction(bet, leg, snapshot) or None}
    if leg.base_odds:
        found["base_odds"] = leg.base_odds
    if isinstance(state, Selection) and state.odds is not None and state.probability is None:
        if chance_of(state, snapshot.markets[leg.market_id].book, terms.overround).unmeasured:
            found["unmeasured"] = True
        elif terms.overround is Overround.REMOVE:
            found["chance"] = state.fair_chance
    if parts := parts_of(leg, snapshot):
        found["parts"] = [
            _selection_fields(part, selection_state(bet, part, snapshot), snapshot, settings)
            for part in parts
        ]
    return found


def _status(market: Market, named: Leg | Part) -> str:
    if market.status is not MarketStatus.OPEN:
        return market.status
    if market.source_is_down:
        return "source_down"
    return "inactive" if market.is_inactive(named.selection_id) else market.status


class Repricing(NamedTuple):
    bet: Bet
    """It has only the fields that the evidence records."""
    valuation: Valuation
    current_minor: int
    accepted_minor: int | None
    """What the request takes at this price. None if the price has fallen too far for it."""


def priced_legs(evidence: Evidence) -> list[MarketEvidence]:
    """In the order of `Bet.priced_legs`."""
    return [*evidence.legs, *(leg.place for leg in evidence.legs if leg.place)]


def price_again(evidence: Evidence, margin: Decimal | None = None) -> Repricing:
    """Price the cashout at the margin that it had, or else at the given one.

    Raises `ValueError` unless every open leg has a price, as it has if there was an offer.
    """
    margin = evidence.margin if margin is None else margin
    exponent = -int(evidence.stake.as_tuple().exponent)  # Stored with all its decimal places.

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
    deductions = [leg.deduction or Decimal(0) for leg in legs]
    value = valuation(bet, list(map(_leg_state, legs)), margin, deductions)
    if evidence.grace_seconds:
        value = value.with_stake_back()
    stake_minor, quoted_minor = minor(evidence.cashout_stake), minor(evidence.quoted_amount)
    request = CashoutRequest(
        "", stake_minor, quoted_minor, evidence.accept, minor(evidence.min_amount)
    )
    if evidence.at_most is not None:
        request = replace(request, at_most_minor=minor(evidence.at_most))
    if evidence.formula == 1:
        return _by_first_formula(request, value, evidence.price_tolerance)
    accepted_minor = payable_amount(request, value, evidence.price_tolerance)
    return Repricing(bet, value, amount_for(stake_minor, value.total), accepted_minor)


def _by_first_formula(request: CashoutRequest, value: Valuation, tolerance: Decimal) -> Repricing:
    """In formula 1, a free bet lost its whole stake, and the tolerance covered every line."""
    bet = value.bet
    decided = value.decided_lines
    if bet.max_payout_minor is not None:
        decided = least(decided, (bet.max_payout_minor, bet.stake_minor))
    total = plus(decided, times(value.after_margin, value.capped_share))
    value = value._replace(total=minus(total, ONE if bet.free_bet else ZERO))
    current_minor = amount_for(request.stake_minor, value.total)
    return Repricing(
        bet, value, current_minor, accepted_amount(request, current_minor, 0, tolerance)
    )


def _leg_state(leg: MarketEvidence) -> LegState:
    if result := Result.of(leg.result):
        return result
    selection = replace(Selection.of(leg.current_odds, leg.probabilities), fair_chance=leg.chance)
    return chance_of(selection, Book.UNMEASURED if leg.unmeasured else Book.FAIR, Overround.REMOVE)


def _leg(leg: MarketEvidence, banker: bool | None, place: MarketEvidence | None) -> Leg:
    placed = _leg(place, None, None) if place else None
    named = leg.market_id, leg.selection_id
    return Leg(*named, leg.odds, banker=banker, place=placed, base_odds=leg.base_odds)
