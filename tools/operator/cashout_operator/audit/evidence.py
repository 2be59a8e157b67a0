"""Checks that each decided cashout follows from its evidence, by pricing it again."""

from collections.abc import AsyncIterator
from datetime import datetime

from cashout_contracts.evidence import Evidence
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet
from cashout_domain.events import BetEvent, CashoutCommitted, CashoutRejected
from cashout_operator.audit.conditions import not_allowed
from cashout_operator.audit.model import AuditContext, Breach, Check
from cashout_operator.snapshot import stream
from cashout_pricing.evidence import price_again

RULE = "amount_follows_from_evidence"

WITHOUT_EVIDENCE = """
    SELECT count(*) FROM bet_events WHERE fact->>'type' = 'cashed_out' AND fact->'evidence' IS NULL
"""
"""Counts the cashouts with no evidence, from an early build of 0.1.0. They are not breaches."""

_REJECTED_AT_ONCE = """
    SELECT bet_id, key, result->>'reason', CAST(evidence AS text) FROM operations
    WHERE evidence IS NOT NULL
"""


def mispriced(before: Bet, event: BetEvent, at: datetime) -> str | None:
    """Say what is wrong with the event, if it decides a cashout and has evidence."""
    match event:
        case CashoutCommitted(evidence=Evidence() as evidence):
            return _wrong_payment(before, event, evidence) or not_allowed(before, evidence, at)
        case CashoutRejected(evidence=Evidence() as evidence):
            return _wrong_rejection(evidence, event.reason)
    return None


def _wrong_payment(before: Bet, paid: CashoutCommitted, evidence: Evidence) -> str | None:
    if problem := _wrong_price(evidence):
        return problem
    repricing = price_again(evidence)
    if _slip_of(repricing.bet) != _slip_of(before):
        return "has evidence that describes another bet"
    if evidence.cashout_stake != before.money(paid.stake_minor):
        return "has evidence for another stake"
    if repricing.accepted_minor != paid.amount_minor:
        due = repricing.accepted_minor or "none"
        return f"pays {paid.amount_minor} minor units, and its evidence allows {due}"
    # Under formula 1, `max_amount` limited each cashout. Later formulas limit a bet's total.
    limited_minor = paid.amount_minor + (before.cashout_paid_minor if evidence.formula > 1 else 0)
    if evidence.max_amount is not None and before.money(limited_minor) > evidence.max_amount:
        return "pays more than the largest amount in its evidence"
    return None


def _wrong_rejection(evidence: Evidence, reason: str) -> str | None:
    if reason != Reason.PRICE_CHANGED and evidence.current_amount is None:
        return None  # There was no offer, and so no amount.
    if problem := _wrong_price(evidence):
        return problem
    if reason == Reason.PRICE_CHANGED and price_again(evidence).accepted_minor is not None:
        return "was rejected as price_changed, and its evidence accepts the price"
    return None


def _wrong_price(evidence: Evidence) -> str | None:
    try:
        repricing = price_again(evidence)
    except (ValueError, ArithmeticError):
        return "has evidence that cannot be priced"
    if (worth := repricing.bet.money(repricing.current_minor)) != evidence.current_amount:
        return f"was priced at {evidence.current_amount}, and its evidence gives {worth:f}"
    return None


def _slip_of(bet: Bet) -> object:
    legs = [
        (leg.market_id, leg.selection_id, leg.odds, leg.base_odds, leg.banker)
        for leg in bet.priced_legs
    ]
    return bet.stake_minor, bet.system, bet.max_payout_minor, bet.each_way, bet.free_bet, legs


async def _wrong_rejections(context: AuditContext) -> AsyncIterator[Breach]:
    """Check the cashouts that were rejected at once. They have no event for the replay to see."""
    async for bet_id, key, reason, stored in stream(context.connection, _REJECTED_AT_ONCE):
        try:
            problem = _wrong_rejection(Evidence.model_validate_json(stored), reason)
        except ValueError:
            problem = "has unreadable evidence"
        if problem:
            yield Breach(RULE, f"bet {bet_id}", f"cashout {key} {problem}")


REJECTIONS = Check("rejected cashouts", _wrong_rejections)
