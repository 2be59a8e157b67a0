"""`cashout.commit`: accept an offer.

Before the match, the price is checked once and the cashout is paid. In play, passing that check
only starts a delay, and the price is checked again when the delay is over. A step of a standing
order goes through the same checks. A tap is rejected if its market was halted, or its bet was held,
at any time after Kafka received it.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from cashout_commit.rules.base import MAX_UNPAID_OPERATIONS, Command
from cashout_commit.rules.replies import Origin, Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts.cashouts import CashoutResult, CashoutStatus, CommitCashout
from cashout_contracts.evidence import Evidence
from cashout_contracts.money import to_minor
from cashout_contracts.reasons import Cause, Reason
from cashout_domain.bets import Bet, CashoutRequest, PendingCashout
from cashout_domain.events import CashoutCommitted, CashoutPending, CashoutRejected
from cashout_domain.hashes import cashout_hash
from cashout_domain.operations import OperationId
from cashout_domain.orders import OrderId
from cashout_domain.quoted_keys import other_spellings
from cashout_pricing.accept import payable_amount
from cashout_pricing.evidence import evidence_of
from cashout_pricing.grace import terms_for_request
from cashout_pricing.halts import was_halted_in_delay, was_halted_in_queue
from cashout_pricing.policies import BetTerms
from cashout_pricing.price import Price, blocking_reason, is_above_maximum, price_stake
from cashout_pricing.scopes import is_canceled_by_stop, is_held
from cashout_pricing.tokens import Offer


class Rejection(NamedTuple):
    reason: Reason
    cause: Cause | None = None
    evidence: Evidence | None = None
    """Present if the checks got as far as pricing the bet."""


Decision = CashoutCommitted | CashoutPending | Rejection


class CashOut(Command[CommitCashout]):
    kind = "cashout"
    conflict_reason = Reason.IDEMPOTENCY_KEY_REUSED
    conflict_status = "invalid"
    reply_type = CashoutResult
    owner_only = True
    needs_ended_holds = True
    answers_pending_in_outage = True

    def key(self) -> str:
        return self.message.idempotency_key

    def input_hash(self) -> bytes:
        return cashout_hash(self.message)

    def add_key_spellings(self) -> None:
        self.aliases = [self.operation_id._replace(key=key) for key in other_spellings(self.key())]

    def prepare(self, batch: BatchState) -> None:
        self._offer = batch.keyring.verify(self.message.offer_token)
        if self._offer and (bet := batch.bets.get(self.bet_id)) and not blocking_reason(bet):
            batch.unit_price(bet)

    def decide(self, batch: BatchState) -> Reply:
        bet = batch.bets[self.bet_id]
        decision = self._check_offer(batch, bet)
        if isinstance(decision, Rejection):
            self.evidence = decision.evidence
        else:
            # Appending `CashoutCommitted` is the payment: its ledger entry is written with it.
            bet = batch.append(self.bet_id, decision, self.origin)
        return _result(bet, self.key(), self.origin, decision)

    def reply_ids(self) -> dict[str, Any]:
        return {"idempotency_key": self.key()}

    def check_amounts(self, batch: BatchState) -> None:
        self._min_amount_minor(batch.bets[self.bet_id])

    def is_over_limit(self, batch: BatchState) -> bool:
        """A valid offer gets twice the limit, so that bad tokens cannot lock a customer out."""
        if not super().is_over_limit(batch):
            return False
        offer = self._offer
        if offer is None or offer.bet_id != self.bet_id or self._is_too_late(batch, offer):
            return True
        return batch.unpaid_counts[self.bet_id, self.kind] >= 2 * MAX_UNPAID_OPERATIONS

    def _check_offer(self, batch: BatchState, bet: Bet) -> Decision:
        """The checks are in the order of docs/reasons.md."""
        min_amount_minor = self._min_amount_minor(bet)
        offer = self._offer
        if offer is None or (offer.bet_id, offer.account_id) != (bet.bet_id, bet.account_id):
            return Rejection(Reason.TOKEN_INVALID)
        if reason := blocking_reason(bet):
            return Rejection(reason)
        if not bet.priced_version <= offer.bet_version <= bet.version:
            return Rejection(Reason.BET_CHANGED)
        if self._is_too_late(batch, offer):
            return Rejection(Reason.QUOTE_EXPIRED)
        request = CashoutRequest(
            self.key(), offer.stake_minor, offer.amount_minor, self.message.accept, min_amount_minor
        )
        tapped_at = self.received.sent_at(batch.now)
        priced = price_stake(bet, offer.stake_minor, batch.unit_price(bet), batch.terms)
        if is_held(bet, batch.snapshot, since=tapped_at):
            priced = Cause.DISABLED
        elif isinstance(priced, Price) and was_halted_in_queue(bet, batch.snapshot, tapped_at):
            priced = Cause.MARKET_SUSPENDED
        return check_price(batch, bet, request, priced, self.origin, tapped_at)

    def _is_too_late(self, batch: BatchState, offer: Offer) -> bool:
        """Whether the offer expired before the tap reached Kafka, or the tap waited too long."""
        tapped_at = self.received.sent_at(batch.now)
        return tapped_at >= offer.expires_at or batch.now - tapped_at > batch.terms.max_queue

    def _min_amount_minor(self, bet: Bet) -> int:
        min_amount = self.message.min_amount
        return to_minor(min_amount, bet.exponent, "min_amount") if min_amount else 0


def check_price(
    batch: BatchState,
    bet: Bet,
    request: CashoutRequest,
    priced: Price | Cause,
    origin: Origin,
    asked_at: datetime,
) -> Decision:
    """The first check of the price. It pays, rejects, or starts the in-play delay."""
    terms = terms_for_request(bet, request, batch.snapshot, batch.terms)
    outcome = _amount_or_rejection(bet, request, priced, terms)
    if isinstance(outcome, Rejection) or isinstance(priced, Cause) or not priced.delay_seconds:
        return _with_evidence(batch, bet, request, priced, terms, outcome)
    pending = PendingCashout(
        request,
        origin.correlation_id,
        origin.traceparent,
        start_positions={market.market_id: market.position for market in priced.open_markets},
        in_play_market_ids=tuple(m.market_id for m in priced.open_markets if m.delay_seconds),
        started_at=asked_at,
        extra_delay_seconds=terms.extra_delay_seconds or None,
    )
    return CashoutPending(pending, batch.now + timedelta(seconds=priced.delay_seconds))


def check_price_after_delay(batch: BatchState, bet: Bet) -> CashoutCommitted | Rejection | None:
    """The second check of the price, or None while it is too soon to make it.

    Each in-play market needs an update or a heartbeat from after the delay. Otherwise a dead feed
    or a lagging consumer would leave the price from before a goal in place, and that would be paid.
    """
    pending, due_at, snapshot = bet.pending, bet.due_at, batch.snapshot
    if pending is None or due_at is None or batch.now < due_at:
        return None
    # `timer_loops.find_due` has this wait in SQL too, so that it skips cashouts that must wait.
    halted = was_halted_in_delay(bet, pending, snapshot)
    update_missing = not halted and any(
        market.current_at < due_at
        and (market.delay_seconds or market.market_id in pending.in_play_market_ids)
        for market in (snapshot.markets[market_id] for market_id in pending.start_positions)
    )
    if update_missing and batch.now < due_at + batch.terms.max_live_price_age:
        return None

    priced = price_stake(bet, pending.request.stake_minor, batch.unit_price(bet), batch.terms)
    if is_held(bet, snapshot, since=pending.started_at or due_at) or _is_canceled_step(batch, bet):
        priced = Cause.DISABLED
    elif isinstance(priced, Price) and (halted or update_missing):
        priced = Cause.MARKET_SUSPENDED if halted else Cause.PRICE_STALE
    terms = terms_for_request(bet, pending.request, snapshot, batch.terms)
    outcome = _amount_or_rejection(bet, pending.request, priced, terms)
    return _with_evidence(batch, bet, pending.request, priced, terms, outcome)


def end_delay(batch: BatchState, bet: Bet, decision: CashoutCommitted | Rejection) -> None:
    """Pay or reject the bet's pending cashout. If it is a rejected step, its order stays live."""
    assert bet.pending
    key, order_id = bet.pending.request.idempotency_key, bet.pending.request.order_id
    origin = Origin(bet.pending.correlation_id, bet.pending.traceparent)
    if isinstance(decision, CashoutCommitted):
        bet = append_cashout(batch, bet.bet_id, decision, origin)
    else:
        rejected = CashoutRejected(
            key, decision.reason, decision.cause, order_id, decision.evidence
        )
        bet = batch.append(bet.bet_id, rejected, origin)
    if order_id is None:
        operation = batch.operation(OperationId(bet.bet_id, CashOut.kind, key))
        assert operation, "a pending cashout has a pending operation"
        result = _result(bet, key, origin, decision)
        batch.store_operation(operation.id, operation.input_hash, result, origin)


