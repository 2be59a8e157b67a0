"""`cashout.reverse`: undo a cashout, for example one that was paid at a wrong price.

Its amount is taken back and its stake is at risk again, so a settled bet pays on that stake too.
The cashout's own operation does not change: its key still replays `committed`.
The bet is then held, so that the customer cannot take the same price again.
"""

from collections.abc import Sequence
from typing import Any

from cashout_commit.rules.base import Command
from cashout_commit.rules.cash_out import Rejection, end_delay
from cashout_commit.rules.replies import Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts.bets import Outcome
from cashout_contracts.cashouts import ReverseCashout
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet
from cashout_domain.events import CashoutCommitted, CashoutReversed, PastEvent
from cashout_domain.hashes import digest
from cashout_domain.history import settlements
from cashout_domain.markets import MarketSnapshot, Result
from cashout_domain.paid_cashouts import paid_cashouts
from cashout_pricing.legs import deduction, leg_state
from cashout_pricing.price import awaits_starting_price, lacks_a_place
from cashout_pricing.value import amount_for, valuation_at_best


class Reverse(Command[ReverseCashout]):
    kind = "reverse"
    conflict_reason = Reason.IDEMPOTENCY_KEY_REUSED

    def key(self) -> str:
        return self.message.cashout_id

    def input_hash(self) -> bytes:
        """The actor and the note are left out, so a second reversal replays the first."""
        return digest([])

    def decide(self, batch: BatchState) -> Reply:
        bet, history = batch.bets[self.bet_id], batch.history(self.bet_id)
        ever_paid = paid_cashouts(bet.bet_id, history)
        cashouts = {id_: each for id_, each in ever_paid.items() if not each.reversal}
        first = self._first_request(batch)
        # These refusals are `invalid`, which leaves the key free for another try.
        if self.key() not in cashouts:
            return self._refuse(Reason.CASHOUT_NOT_FOUND, first)
        if self.message.actor == bet.account_id:
            return self._refuse(Reason.OWN_ACCOUNT, first)
        if (full_return_minor := _full_return_minor(bet, history)) is None:
            return self._refuse(Reason.RETURN_UNKNOWN, first)
        paid = cashouts.pop(self.key()).event
        last = next(reversed(cashouts.values()), None)
        at_risk_minor = bet.stake_minor - bet.cashed_after(-paid.stake_minor)["cashed_minor"]
        payout_minor = bet.share_of_return(full_return_minor, at_risk_minor)
        is_settled = bet.outcome not in (None, Outcome.REOPENED)
        if is_settled:
            customer_gains = payout_minor - bet.settlement_paid_minor > paid.amount_minor
        else:
            customer_gains = _may_have_won_more(bet, paid, batch.snapshot)
        request, approved_by = self.message, None
        if request.needs_approval and customer_gains:
            if first is None or first.actor == request.actor:
                return self._refuse(Reason.APPROVAL_NEEDED, request)
            request, approved_by = first, request.actor
        if bet.pending:
            end_delay(batch, bet, Rejection(Reason.BET_CHANGED))
        resumes = request.resume and self.message.resume
        reversal = CashoutReversed(
            cashout_id=self.key(),
            idempotency_key=paid.idempotency_key,
            order_id=paid.order_id,
            stake_minor=paid.stake_minor,
            amount_minor=paid.amount_minor,
            payout_minor=payout_minor,
            last_cashout=last.event.cashout(bet, last.version, last.paid_at) if last else None,
            actor=request.actor,
            note=request.note or self.message.note,
            approved_by=approved_by,
            held_from=None if resumes else self.received.sent_at(batch.now),
        )
        batch.append(self.bet_id, reversal, self.origin)
        if not resumes:
            batch.hold(self.bet_id)
        return self.reply("applied", payout=bet.money(payout_minor) if is_settled else None)

    def needs_history(self, bet: Bet) -> bool:
        return True

    def reply_ids(self) -> dict[str, Any]:
        return {"command": self.message.type, "cashout_id": self.key()}

    def _first_request(self, batch: BatchState) -> ReverseCashout | None:
        """The reversal of this cashout that waits for a second operator, if there is one."""
        found = (op.parked for op in batch.operations_of(self.bet_id) if op.id == self.operation_id)
        return ReverseCashout.model_validate_json(parked) if (parked := next(found, None)) else None

    def _refuse(self, reason: Reason, waiting: ReverseCashout | None) -> Reply:
        self.parked = waiting.to_json().decode() if waiting else None
        return self.reply("invalid", reason=reason)


def _may_have_won_more(bet: Bet, paid: CashoutCommitted, snapshot: MarketSnapshot) -> bool:
    """Whether the cashed-out stake may already have won more than was paid for it."""
    states = [leg_state(bet, leg, snapshot) for leg in bet.priced_legs]
    if awaits_starting_price(bet) or lacks_a_place(bet):  # Its return cannot be worked out.
        return any(isinstance(state, Result) for state in states)
    deductions = [deduction(bet, leg, snapshot) for leg in bet.priced_legs]
    won = valuation_at_best(bet, states, deductions).decided_part
    return amount_for(paid.stake_minor, won) > paid.amount_minor


def _full_return_minor(bet: Bet, history: Sequence[PastEvent]) -> int | None:
    """What the whole stake returns, or None if we cannot tell what a reversal should pay.

    An early version did not store it. And another system that did not know of our cashouts may
    have paid on their stake already.
    """
    if bet.outcome not in (Outcome.WON, Outcome.VOID):
        return 0
    last = settlements(history)[-1]
    return None if last.paid_elsewhere and bet.cashed_twice_minor else last.full_return_minor
