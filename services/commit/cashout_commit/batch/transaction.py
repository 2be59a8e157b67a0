"""The commit transaction: lock, load, decide, write. Every change to a bet passes through here."""

from collections.abc import Callable, Collection, Sequence

from cashout_commit.batch.load import load
from cashout_commit.batch.operations import Reply
from cashout_commit.batch.priority import Priority, PriorityGate
from cashout_commit.batch.records import CommandBatch, Unreadable
from cashout_commit.batch.set_aside import hold, read_set_aside, set_aside, take_held
from cashout_commit.batch.state import BatchState, InvalidCommand, QueuedReply
from cashout_commit.batch.write import write
from cashout_commit.commands import AnyCommand, parked_commands, reply_to_unreadable
from cashout_commit.commands.base import invalid_fields
from cashout_commit.outbox.messages import outbox_rows
from cashout_commit.settings import Settings
from cashout_commit.timers.automatic_changes import (
    end_unfillable_orders,
    fill_met_steps,
    finish_due_cashouts,
)
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.reasons import Reason
from cashout_contracts.topics import Topic
from cashout_runtime.logs import describe, log
from cashout_runtime.outcomes import report, report_dead_letter
from cashout_store.database import Database, LockSpace, lock, retry_races
from cashout_store.errors import (
    RaceLostError,
    RowRefusedError,
    StoreDownError,
    StoreFaultError,
    TooSlowError,
)

_BUSY_BACKGROUND_LIMIT = 64


class Committer:
    def __init__(
        self, database: Database, settings: Settings, on_commit: Callable[[], None]
    ) -> None:
        self._database = database
        self._terms = settings.terms()
        self._keyring = settings.keyring()
        self._batch_size = settings.batch_size
        self._topic_name = settings.topic(Topic.COMMANDS)
        self._gate = PriorityGate()
        self._on_commit = on_commit

    async def run(
        self,
        received: CommandBatch,
        extra_bet_ids: Collection[str] = (),
        priority: Priority = Priority.COMMANDS,
    ) -> None:
        """Decide the commands, and whatever is due on their bets and on the extra ones.

        If this raises, the transaction may or may not have committed. It is safe to run it again:
        a command that was committed is then answered from its stored operation.
        """
        full = len(received.commands) + len(extra_bet_ids) >= self._batch_size
        async with self._gate.enter(priority, full=full):
            await self._run_or_split(received, set(extra_bet_ids))

    def is_quiet(self) -> bool:
        return self._gate.is_quiet()

    def background_limit(self) -> int:
        """The size for a batch of orders or of a backfill. A tap may have to wait for one."""
        if self.is_quiet():
            return self._batch_size
        return min(self._batch_size, _BUSY_BACKGROUND_LIMIT)

    async def retry_set_aside(self, bet_id: str) -> None:
        """Decide the commands that are held for a bet. If that works, the bet is released."""
        try:
            await self._transact(CommandBatch(), {bet_id}, retry_bet_id=bet_id)
        except Exception as error:
            if not _is_fault_of_the_work(error):
                raise
            await self._set_aside(bet_id, error)

    async def _run_or_split(self, received: CommandBatch, extra_bet_ids: set[str]) -> None:
        """Run a batch that fails again in halves, down to the one bet that is at fault."""
        try:
            await self._transact(received, extra_bet_ids)
        except Exception as error:
            too_slow = isinstance(error, TooSlowError)
            if not (too_slow or _is_fault_of_the_work(error)):
                raise
            bet_ids = received.bet_ids() | extra_bet_ids
            if len(bet_ids) == 1 and not received.unreadable and not too_slow:
                await self._set_aside(bet_ids.pop(), error)
                await self._transact(received, set())
            elif len(received) + len(extra_bet_ids) > 1:
                for half in _halves(received, extra_bet_ids):
                    await self._run_or_split(*half)
            else:
                raise

    @retry_races
    async def _transact(
        self, received: CommandBatch, extra_bet_ids: set[str], retry_bet_id: str | None = None
    ) -> None:
        bet_ids = received.bet_ids() | extra_bet_ids
        async with self._database.transaction() as connection:
            await lock(connection, LockSpace.BETS, bet_ids)
            if retry_bet_id:
                aside: set[str] = set()
                commands = await take_held(connection, retry_bet_id, self._batch_size)
            else:
                aside = await read_set_aside(connection, bet_ids)
                commands = [c for c in received.commands if c.bet_id not in aside]
            loaded = await load(connection, bet_ids - aside, commands)

            batch = BatchState(loaded, self._terms, self._keyring)
            decide(batch, commands)
            _answer_unreadable(batch, received.unreadable)
            held = [command for command in received.commands if command.bet_id in aside]
            _answer_held(batch, held)

            decisions = batch.decisions
            outbox = outbox_rows(decisions.outputs) + received.dead_letters(
                decisions, self._topic_name
            )
            await write(connection, loaded, decisions, outbox)
            await hold(connection, [command for command in held if not command.received.fault])
        # Leaving the block was the COMMIT. The replies and events are now in the outbox.
        self._on_commit()
        report(output.reply for output in decisions.outputs if isinstance(output, QueuedReply))
        for error in received.errors(decisions):
            report_dead_letter(received.topic or self._topic_name, error)

    @retry_races
    async def _set_aside(self, bet_id: str, error: Exception) -> None:
        async with self._database.transaction() as connection:
            await lock(connection, LockSpace.BETS, [bet_id])
            await set_aside(connection, bet_id, describe(error))
        log.error("bet set aside", bet_id=bet_id, error=describe(error))


