"""`bet.register`: add a bet that the sportsbook has accepted. A bet id is registered only once."""

from collections.abc import Iterable
from typing import Any

from cashout_commit.rules.base import Command
from cashout_commit.rules.replies import Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts import bets as messages
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.keys import folded
from cashout_contracts.markets import check_sent_result
from cashout_contracts.metadata import write_metadata
from cashout_contracts.money import exponent_of, to_minor
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet, Leg
from cashout_domain.events import BetRegistered
from cashout_domain.hashes import digest, exact
from cashout_domain.markets import MarketSnapshot, Result
from cashout_domain.operations import Operation
from cashout_pricing.legs import markets_of


class Register(Command[messages.RegisterBet]):
    kind = "register"
    conflict_reason = Reason.BET_CONFLICT
    creates_bet = True

    def key(self) -> str:
        return ""

    def input_hash(self) -> bytes:
        return self._hash(self.message.metadata)

    def repeats(self, stored: Operation) -> bool:
        """Metadata is compared only if it was read the first time."""
        return super().repeats(stored) or (
            stored.input_hash == self._hash(metadata=None) and _ignored_metadata(stored)
        )

    def replay(self, stored: Operation, batch: BatchState) -> Reply:
        reply = super().replay(stored, batch)
        if self.message.metadata is None or batch.bets[self.bet_id].metadata:
            return reply
        ignored_fields = (*(self.received.ignored_fields or ()), "metadata")
        return reply.model_copy(update={"ignored_fields": ignored_fields})

    def _hash(self, metadata: object) -> bytes:
        message = self.message
        optional = {
            "each_way": message.each_way,
            "free_bet": message.free_bet,
            "placed_at": message.placed_at,
            "groups": "\v".join(sorted(set(message.groups))),
            "metadata": None if metadata is None else write_metadata(metadata, canonical=True),
        }
        return digest(
            [
                message.account_id,
                message.currency,
                exact(message.stake),
                exact(message.max_payout),
                exact(message.cashed_stake),
                message.eligible,
                ",".join(map(str, message.system)),
                *hash_parts(message.legs),
                *(f"{name}={value}" for name, value in optional.items() if value),
            ]
        )

    def decide(self, batch: BatchState) -> Reply:
        bet = self._bet(batch)
        if bet.is_undated:
            _refuse_if_time_matters(bet, batch.snapshot)
        batch.append(self.bet_id, BetRegistered(bet), self.origin)
        return self.reply("applied")

    def reply_ids(self) -> dict[str, Any]:
        return {"command": self.message.type}

    def check_amounts(self, batch: BatchState) -> None:
        self._bet(batch)

    def needs_new_markets(self) -> bool:
        return self.received.is_bulk and self.message.placed_at is None

    def new_market_ids(self) -> Iterable[str]:
        return market_ids(self.message.legs)

    def new_groups(self) -> Iterable[str]:
        return self.message.groups

    def _bet(self, batch: BatchState) -> Bet:
        message, cap = self.message, self.message.max_payout
        check_results(message.legs)
        sent_at = self.received.sent_at(batch.now)
        # The bet stores its exponent, so a later change of settings cannot rescale its amounts.
        exponent = exponent_of(message.currency, batch.terms.currencies)
        return Bet(
            bet_id=message.bet_id,
            account_id=message.account_id,
            currency=message.currency,
            exponent=exponent,
            stake_minor=to_minor(message.stake, exponent, "stake"),
            legs=stored_legs(message.legs),
            system=message.system,
            max_payout_minor=None if cap is None else to_minor(cap, exponent, "max_payout"),
            eligible=message.eligible,
            cashed_minor=to_minor(message.cashed_stake, exponent, "cashed_stake"),
            each_way=bool(message.each_way),
            free_bet=bool(message.free_bet),
            groups=message.groups,
            placed_at=min(message.placed_at or sent_at, sent_at),
            metadata=None if message.metadata is None else write_metadata(message.metadata),
            is_undated=self.needs_new_markets() or None,
        )


def _ignored_metadata(stored: Operation) -> bool:
    """Whether the stored reply lists `metadata` as ignored, or has no such list."""
    ignored_fields = messages.BetResult.model_validate_json(stored.result).ignored_fields
    return ignored_fields is None or "metadata" in map(folded, ignored_fields)


def _refuse_if_time_matters(bet: Bet, snapshot: MarketSnapshot) -> None:
    """Without `placed_at`, we cannot tell which deductions and voids apply to a backfilled bet."""
    for leg in bet.priced_legs:
        for market in markets_of(leg, snapshot):
            if market.voids or (market.deductions and not leg.starting_price):
                what = "voids" if market.voids else "a deduction"
                detail = f"is needed in a backfill, because one of the bet's markets has {what}"
                raise InvalidMessageError("placed_at", detail)


def market_ids(legs: Iterable[messages.Leg]) -> list[str]:
    return [market_id for leg in legs for market_id in leg.market_ids]


def check_results(legs: Iterable[messages.Leg]) -> None:
    for number, leg in enumerate(legs):
        check_sent_result(leg.result, f"legs.{number}.result")
        check_sent_result(leg.place.result if leg.place else None, f"legs.{number}.place.result")


def stored_legs(legs: Iterable[messages.Leg]) -> tuple[Leg, ...]:
    return tuple(_stored_leg(leg, leg.banker, leg.place) for leg in legs)


def _stored_leg(
    leg: messages.BaseLeg, banker: bool | None = None, place: messages.BaseLeg | None = None
) -> Leg:
    return Leg(
        leg.market_id,
        leg.selection_id,
        leg.odds,
        Result.of(leg.result),
        starting_price=leg.starting_price or None,
        banker=banker or None,
        place=_stored_leg(place) if place else None,
        base_odds=leg.base_odds,
    )


def hash_parts(legs: Iterable[messages.Leg]) -> list[str]:
    """Sorted, because the same legs in another order are the same bet."""
    return sorted(map(_hash_part, stored_legs(legs)))


def _hash_part(leg: Leg) -> str:
    parts = [leg.market_id, leg.selection_id, "SP" if leg.starting_price else exact(leg.odds)]
    if result := leg.result:
        parts += [str(result.won), exact(result.void_factor), exact(result.dead_heat_factor)]
    if leg.base_odds:
        parts += ["base_odds", exact(leg.base_odds)]
    if leg.banker:
        parts.append("banker")
    if leg.place:
        parts += ["place", _hash_part(leg.place)]
    return "\t".join(parts)
