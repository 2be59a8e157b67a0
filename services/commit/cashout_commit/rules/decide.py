"""Deciding a batch's commands in order, each only once."""

from collections.abc import Mapping, Sequence

from cashout_commit.rules.base import invalid_fields
from cashout_commit.rules.commands import AnyCommand, parked_commands, reply_to_unreadable
from cashout_commit.rules.replies import Origin, Reply
from cashout_commit.rules.state import BatchState, InvalidCommand
from cashout_commit.rules.timers import end_unfillable_orders, run_timers
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.reasons import Reason
from cashout_domain.operations import BetPartition, Refusal


def decide(batch: BatchState, commands: Sequence[AnyCommand]) -> None:
    """The commands go first, in order, and then due cashouts and standing orders."""
    for command in commands:  # Preparing all first is measurably faster than interleaving.
        command.prepare(batch)
    for command in commands:
        try:
            _decide_once(batch, command)
        except InvalidMessageError as error:
            _store_attempt(batch, command, _reject_as_invalid(batch, command, error))
    run_timers(batch)
    for command in commands:
        _note_partition(batch, command)


def _decide_once(batch: BatchState, command: AnyCommand) -> None:
    """Decide a command the first time that its key is seen. After that, repeat the reply."""
    bet = batch.bets.get(command.bet_id)
    stored = batch.operation(command.operation_id)
    for alias in command.aliases:
        stored = stored or batch.operation(alias)
    if refusal := batch.refusals.get(command.received.record_id or ""):
        _repeat_invalid(batch, command, refusal)
    elif stored and command.may_act_on(bet) and command.repeats(stored):
        _store_attempt(batch, command, command.replay(stored, batch))
        if stored.status == "pending":
            batch.wait_for_final_reply(stored, command.origin)
    elif not command.may_act_on(bet):
        _store_attempt(batch, command, command.reply("invalid", reason=Reason.BET_NOT_FOUND))
    elif stored:
        command.check_amounts(batch)  # If the message is also invalid, report that instead.
        conflict = command.reply(command.conflict_status, reason=command.conflict_reason)
        _store_attempt(batch, command, conflict)
    elif command.is_over_limit(batch):
        batch.send(command.reply("invalid", reason=Reason.TOO_MANY_ATTEMPTS), command.origin)
    elif bet is None and command.waits_for_bet:
        command.parked = command.message.to_json().decode()
        _store_operation(batch, command, command.reply("pending"))
    else:
        _store_operation(batch, command, command.decide(batch))
        if bet is None:
            _decide_parked(batch, command.bet_id, command.origin.traceparent)
        end_unfillable_orders(batch, command.bet_id)


def _decide_parked(batch: BatchState, bet_id: str, traceparent: str) -> None:
    """Decide the commands that arrived before their bet, now that it is registered."""
    for command in parked_commands(batch.operations_of(bet_id), traceparent):
        try:
            reply = command.decide(batch)
        except InvalidMessageError as error:
            reply = _reject_as_invalid(batch, command, error)
        _store_operation(batch, command, reply)


def _reject_as_invalid(batch: BatchState, command: AnyCommand, error: InvalidMessageError) -> Reply:
    batch.decisions.invalid.append(InvalidCommand(command.message, command.origin, error))
    return command.reply("invalid", **invalid_fields(error))


def _store_operation(batch: BatchState, command: AnyCommand, reply: Reply) -> None:
    id_, input_hash = command.operation_id, command.input_hash()
    batch.store_operation(id_, input_hash, reply, command.origin, command.parked, command.evidence)
    _store_if_invalid(batch, command, reply)


def _store_attempt(batch: BatchState, command: AnyCommand, reply: Reply) -> None:
    bet = batch.bets.get(command.bet_id)
    account_id = command.account_id or (bet.account_id if bet else None)
    batch.store_attempt(command.kind, command.key(), account_id, reply, command.origin)
    _store_if_invalid(batch, command, reply)


def _store_if_invalid(batch: BatchState, command: AnyCommand, reply: Reply) -> None:
    """Store an `invalid` reply, so that the record gets the same one if it is read again."""
    record_id = command.received.record_id
    if reply.status == "invalid" and record_id and record_id not in batch.refusals:
        result = reply.to_json().decode()
        batch.decisions.refusals.append(Refusal(record_id, command.bet_id, result, batch.now))


def _repeat_invalid(batch: BatchState, command: AnyCommand, stored: str) -> None:
    reply = command.reply_type.model_validate_json(stored)
    if reply.field and reply.detail:  # A restore may have lost its dead letter.
        _reject_as_invalid(batch, command, InvalidMessageError(reply.field, reply.detail))
    batch.send(reply.model_copy(update={"replayed": True}), command.origin)


def _note_partition(batch: BatchState, command: AnyCommand) -> None:
    """Record the command's partition, so that the bet's timers wait for it.

    To save rows, a customer's partition is recorded only while the bet has a pending cashout or a
    live order.
    """
    bet, partition = batch.bets.get(command.bet_id), command.received.partition
    from_sportsbook = command.creates_bet or command.waits_for_bet
    if partition is not None and (from_sportsbook or (bet and (bet.pending or bet.live_orders))):
        batch.decisions.partitions.add(BetPartition(command.bet_id, partition, from_sportsbook))


def answer_unreadable(
    batch: BatchState, ids: Mapping[str, str], error: InvalidMessageError, origin: Origin
) -> None:
    """Answer a record that is not a valid command, if some of its ids could still be read."""
    if ids.keys() & {"bet_id", "correlation_id"}:
        reply = reply_to_unreadable(ids, origin, error)
        key = ids.get("idempotency_key") or ids.get("order_id")
        batch.store_attempt("unreadable", key, ids.get("account_id"), reply, origin)


def answer_set_aside(batch: BatchState, command: AnyCommand) -> None:
    """Answer `pending` to a tap on a set-aside bet. Other commands get no answer until later."""
    if command.answers_pending_in_outage:
        batch.send(command.reply("pending", reason=Reason.DEPENDENCY_FAILED), command.origin)
