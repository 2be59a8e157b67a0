"""`cashout.reverse`: undo a cashout, for example one that was paid at a wrong price.

Its amount is taken back and its stake is at risk again, so a settled bet pays on that stake too.
The cashout's own operation does not change: its key still replays `committed`.
"""

from collections.abc import Sequence
from typing import Any

from cashout_commit.batch.operations import Reply
from cashout_commit.batch.state import BatchState
from cashout_commit.commands.base import Command
from cashout_commit.commands.cash_out import Rejection, end_delay
from cashout_contracts.bets import Outcome
from cashout_contracts.cashouts import Cashout, ReverseCashout
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet
from cashout_domain.events import BetSettled, CashoutCommitted, CashoutReversed, PastEvent
from cashout_domain.hashes import digest


class Reverse(Command[ReverseCashout]):
    kind = "reverse"
    conflict_reason = Reason.IDEMPOTENCY_KEY_REUSED
    needs_history = True

    def key(self) -> str:
        return self.message.cashout_id

    def input_hash(self) -> bytes:
        """The actor and the note are left out, so a second reversal replays the first."""
        return digest([])

    def decide(self, batch: BatchState) -> Reply:
        bet, history = batch.bets[self.bet_id], batch.history(self.bet_id)
        cashouts = _cashouts_not_reversed(bet, history)
        # These refusals are `invalid`, which holds no key, so the reversal can be sent again.
        if self.key() not in cashouts:
            return self.reply("invalid", reason=Reason.CASHOUT_NOT_FOUND)
        if (full_return_minor := _full_return_minor(bet, history)) is None:
            return self.reply("invalid", reason=Reason.RETURN_UNKNOWN)

        if bet.pending:
            end_delay(batch, bet, Rejection(Reason.BET_CHANGED))
        paid, _ = cashouts.pop(self.key())
        remaining_minor = bet.remaining_minor + paid.stake_minor
        reversal = CashoutReversed(
            cashout_id=self.key(),
            idempotency_key=paid.idempotency_key,
            order_id=paid.order_id,
            stake_minor=paid.stake_minor,
            amount_minor=paid.amount_minor,
            payout_minor=full_return_minor * remaining_minor // bet.stake_minor,
            last_cashout=next((cashout for _, cashout in reversed(cashouts.values())), None),
            actor=self.message.actor,
            note=self.message.note,
        )
        batch.append(self.bet_id, reversal, self.origin)
        is_settled = bet.outcome not in (None, Outcome.REOPENED)
        return self.reply(
            "applied", payout=bet.money(reversal.payout_minor) if is_settled else None
        )

    def reply_ids(self) -> dict[str, Any]:
        return {"command": self.message.type, "cashout_id": self.key()}


def _cashouts_not_reversed(
    bet: Bet, history: Sequence[PastEvent]
) -> dict[str, tuple[CashoutCommitted, Cashout]]:
    """By id, oldest first."""
    cashouts = {}
    for event, version, at in history:
        if isinstance(event, CashoutCommitted):
            cashout = event.cashout(bet, version, at)
            cashouts[cashout.cashout_id] = event, cashout
        elif isinstance(event, CashoutReversed):
            del cashouts[event.cashout_id]
    return cashouts


def _full_return_minor(bet: Bet, history: Sequence[PastEvent]) -> int | None:
    """What the whole stake returns. None if its settlement is from the first release."""
    if bet.outcome not in (Outcome.WON, Outcome.VOID):
        return 0
    settlements = [past.event for past in history if isinstance(past.event, BetSettled)]
    return settlements[-1].full_return_minor
