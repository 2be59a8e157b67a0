"""The commit transaction: lock, load, decide, write. Every change to a bet passes through here."""

from collections.abc import Callable, Iterable, Sequence

from cashout_commit.batch import set_aside
from cashout_commit.batch.load import load
from cashout_commit.batch.messages import dead_letter_row, outbox_rows
from cashout_commit.batch.priority import Priority, PriorityGate
from cashout_commit.batch.records import Item, Parsed, Timer, Unreadable, dead_letters
from cashout_commit.batch.write import write
from cashout_commit.rules.decide import answer_set_aside, answer_unreadable, decide
from cashout_commit.rules.state import BatchState, Change, Decisions, QueuedReply
from cashout_contracts.topics import Topic
from cashout_runtime.halving import run_in_halves
from cashout_runtime.logs import describe, log
from cashout_runtime.outcomes import report, report_dead_letter, report_payment
from cashout_runtime.terms import OfferSettings
from cashout_store.database import Database, LockSpace, lock, retry_races
from cashout_store.errors import (
    RaceLostError,
    RowRefusedError,
    StoreDownError,
    StoreFaultError,
    TooSlowError,
)


class Committer:
    def __init__(
        self,
        database: Database,
        settings: OfferSettings,
        on_commit: Callable[[Decisions], None],
        is_publishing: Callable[[], bool] = lambda: False,
    ) -> None:
        self._database = database
        self._terms = settings.terms()
        self._keyring = settings.keyring()
        self._batch_size = settings.batch_size
        self._commands_topic = settings.topic(Topic.COMMANDS)
        self._gate = PriorityGate(is_publishing)
        self._on_commit = on_commit

    async def run(self, items: Sequence[Item], priority: Priority = Priority.COMMANDS) -> None:
        """Decide the items in one transaction, or in halves if that is too slow or a bet fails.

        If this raises, the transaction may or may not have committed. It is safe to run it again:
        a command that was committed is then answered from its stored operation.
        """
        async with self._gate.enter(priority, full=len(items) >= self._batch_size):
            await run_in_halves(
                items,
                self._transact,
                split_if=lambda error: isinstance(error, TooSlowError) or _is_fault_of_a_bet(error),
                on_single=self._set_aside_item,
            )

    async def run_timers(self, bet_ids: Iterable[str], priority: Priority) -> None:
        await self.run([Timer(bet_id) for bet_id in bet_ids], priority)

    async def retry_set_aside(self, bet_id: str) -> None:
        """Decide the commands that wait for a bet. If that works, it is no longer set aside."""
        try:
            await self._transact([], retry_bet_id=bet_id)
        except Exception as error:
            if not _is_fault_of_a_bet(error):
                raise
            await self._set_aside(bet_id, error)

    async def give_way(self) -> None:
        await self._gate.give_way()

    def background_limit(self, while_busy: int) -> int:
        """The batch size for orders and bulk. It is at most `while_busy` while customers tap."""
        return self._batch_size if self._gate.is_quiet() else min(self._batch_size, while_busy)

    @retry_races
    async def _transact(self, items: Sequence[Item], retry_bet_id: str | None = None) -> None:
        commands = [item.command for item in items if isinstance(item, Parsed)]
        timer_ids = {item.bet_id for item in items if isinstance(item, Timer)}
        bet_ids = {retry_bet_id} if retry_bet_id else timer_ids | {c.bet_id for c in commands}
        async with self._database.transaction() as connection:
            await lock(connection, LockSpace.BETS, bet_ids)
            if retry_bet_id:
                commands = await set_aside.take_commands(connection, retry_bet_id, self._batch_size)
            aside_ids = set() if retry_bet_id else await set_aside.find(connection, bet_ids)
            deferred = [command for command in commands if command.bet_id in aside_ids]
            commands = [command for command in commands if command.bet_id not in aside_ids]
            loaded = await load(connection, bet_ids - aside_ids, commands, timer_ids - aside_ids)

            batch = BatchState(loaded, self._terms, self._keyring)
            decide(batch, commands)
            for item in items:
                if isinstance(item, Unreadable):
                    answer_unreadable(batch, item.ids, item.error, item.origin)
            for command in deferred:
                answer_set_aside(batch, command)

            decisions = batch.decisions
            letters = list(dead_letters(items, decisions.invalid, self._commands_topic))
            outbox = await outbox_rows(connection, decisions)
            outbox += [dead_letter_row(letter, origin) for letter, origin in letters]
            await write(connection, loaded, decisions, outbox)
            await set_aside.store_commands(connection, deferred)
        # Leaving the block was the COMMIT. The replies and events are now in the outbox.
        self._on_commit(decisions)
        report(output.reply for output in decisions.outputs if isinstance(output, QueuedReply))
        _report_payments(decisions)
        for letter, _ in letters:
            report_dead_letter(*letter.cause())

    async def _set_aside_item(self, item: Item, error: Exception) -> None:
        if isinstance(item, Unreadable) or isinstance(error, TooSlowError):
            raise error
        if isinstance(item, Timer):
            await self._set_aside(item.bet_id, error)
        else:
            await self._set_aside(item.command.bet_id, error)
            await self._transact([item])  # This time the command is only stored for later.

    @retry_races
    async def _set_aside(self, bet_id: str, error: Exception) -> None:
        async with self._database.transaction() as connection:
            await lock(connection, LockSpace.BETS, [bet_id])
            await set_aside.add(connection, bet_id, describe(error))
        log.error("bet set aside", bet_id=bet_id, error=describe(error))


def _report_payments(decisions: Decisions) -> None:
    for change in decisions.outputs:
        if isinstance(change, Change) and change.wallet_delta_minor:
            payment, bet = change.event.payment(), change.bet
            assert payment, "an event that moves money says what it pays for"
            kind, _, _ = payment.source.partition(":")
            report_payment(kind, bet.currency, change.wallet_delta_minor, bet.exponent)


def _is_fault_of_a_bet(error: Exception) -> bool:
    """Whether the error comes from a bet or a command, and not from the state of the database."""
    from_database = isinstance(error, RaceLostError | StoreDownError | StoreFaultError)
    return isinstance(error, RowRefusedError) or not from_database
