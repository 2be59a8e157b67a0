"""The commit transaction: lock, load, decide, write. Every change to a bet passes through here."""

from collections.abc import Callable, Collection

from cashout_commit.batch.decide import answer_held, answer_unreadable, decide
from cashout_commit.batch.load import load
from cashout_commit.batch.priority import Priority, PriorityGate
from cashout_commit.batch.records import CommandBatch
from cashout_commit.batch.set_aside import hold, read_set_aside, set_aside, take_held
from cashout_commit.batch.state import BatchState, Decisions, QueuedReply
from cashout_commit.batch.write import write
from cashout_commit.outbox.journal import journal_rows
from cashout_commit.outbox.messages import outbox_rows
from cashout_commit.settings import Settings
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
        self, database: Database, settings: Settings, on_commit: Callable[[Decisions], None]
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
            timer_bet_ids = set() if retry_bet_id else extra_bet_ids - aside
            loaded = await load(connection, bet_ids - aside, commands, timer_bet_ids)

            batch = BatchState(loaded, self._terms, self._keyring)
            decide(batch, commands)
            answer_unreadable(batch, received.unreadable)
            held = [command for command in received.commands if command.bet_id in aside]
            answer_held(batch, held)

            decisions = batch.decisions
            outbox = await journal_rows(connection, decisions)
            outbox += outbox_rows(decisions.outputs)
            outbox += received.dead_letters(decisions, self._topic_name)
            await write(connection, loaded, decisions, outbox)
            await hold(connection, [command for command in held if not command.received.fault])
        # Leaving the block was the COMMIT. The replies and events are now in the outbox.
        self._on_commit(decisions)
        report(output.reply for output in decisions.outputs if isinstance(output, QueuedReply))
        for error in received.errors(decisions):
            report_dead_letter(received.topic or self._topic_name, error)

    @retry_races
    async def _set_aside(self, bet_id: str, error: Exception) -> None:
        async with self._database.transaction() as connection:
            await lock(connection, LockSpace.BETS, [bet_id])
            await set_aside(connection, bet_id, describe(error))
        log.error("bet set aside", bet_id=bet_id, error=describe(error))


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