def append_cashout(
    batch: BatchState, bet_id: str, cashout: CashoutCommitted, origin: Origin
) -> Bet:
    """Append the cashout. If it is a step of an order, the order records the fill."""
    bet = batch.append(bet_id, cashout, origin)
    if cashout.order_id is not None:
        order = batch.orders[OrderId(bet_id, cashout.order_id)]
        batch.change_order(order.fill(cashout.amount_minor), origin)
    return bet


def _is_canceled_step(batch: BatchState, bet: Bet) -> bool:
    """The stop may have ended before the delay began, and have been stored only since then."""
    in_delay = (order for order in batch.live_orders(bet.bet_id) if order.is_in_delay(bet))
    return any(is_canceled_by_stop(order, bet, batch.snapshot) for order in in_delay)


def _amount_or_rejection(
    bet: Bet, request: CashoutRequest, priced: Price | Cause, terms: BetTerms
) -> int | Rejection:
    """Return the amount to pay at the current price, or why the quoted amount is refused."""
    if isinstance(priced, Cause):
        return Rejection(Reason.OFFER_UNAVAILABLE, priced)
    amount_minor = payable_amount(request, priced.valuation, terms.price_tolerance)
    if amount_minor is None:
        return Rejection(Reason.PRICE_CHANGED)
    if is_above_maximum(bet, amount_minor, terms):  # The quote is from before the policy.
        return Rejection(Reason.OFFER_UNAVAILABLE, Cause.ABOVE_MAXIMUM)
    return amount_minor


