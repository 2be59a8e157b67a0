"""`cashout.reverse`: undo a cashout, for example one that was paid at a wrong price.

Its amount is taken back and its stake is at risk again, so a settled bet pays on that stake too.
The cashout's own operation does not change: its key still replays `committed`.
The bet is then held, so that the customer cannot take the same price again.
"""

from typing import Any

from cashout_commit.rules.base import Command
from cashout_commit.rules.cash_out import Rejection, end_delay
from cashout_commit.rules.replies import Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts.cashouts import ReverseCashout
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet
from cashout_domain.events import CashoutReversed
from cashout_domain.hashes import digest
from cashout_domain.paid_cashouts import paid_cashouts
from cashout_pricing.reversals import effect_of_reversal, is_same_person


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
        paid = cashouts.pop(self.key()).event
        effect = effect_of_reversal(bet, paid, history, batch.snapshot, self.message.actor)
        if isinstance(effect, Reason):
            return self._refuse(effect, first)
        last = next(reversed(cashouts.values()), None)
        request, approved_by = self.message, None
        if request.needs_approval and effect.customer_gains:
            if first is None or is_same_person(first.actor, request.actor):
                return self._refuse(Reason.APPROVAL_NEEDED, request)
            # One minor unit more is allowed, because the order of a bet's reversals can move it.
            most = request.max_paid_out
            if most is not None and bet.money(effect.wallet_delta_minor - 1) > most:
                return self._refuse(Reason.APPROVAL_NEEDED, first)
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
            payout_minor=effect.payout_minor or 0,
            last_cashout=last.event.cashout(bet, last.version, last.paid_at) if last else None,
            actor=request.actor,
            note=request.note or self.message.note,
            approved_by=approved_by,
            held_from=None if resumes else self.received.sent_at(batch.now),
        )
        batch.append(self.bet_id, reversal, self.origin)
        if not resumes:
            batch.hold(self.bet_id)
        payout = None if effect.payout_minor is None else bet.money(effect.payout_minor)
        return self.reply("applied", payout=payout)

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
