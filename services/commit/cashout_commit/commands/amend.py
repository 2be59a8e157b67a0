"""`bet.amend`: replace a bet's legs, as when its starting price is known, or set `eligible`.

Cashouts that are already committed do not change. Amendments number their revisions separately
from settlements.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from cashout_commit.batch.operations import Reply
from cashout_commit.batch.state import BatchState
from cashout_commit.commands.base import Command
from cashout_commit.commands.cash_out import Rejection, end_delay
from cashout_commit.commands.register import check_results, hash_parts, market_ids, stored_legs
from cashout_contracts.bets import AmendBet, count_combined
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Leg
from cashout_domain.events import BetAmended
from cashout_domain.hashes import digest


class Amend(Command[AmendBet]):
    kind = "amend"
    conflict_reason = Reason.REVISION_CONFLICT
    waits_for_bet = True

    def key(self) -> str:
        return str(self.message.revision)

    def input_hash(self) -> bytes:
        eligible = self.message.eligible
        flags = [] if eligible is None else [f"eligible={eligible}"]
        return digest([*hash_parts(self.message.legs or ()), *flags])

    def decide(self, batch: BatchState) -> Reply:
        bet, revision, legs = batch.bets[self.bet_id], self.message.revision, self.message.legs
        check_results(legs or ())
        if legs and count_combined(legs) < max(bet.system, default=0):
            raise InvalidMessageError("legs", "are fewer than the bet's largest combination")
        if bet.amendment is not None and revision < bet.amendment:
            return self.reply("rejected", reason=Reason.REVISION_SUPERSEDED)
        if bet.pending:
            end_delay(batch, bet, Rejection(Reason.BET_CHANGED))
        sent_at = self.received.sent_at(batch.now)
        new_legs = _dated_legs(stored_legs(legs), bet.legs, sent_at) if legs else bet.legs
        amended = BetAmended(revision, new_legs, self.message.eligible)
        batch.append(self.bet_id, amended, self.origin)
        return self.reply("applied")

    def reply_ids(self) -> dict[str, Any]:
        return {"command": self.message.type, "revision": self.message.revision}

    def new_market_ids(self) -> Iterable[str]:
        return market_ids(self.message.legs or ())


def _dated_legs(new: Iterable[Leg], old: Iterable[Leg], sent_at: datetime) -> tuple[Leg, ...]:
    """Note when each starting price first got its odds. A later correction keeps that time."""
    earlier = {(leg.market_id, leg.selection_id): leg for leg in old}

    def dated(leg: Leg, before: Leg | None) -> Leg:
        if before is None or leg.starting_price:
            fixed_at = None
        else:
            fixed_at = sent_at if before.starting_price else before.odds_fixed_at
        place = leg.place and dated(leg.place, before and before.place)
        return replace(leg, odds_fixed_at=fixed_at, place=place)

    return tuple(dated(leg, earlier.get((leg.market_id, leg.selection_id))) for leg in new)
