"""`bet.settle`: settle, resettle or reopen a bet.

The sportsbook says what the whole stake returns. The engine pays only the share that was not
cashed out, so no stake is paid for twice. With `paid_elsewhere` it records that share, and pays
nothing.
"""

from collections.abc import Sequence
from typing import Any

from cashout_commit.rules.base import Command
from cashout_commit.rules.cash_out import Rejection, end_delay
from cashout_commit.rules.replies import Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts.bets import Outcome, SettleBet
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.money import to_minor
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet
from cashout_domain.events import BetPaidElsewhere, BetSettled, PastEvent, evolve
from cashout_domain.hashes import digest, exact
from cashout_domain.history import cashed_elsewhere_minor, settlements


class Settle(Command[SettleBet]):
    kind = "settle"
    conflict_reason = Reason.REVISION_CONFLICT
    waits_for_bet = True

    def key(self) -> str:
        return str(self.message.revision)

    def input_hash(self) -> bytes:
        full_return = self.message.full_return if self._pays() else None
        flags = ["paid_elsewhere"] if self.message.paid_elsewhere else []
        return digest([self.message.outcome, exact(full_return), *flags])

    def decide(self, batch: BatchState) -> Reply:
        bet, revision = batch.bets[self.bet_id], self.message.revision
        full_return_minor = self._full_return_minor(bet)
        if bet.revision is not None and revision < bet.revision:
            return self._decide_late(batch, bet, full_return_minor)
        payout_minor = bet.share_of_return(full_return_minor, bet.remaining_minor)
        if bet.pending:
            reopens = self.message.outcome is Outcome.REOPENED
            end_delay(batch, bet, Rejection(Reason.BET_CHANGED if reopens else Reason.BET_SETTLED))
        outcome, paid_elsewhere = self.message.outcome, self.message.paid_elsewhere or None
        settled = BetSettled(revision, outcome, payout_minor, full_return_minor, paid_elsewhere)
        batch.append(self.bet_id, settled, self.origin)
        return self.reply("applied", payout=bet.money(payout_minor))

    def reply_ids(self) -> dict[str, Any]:
        return {"command": self.message.type, "revision": self.message.revision}

    def check_amounts(self, batch: BatchState) -> None:
        if bet := batch.bets.get(self.bet_id):
            self._full_return_minor(bet)

    def needs_history(self, bet: Bet) -> bool:
        return bool(self.message.paid_elsewhere)

    def _decide_late(self, batch: BatchState, bet: Bet, full_return_minor: int) -> Reply:
        """A higher revision stands. If another system paid this one, correct what we paid since."""
        revision = self.message.revision
        history = batch.history(self.bet_id) if self.message.paid_elsewhere else []
        known = settlements(history)
        following = next((each for each in known if each.revision > revision), None)
        if following is None or following.paid_elsewhere:
            return self.reply("rejected", reason=Reason.REVISION_SUPERSEDED)
        stake_minor = _stake_settled_by(revision, history)
        moved_minor = payout_minor = bet.share_of_return(full_return_minor, stake_minor)
        if previous := next((each for each in reversed(known) if each.revision < revision), None):
            if previous.full_return_minor is None:  # An early version did not store it.
                moved_minor -= previous.payout_minor
            else:
                moved_minor -= bet.share_of_return(previous.full_return_minor, stake_minor)
        paid = BetPaidElsewhere(revision, payout_minor, full_return_minor, moved_minor)
        batch.append(self.bet_id, paid, self.origin)
        return self.reply("applied", payout=bet.money(payout_minor))

    def _pays(self) -> bool:
        return self.message.outcome in (Outcome.WON, Outcome.VOID)

    def _full_return_minor(self, bet: Bet) -> int:
        if not self._pays():
            return 0
        if self.message.full_return is None:
            return 0 if bet.free_bet else bet.stake_minor
        full_return_minor = to_minor(self.message.full_return, bet.exponent, "full_return")
        if contradiction := _contradiction(bet, self.message.outcome, full_return_minor):
            raise InvalidMessageError("full_return", contradiction)
        return full_return_minor


def _stake_settled_by(revision: int, history: Sequence[PastEvent]) -> int:
    """The stake on which the other system paid this revision.

    It came after all of that system's cashouts, and before any of ours that follow a higher one.
    """
    bet = None
    for event, _, at in history:
        if isinstance(event, BetSettled) and event.revision > revision:
            break
        bet = evolve(bet, event, at)
    assert bet
    return max(bet.remaining_minor - cashed_elsewhere_minor(history[bet.version :]), 0)


def _contradiction(bet: Bet, outcome: Outcome, full_return_minor: int) -> str | None:
    """Why this return is impossible, if it is. Bonuses can raise a win, so only a cap limits it."""
    if not full_return_minor and not bet.free_bet:
        return f"is 0, but only a free bet can be {outcome} and return nothing"
    if outcome is Outcome.VOID:
        name, most_minor = "stake", bet.stake_minor
    else:
        name, most_minor = "max_payout", bet.max_payout_minor or full_return_minor
    if full_return_minor > most_minor:
        return f"is above the bet's {name} of {bet.money(most_minor):f}"
    return None