def _with_evidence(
    batch: BatchState,
    bet: Bet,
    request: CashoutRequest,
    priced: Price | Cause,
    terms: BetTerms,
    outcome: int | Rejection,
) -> CashoutCommitted | Rejection:
    current_minor = None if isinstance(priced, Cause) else priced.amount_minor
    evidence = evidence_of(bet, request, batch.snapshot, batch.terms, terms, current_minor)
    if isinstance(outcome, Rejection):
        return outcome._replace(evidence=evidence)
    return CashoutCommitted(
        request.idempotency_key, request.stake_minor, outcome, request.order_id, evidence
    )


def _result(after: Bet, key: str, origin: Origin, decision: Decision) -> CashoutResult:
    fields: dict[str, Any]
    match decision:
        case CashoutCommitted():
            fields = {"status": CashoutStatus.COMMITTED, "cashout": after.last_cashout}
        case CashoutPending():
            fields = {"status": CashoutStatus.PENDING, "due_at": decision.due_at}
        case Rejection(reason, cause, evidence):
            fields = {"status": CashoutStatus.REJECTED, "reason": reason, "cause": cause}
            if reason is Reason.PRICE_CHANGED and evidence:
                fields["current_amount"] = evidence.current_amount
            if reason is Reason.ALREADY_CASHED_OUT:
                fields["cashout"] = after.last_cashout
    return CashoutResult(
        bet_id=after.bet_id, idempotency_key=key, correlation_id=origin.correlation_id, **fields
    )
