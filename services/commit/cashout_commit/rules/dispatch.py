"""Folding commands through the rules, behind the one check that makes a repeat harmless."""

from collections.abc import Iterable
from typing import Any, cast

from cashout_commit.rules import cashout, registration, replies, settlement
from cashout_commit.rules.cashout import Refusal
from cashout_commit.rules.draft import Draft
from cashout_commit.rules.facts import CashedOut, Refused
from cashout_commit.rules.identity import input_hash, operation_id
from cashout_commit.rules.model import (
    Command,
    Context,
    Discarded,
    Envelope,
    Kind,
    OperationId,
    Origin,
    Reply,
)
from cashout_contracts.bets import Outcome, RegisterBet, SettleBet
from cashout_contracts.cashouts import CommitCashout
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse
from cashout_contracts.reasons import Reason
from cashout_contracts.topics import Topic
from cashout_pricing.model import Bet

_CONFLICTS = {
    Kind.CASHOUT: ("invalid", Reason.IDEMPOTENCY_KEY_REUSED),
    Kind.REGISTER: ("rejected", Reason.BET_CONFLICT),
    Kind.SETTLE: ("rejected", Reason.REVISION_CONFLICT),
}


def fold(draft: Draft, envelopes: Iterable[Envelope], context: Context) -> None:
    """Finish the cashouts that are due on the draft's bets, then take the commands in order."""
    for bet in [bet for bet in draft.bets.values() if bet.pending]:
        if verdict := cashout.finish(bet, context):
            _conclude(draft, bet, verdict)
    for envelope in envelopes:
        try:
            _once(draft, envelope, context)
        except InvalidMessageError as error:  # Rules check amounts before they change anything.
            draft.decided.outputs.append(Discarded(envelope, error))
            _note(draft, envelope, "invalid", **replies.fault_fields(error))


def _once(draft: Draft, envelope: Envelope, context: Context) -> None:
    """Decide a command the first time that its key is seen. After that, repeat the answer."""
    command, origin = envelope
    bet = draft.bets.get(command.bet_id)
    if isinstance(command, CommitCashout) and not (bet and bet.account_id == command.account_id):
        return _note(draft, envelope, "invalid", reason=Reason.BET_NOT_FOUND)

    id_, asked = operation_id(command), input_hash(command)
    stored = draft.operation(id_)
    if stored is None:
        return _decide(draft, envelope, id_, asked, context)
    if stored.input_hash == asked:
        return _note_reply(draft, envelope, replies.replay(stored, origin))
    _check_amounts(
        bet, command, context
    )  # An invalid message is that first, and a conflict second.
    status, reason = _CONFLICTS[id_.kind]
    return _note(draft, envelope, status, reason=reason)


def _decide(
    draft: Draft, envelope: Envelope, id_: OperationId, asked: bytes, context: Context
) -> None:
    command, origin = envelope
    bet = draft.bets.get(command.bet_id)
    if isinstance(command, RegisterBet):
        draft.append(command.bet_id, registration.register(command, context.terms), origin)
        draft.store(id_, asked, replies.reply_to(command, origin, "applied"), origin)
        _unpark(draft, command.bet_id, origin, context)
    elif bet is None:
        reply = replies.reply_to(command, origin, "pending")
        draft.store(id_, asked, reply, origin, parked=command.to_json().decode())
    elif isinstance(command, CommitCashout):
        draft.store(id_, asked, _cash_out(draft, bet, command, origin, context), origin)
    else:
        draft.store(id_, asked, _settle(draft, bet, command, origin), origin)


def _cash_out(
    draft: Draft, bet: Bet, command: CommitCashout, origin: Origin, context: Context
) -> Reply:
    verdict = cashout.begin(bet, command, origin, context)
    if not isinstance(verdict, Refusal):
        bet = draft.append(bet.bet_id, verdict, origin)
    return replies.cashout_reply(bet, command.idempotency_key, origin, verdict)


def _settle(draft: Draft, bet: Bet, command: SettleBet, origin: Origin) -> Reply:
    verdict = settlement.settle(bet, command)
    if isinstance(verdict, Reason):
        return replies.reply_to(command, origin, "rejected", reason=verdict)
    if bet.pending:
        reopened = command.outcome is Outcome.REOPENED
        _conclude(draft, bet, Refusal(Reason.BET_CHANGED if reopened else Reason.BET_SETTLED))
    draft.append(bet.bet_id, verdict, origin)
    return replies.reply_to(command, origin, "applied", payout=bet.money(verdict.payout_minor))


def _conclude(draft: Draft, bet: Bet, verdict: CashedOut | Refusal) -> None:
    """Give the bet's pending cashout its final answer."""
    assert bet.pending
    key = bet.pending.claim.idempotency_key
    origin = Origin(bet.pending.correlation_id, bet.pending.traceparent)
    fact = Refused(key, verdict.reason, verdict.cause) if isinstance(verdict, Refusal) else verdict
    bet = draft.append(bet.bet_id, fact, origin)
    operation = draft.operation(OperationId(bet.bet_id, Kind.CASHOUT, key))
    assert operation, "a pending cashout has a pending operation"
    reply = replies.cashout_reply(bet, key, origin, verdict)
    draft.store(operation.id, operation.input_hash, reply, origin)


def _unpark(draft: Draft, bet_id: str, registration_origin: Origin, context: Context) -> None:
    """Apply the commands that came ahead of their bet."""
    for operation in draft.parked(bet_id):
        command = cast(Command, parse(Topic.COMMANDS, str(operation.parked).encode()))
        origin = Origin(operation.correlation_id, registration_origin.traceparent)
        envelope = Envelope(command, origin)
        try:
            _decide(draft, envelope, operation.id, operation.input_hash, context)
        except InvalidMessageError as error:
            draft.decided.outputs.append(Discarded(envelope, error))
            reply = replies.reply_to(command, origin, "invalid", **replies.fault_fields(error))
            draft.store(operation.id, operation.input_hash, reply, origin)


def _check_amounts(bet: Bet | None, command: Command, context: Context) -> None:
    if isinstance(command, RegisterBet):
        registration.register(command, context.terms)
    elif bet and isinstance(command, SettleBet):
        settlement.full_return(bet, command)
    elif bet and isinstance(command, CommitCashout):
        cashout.floor(bet, command)


def _note(draft: Draft, envelope: Envelope, status: str, **fields: Any) -> None:
    _note_reply(draft, envelope, replies.reply_to(*envelope, status, **fields))


def _note_reply(draft: Draft, envelope: Envelope, reply: Reply) -> None:
    command, origin = envelope
    bet_id, kind, key = operation_id(command)
    bet = draft.bets.get(bet_id)
    account_id = getattr(command, "account_id", bet.account_id if bet else None)
    draft.note(kind, key, account_id, reply, origin)
