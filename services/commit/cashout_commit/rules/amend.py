"""`bet.amend`: replace a bet's legs, as when its starting price is known, set `eligible`, or record
the stake that another system has cashed out.

Cashouts that are already committed do not change. Amendments number their revisions separately
from settlements. The legs and `eligible` each come from the highest revision that gives them.
`cashed_stake` comes from whichever gives the most, since that stake has been paid for.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from cashout_commit.rules.base import Command
from cashout_commit.rules.cash_out import Rejection, end_delay
from cashout_commit.rules.register import check_results, hash_parts, market_ids, stored_legs
from cashout_commit.rules.replies import Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts.bets import AmendBet, count_combined
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.money import to_minor
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet, Leg
from cashout_domain.events import BetAmended, PastEvent
from cashout_domain.hashes import digest, exact
from cashout_domain.history import cashed_elsewhere_minor, settlements


class Amend(Command[AmendBet]):
    kind = "amend"
    conflict_reason = Reason.REVISION_CONFLICT
    waits_for_bet = True

    def key(self) -> str:
        return str(self.message.revision)

    def input_hash(self) -> bytes:
        eligible, cashed = self.message.eligible, self.message.cashed_stake
        flags = [] if eligible is None else [f"eligible={eligible}"]
        flags += [] if cashed is None else [f"cashed_stake={exact(cashed)}"]
        return digest([*hash_parts(self.message.legs or ()), *flags])

    def decide(self, batch: BatchState) -> Reply:
        bet, revision, legs = batch.bets[self.bet_id], self.message.revision, self.message.legs
        check_results(legs or ())
        if legs and count_combined(legs) < max(bet.system, default=0):
            raise InvalidMessageError("legs", "are fewer than the bet's largest combination")
        eligible = self.message.eligible
        is_late = bet.amendment is not None and revision < bet.amendment
        more_cashed_minor = self._more_cashed_minor(batch, bet, is_late)
        if is_late:
            for later in _amendments_above(revision, batch.history(self.bet_id)):
                legs = legs if later.keeps_legs else None
                eligible = eligible if later.eligible is None else None
            if legs is None and eligible is None and not more_cashed_minor:
                return self.reply("rejected", reason=Reason.REVISION_SUPERSEDED)
        if bet.pending:
            end_delay(batch, bet, Rejection(Reason.BET_CHANGED))
        sent_at = self.received.sent_at(batch.now)
        new_legs = _with_odds_fixed_at(stored_legs(legs), bet.legs, sent_at) if legs else bet.legs
        keeps_legs = None if legs else True
        payout_minor = None
        if more_cashed_minor and bet.settlement_paid_minor:
            full_return_minor = settlements(batch.history(self.bet_id))[-1].full_return_minor or 0
            remaining_minor = max(bet.remaining_minor - more_cashed_minor, 0)
            payout_minor = bet.share_of_return(full_return_minor, remaining_minor)
        amended = BetAmended(
            revision, new_legs, eligible, keeps_legs, more_cashed_minor or None, payout_minor
        )
        bet = batch.append(self.bet_id, amended, self.origin)
        return self.reply(
            "applied",
            payout=None if payout_minor is None else bet.money(payout_minor),
            cashed_twice=bet.money(bet.cashed_twice_minor) or None,
        )

    def reply_ids(self) -> dict[str, Any]:
        return {"command": self.message.type, "revision": self.message.revision}

    def needs_history(self, bet: Bet) -> bool:
        return bet.amendment is not None or self.message.cashed_stake is not None

    def new_market_ids(self) -> Iterable[str]:
        return market_ids(self.message.legs or ())

    def _more_cashed_minor(self, batch: BatchState, bet: Bet, is_late: bool) -> int:
        """How much `cashed_stake` adds to what the other system was known to have cashed out.

        It may overlap our own cashouts. A refusal would leave the rest of the stake to be paid too.
        """
        if self.message.cashed_stake is None:
            return 0
        cashed_minor = to_minor(self.message.cashed_stake, bet.exponent, "cashed_stake")
        known_minor = cashed_elsewhere_minor(batch.history(self.bet_id))
        was_parked = batch.operation(self.operation_id) is not None  # Older than the registration.
        if cashed_minor > bet.stake_minor:
            detail = f"is above the bet's stake of {bet.money(bet.stake_minor):f}"
        elif cashed_minor < known_minor and not (is_late or was_parked):
            detail = f"is below the {bet.money(known_minor):f} given before. Send the total so far"
        elif cashed_minor > known_minor and bet.paid_minor != bet.cashout_paid_minor:
            detail = (
                "cannot rise, because the engine has moved money to settle that stake. "
                "Undo that with a higher revision, amend the bet, and settle it again"
            )
        else:
            return max(cashed_minor - known_minor, 0)
        raise InvalidMessageError("cashed_stake", detail)


def _amendments_above(revision: int, history: Iterable[PastEvent]) -> list[BetAmended]:
    amendments = (past.event for past in history if isinstance(past.event, BetAmended))
    return [each for each in amendments if each.revision > revision]


def _with_odds_fixed_at(
    new: Iterable[Leg], old: Iterable[Leg], sent_at: datetime
) -> tuple[Leg, ...]:
    """Set `odds_fixed_at` on each starting-price leg that now has odds. Keep an earlier time."""
    earlier = {(leg.market_id, leg.selection_id): leg for leg in old}

    def dated(leg: Leg, before: Leg | None) -> Leg:
        if before is None or leg.starting_price:
            fixed_at = None
        else:
            fixed_at = sent_at if before.starting_price else before.odds_fixed_at
        place = leg.place and dated(leg.place, before and before.place)
        return replace(leg, odds_fixed_at=fixed_at, place=place)

    return tuple(dated(leg, earlier.get((leg.market_id, leg.selection_id))) for leg in new)
