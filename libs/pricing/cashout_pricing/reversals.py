"""What reversing a cashout moves, and who may do it. Commit and the staff's lists both ask here."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cashout_contracts.bets import Outcome
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet, Leg
from cashout_domain.events import CashoutCommitted, PastEvent
from cashout_domain.history import settlements
from cashout_domain.markets import MarketSnapshot, Result, Selection
from cashout_pricing.builders import open_parts
from cashout_pricing.legs import deduction, leg_state, parts_of
from cashout_pricing.price import awaits_starting_price, lacks_a_place
from cashout_pricing.value import amount_for, valuation_at_best


class Effect(NamedTuple):
    payout_minor: int | None
    """What the bet's settlement pays once the stake is back. None if the bet is not settled."""
    wallet_delta_minor: int
    """The rise in that payout, less the cashout's amount."""
    customer_gains: bool
    """The stake has won more than the cashout paid, even if the bet is not settled yet."""


def effect_of_reversal(
    bet: Bet,
    paid: CashoutCommitted,
    history: Sequence[PastEvent],
    snapshot: MarketSnapshot,
    actor: str | None,
) -> Effect | Reason:
    """What happens if this actor reverses the cashout now, or why it is refused."""
    if actor and is_same_person(actor, bet.account_id):
        return Reason.OWN_ACCOUNT
    if bet.outcome in (None, Outcome.REOPENED):
        return Effect(None, -paid.amount_minor, _may_have_won_more(bet, paid, snapshot))
    if (full_return_minor := _full_return_minor(bet, history)) is None:
        return Reason.RETURN_UNKNOWN
    at_risk_minor = bet.stake_minor - bet.cashed_after(-paid.stake_minor)["cashed_minor"]
    payout_minor = bet.share_of_return(full_return_minor, at_risk_minor)
    delta_minor = payout_minor - bet.settlement_paid_minor - paid.amount_minor
    return Effect(payout_minor, delta_minor, delta_minor > 0)


def is_same_person(one: str | None, other: str | None) -> bool:
    """Names are typed by hand, so letter case, spaces and invisible characters do not count."""
    return _plain_name(one or "") == _plain_name(other or "")


def _plain_name(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(c for c in folded if c.isprintable() and not c.isspace())


def _may_have_won_more(bet: Bet, paid: CashoutCommitted, snapshot: MarketSnapshot) -> bool:
    """Whether the cashed-out stake may already have won more than was paid for it."""
    states = [_state_at_best(bet, leg, snapshot) for leg in bet.priced_legs]
    if awaits_starting_price(bet) or lacks_a_place(bet):  # Its return cannot be worked out.
        return any(isinstance(state, Result) for state in states)
    deductions = [deduction(bet, leg, snapshot) for leg in bet.priced_legs]
    boosted = replace(bet, legs=tuple(map(_at_odds_taken, bet.legs)))
    won = valuation_at_best(boosted, states, deductions).decided_part
    return amount_for(paid.stake_minor, won) > paid.amount_minor


def _state_at_best(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> Result | Selection | None:
    """A bet builder with no open part and no lost one has won, before its market says so."""
    state = leg_state(bet, leg, snapshot)
    has_won = parts_of(leg, snapshot) and not open_parts(bet, leg, snapshot)
    return Result(won=True) if has_won and not isinstance(state, Result) else state


def _at_odds_taken(leg: Leg) -> Leg:
    """A settlement pays the boost that a cashout leaves out."""
    return replace(leg, base_odds=None, place=leg.place and _at_odds_taken(leg.place))


def _full_return_minor(bet: Bet, history: Sequence[PastEvent]) -> int | None:
    """What the whole stake returns, or None if we cannot tell what a reversal should pay.

    An early version did not store it. And another system that did not know of our cashouts may
    have paid on their stake already.
    """
    if bet.outcome not in (Outcome.WON, Outcome.VOID):
        return 0
    last = settlements(history)[-1]
    return None if last.paid_elsewhere and bet.cashed_twice_minor else last.full_return_minor
