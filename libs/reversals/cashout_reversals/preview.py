"""Shows a bet's cashouts to an operator, each with the money that its reversal moves."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import text

from cashout_contracts import console
from cashout_contracts.back_office import Reversal
from cashout_contracts.cashouts import ReverseCashout
from cashout_contracts.console import ReversalStatus, ReversalTotal
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet
from cashout_domain.events import CashoutReversed, PastEvent, event_id, evolve
from cashout_domain.markets import MarketSnapshot
from cashout_domain.paid_cashouts import PaidCashout, paid_cashouts
from cashout_pricing.reversals import Effect, effect_of_reversal, is_same_person
from cashout_store import views
from cashout_store.database import Connection

_CHANGES_LEGS_OR_MONEY = (
    *("registered", "amended", "settled", "paid_elsewhere"),
    *("cashed_out", "reversed"),
)
_REQUESTS = text("""
    SELECT key, CAST(parked AS text), decided_at FROM reversal_request_view
    WHERE bet_id = ANY(:bet_ids)
""")
_TRANSFERS = text("SELECT event_id, state FROM transfer_view WHERE event_id = ANY(:event_ids)")


@dataclass
class BetCashouts:
    """A bet, with all that decides what reversing its cashouts would do."""

    bet: Bet
    history: list[PastEvent]
    snapshot: MarketSnapshot
    requests: Mapping[str, Reversal]
    """By cashout id, the reversals that wait for a second operator."""
    transfers: Mapping[str, str]
    """By cashout id, the state of its reversal's transfer to the wallet."""

    def __post_init__(self) -> None:
        self.paid = paid_cashouts(self.bet.bet_id, self.history)
        self._bet_at: dict[int, Bet] = {}
        self._moved_minor: dict[str, int] = {}
        before = None
        for event, version, at in self.history:
            self._bet_at[version] = after = evolve(before, event, at)
            if before and isinstance(event, CashoutReversed):
                self._moved_minor[event.cashout_id] = after.paid_minor - before.paid_minor
            before = after

    def bet_when_paid(self, cashout_id: str) -> Bet:
        """The bet with the legs that the cashout was priced on, whatever was amended later."""
        return self._bet_at[self.paid[cashout_id].version]

    def preview(self, cashout_ids: Iterable[str], actor: str) -> Iterator[console.PaidCashout]:
        """Show these cashouts as if the actor reversed them one after another.

        A settlement rounds the payout on all of the restored stake, so each one's money depends on
        those before it.
        """
        bet = self.bet
        for cashout_id in cashout_ids:
            paid = self.paid[cashout_id]
            if paid.reversal:
                yield self._row(cashout_id, ReversalStatus.REVERSED, self._moved_minor[cashout_id])
                continue
            effect = effect_of_reversal(bet, paid.event, self.history, self.snapshot, actor)
            if isinstance(effect, Reason):
                yield self._row(cashout_id, ReversalStatus(effect), None)
                continue
            status = _status(effect, self.requests.get(cashout_id), actor)
            yield self._row(cashout_id, status, effect.wallet_delta_minor)
            changes: dict[str, Any] = bet.cashed_after(-paid.event.stake_minor)
            bet = bet.next(**changes, settlement_paid_minor=effect.payout_minor or 0)

    def _row(
        self, cashout_id: str, status: ReversalStatus, delta_minor: int | None
    ) -> console.PaidCashout:
        bet, paid = self.bet, self.paid[cashout_id]
        return console.PaidCashout(
            cashout_id=cashout_id,
            bet_id=bet.bet_id,
            account_id=bet.account_id,
            key=paid.event.idempotency_key,
            order_id=paid.event.order_id,
            cashout_stake=bet.money(paid.event.stake_minor),
            amount=bet.money(paid.event.amount_minor),
            currency=bet.currency,
            paid_at=paid.paid_at,
            status=status,
            wallet_delta=None if delta_minor is None else bet.money(delta_minor),
            reversal=reversal_of(paid),
            reversal_request=self.requests.get(cashout_id),
            reversal_transfer=self.transfers.get(cashout_id),
        )


async def read_bet_cashouts(connection: Connection, bet_ids: Collection[str]) -> list[BetCashouts]:
    """The transaction must be a snapshot, so that each bet agrees with its events."""
    bets = (await views.read_bets(connection, bet_ids)).values()
    histories = await views.read_events(connection, bet_ids, _CHANGES_LEGS_OR_MONEY)
    snapshot = await views.read_market_snapshot(connection, bets)
    requests = {}
    for cashout_id, stored, at in await connection.execute(_REQUESTS, {"bet_ids": list(bet_ids)}):
        request = ReverseCashout.model_validate_json(stored)
        requests[cashout_id] = Reversal(at=at, actor=request.actor, note=request.note)
    transfers = await _read_transfers(connection, histories)
    return [BetCashouts(bet, histories[bet.bet_id], snapshot, requests, transfers) for bet in bets]


async def _read_transfers(
    connection: Connection, histories: Mapping[str, list[PastEvent]]
) -> dict[str, str]:
    cashout_ids = {
        event_id(bet_id, version): event.cashout_id
        for bet_id, history in histories.items()
        for event, version, _ in history
        if isinstance(event, CashoutReversed)
    }
    rows = await connection.execute(_TRANSFERS, {"event_ids": list(cashout_ids)})
    return {cashout_ids[row.event_id]: row.state for row in rows}


def reversal_of(paid: PaidCashout) -> Reversal | None:
    if not (event := paid.reversal) or not (at := paid.reversed_at):
        return None
    return Reversal(at=at, actor=event.actor, note=event.note, approved_by=event.approved_by)


def totals_of(cashouts: Iterable[console.PaidCashout]) -> tuple[ReversalTotal, ...]:
    """Add the cashouts up, for each status and currency."""
    groups: dict[tuple[ReversalStatus, str], list[console.PaidCashout]] = {}
    for cashout in cashouts:
        groups.setdefault((cashout.status, cashout.currency), []).append(cashout)
    order = list(ReversalStatus)
    return tuple(
        _total(groups[key]) for key in sorted(groups, key=lambda key: (order.index(key[0]), key[1]))
    )


def _total(cashouts: list[console.PaidCashout]) -> ReversalTotal:
    zero = Decimal(0).quantize(cashouts[0].amount)
    deltas = [each.wallet_delta for each in cashouts if each.wallet_delta]
    return ReversalTotal(
        status=cashouts[0].status,
        currency=cashouts[0].currency,
        cashouts=len(cashouts),
        amount=sum((each.amount for each in cashouts), zero),
        taken_back=sum((-delta for delta in deltas if delta < 0), zero),
        paid_out=sum((delta for delta in deltas if delta > 0), zero),
    )


def _status(effect: Effect, request: Reversal | None, actor: str) -> ReversalStatus:
    if not effect.customer_gains:
        return ReversalStatus.REVERSIBLE
    if request is None:
        return ReversalStatus.NEEDS_APPROVAL
    if is_same_person(request.actor, actor):
        return ReversalStatus.AWAITS_APPROVAL
    return ReversalStatus.APPROVABLE