def decide(batch: BatchState, commands: Sequence[AnyCommand]) -> None:
    """Cashouts that are due go first, then the commands in order, then standing orders."""
    for command in commands:  # A loop of its own is measurably faster.
        command.prepare(batch)
    finish_due_cashouts(batch)
    for command in commands:
        try:
            _decide_once(batch, command)
        except InvalidMessageError as error:
            _store_attempt(batch, command, _dead_letter(batch, command, error))
    fill_met_steps(batch)


def _decide_once(batch: BatchState, command: AnyCommand) -> None:
    """Decide a command the first time that its key is seen. After that, repeat the reply."""
    bet = batch.bets.get(command.bet_id)
    stored = batch.operation(command.operation_id)
    for alias in command.aliases:
        stored = stored or batch.operation(alias)
    if stored and command.may_act_on(bet) and command.repeats(stored):
        _store_attempt(batch, command, command.replay(stored, batch))
        if stored.status == "pending":
            batch.wait_for_final_reply(stored, command.origin)
    elif command.received.fault:
        raise command.received.fault
    elif not command.may_act_on(bet):
        _store_attempt(batch, command, command.reply("invalid", reason=Reason.BET_NOT_FOUND))
    elif stored:
        command.check_amounts(batch)  # An invalid message is called invalid, not a conflict.
        conflict = command.reply(command.conflict_status, reason=command.conflict_reason)
        _store_attempt(batch, command, conflict)
    elif command.is_over_limit(batch):
        batch.send(command.reply("invalid", reason=Reason.TOO_MANY_ATTEMPTS), command.origin)
    elif bet is None and command.waits_for_bet:
        parked = command.message.to_json().decode()
        _store_operation(batch, command, command.reply("pending"), parked)
    else:
        _store_operation(batch, command, command.decide(batch))
        if bet is None:
            decide_parked(batch, command.bet_id, command.origin.traceparent)
        end_unfillable_orders(batch, command.bet_id)


def decide_parked(batch: BatchState, bet_id: str, traceparent: str) -> None:
    """Decide the commands that arrived before their bet, now that it is registered."""
    for command in parked_commands(batch.operations_of(bet_id), traceparent):
        try:
            reply = command.decide(batch)
        except InvalidMessageError as error:
            reply = _dead_letter(batch, command, error)
        _store_operation(batch, command, reply)


def _dead_letter(batch: BatchState, command: AnyCommand, error: InvalidMessageError) -> Reply:
    batch.decisions.invalid.append(InvalidCommand(command.message, command.origin, error))
    return command.reply("invalid", **invalid_fields(error))


def _store_operation(
    batch: BatchState, command: AnyCommand, reply: Reply, parked: str | None = None
) -> None:
    batch.store_operation(
        command.operation_id, command.input_hash(), reply, command.origin, parked, command.evidence
    )


def _store_attempt(batch: BatchState, command: AnyCommand, reply: Reply) -> None:
    bet = batch.bets.get(command.bet_id)
    account_id = command.account_id or (bet.account_id if bet else None)
    batch.store_attempt(command.kind, command.key(), account_id, reply, command.origin)


def _answer_unreadable(batch: BatchState, unreadable: Sequence[Unreadable]) -> None:
    for _, error, ids, origin in unreadable:
        if ids.keys() & {"bet_id", "correlation_id"}:
            reply = reply_to_unreadable(ids, origin, error)
            key = ids.get("idempotency_key") or ids.get("order_id")
            batch.store_attempt("unreadable", key, ids.get("account_id"), reply, origin)


def _answer_held(batch: BatchState, held: Sequence[AnyCommand]) -> None:
    for command in held:
        if fault := command.received.fault:
            _store_attempt(batch, command, _dead_letter(batch, command, fault))
        elif command.pending_in_outage:
            batch.send(command.reply("pending", reason=Reason.DEPENDENCY_FAILED), command.origin)


def _is_fault_of_the_work(error: Exception) -> bool:
    """Whether the error comes from a bet or a command, and not from the state of the database."""
    from_database = isinstance(error, RaceLostError | StoreDownError | StoreFaultError)
    return isinstance(error, RowRefusedError) or not from_database


def _halves(received: CommandBatch, extra_bet_ids: set[str]) -> list[tuple[CommandBatch, set[str]]]:
    """Commands keep their order."""
    if len(received) > 1:
        first, second = received.halves()
        return [(first, set()), (second, extra_bet_ids)]
    first_ids = set(list(extra_bet_ids)[: len(extra_bet_ids) // 2])
    return [(received, first_ids), (CommandBatch(), extra_bet_ids - first_ids)]
