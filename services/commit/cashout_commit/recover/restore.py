"""Restoring the journal's entries to the store, in batches that never split a record."""

from collections.abc import Collection, Sequence
from typing import cast

from sqlalchemy import text

from cashout_commit.batch.load import load, load_operations
from cashout_commit.batch.messages import message_rows
from cashout_commit.batch.write import write
from cashout_commit.rules.replies import Origin, Reply
from cashout_commit.rules.state import BatchState, QueuedReply
from cashout_contracts.parsing import parse
from cashout_contracts.topics import Topic
from cashout_domain.events import STORED_EVENT, OrderChanged
from cashout_domain.operations import BetPartition, Operation, Refusal
from cashout_pricing.terms import Terms
from cashout_pricing.tokens import Keyring
from cashout_recovery.journal import Entry, StoredEvent
from cashout_recovery.lost import lost_entries
from cashout_runtime.tracing import new_traceparent
from cashout_store.database import MAINTENANCE_SETTINGS, Connection, Database, LockSpace, lock

_RESTORE_REGISTERED_AT = text("""
    UPDATE bets SET registered_at = first.occurred_at FROM bet_events AS first
    WHERE bets.bet_id = ANY(:bet_ids) AND first.bet_id = bets.bet_id AND first.version = 1
""")


class JournalRestore:
    """Restores journal entries. It skips what the store has, so it is safe to run again.

    It also publishes the restored events and answers, because Kafka may have received only their
    journal record.
    """

    def __init__(self, database: Database) -> None:
        self.events = 0
        self.operations = 0
        self.broken_bets: dict[str, str] = {}
        """By bet id, why it could not be restored."""
        self._database = database

    async def restore(self, entries: Sequence[Entry]) -> None:
        async with self._database.transaction(MAINTENANCE_SETTINGS) as connection:
            await lock(connection, LockSpace.BETS, {entry.bet_id for entry in entries})
            # The relay may have published a record twice.
            if not (lost := await lost_entries(connection, list(dict.fromkeys(entries)))):
                return
            loaded = await load(connection, {entry.bet_id for entry in lost}, [])
            ids = [entry.id for entry in lost if isinstance(entry, Operation)]
            operations = {**loaded.operations, **await load_operations(connection, ids)}
            loaded = loaded._replace(operations=operations)
            # A recovery prices nothing and checks no offer, so it needs neither terms nor keys.
            batch = BatchState(loaded, Terms(), Keyring(["unused"]))
            for entry in lost:
                match entry:
                    case StoredEvent():
                        self._restore_event(batch, entry)
                    case Operation():
                        self._restore_operation(batch, entry)
                    case Refusal():
                        batch.decisions.refusals.append(entry)
            decisions = batch.decisions
            decisions.partitions = {each for each in entries if isinstance(each, BetPartition)}
            await write(connection, loaded, decisions, message_rows(decisions.outputs))
            await _restore_registered_at(connection, decisions.bets.keys() - loaded.bets.keys())

    def note_missing(self, bet_id: str, version: int) -> None:
        why = f"event {version} is in neither the store nor the journal"
        self.broken_bets.setdefault(bet_id, why)

    def _restore_event(self, batch: BatchState, stored: StoredEvent) -> None:
        bet_id, version = stored.bet_id, stored.version
        next_version = batch.bets[bet_id].version + 1 if bet_id in batch.bets else 1
        if version > next_version:
            self.note_missing(bet_id, next_version)
        elif version < next_version:
            why = f"the store holds another event as version {version}"
            self.broken_bets.setdefault(bet_id, why)
        elif bet_id not in self.broken_bets:
            event = STORED_EVENT.validate_json(stored.fact)
            origin = Origin(stored.correlation_id, stored.traceparent)
            batch.now = stored.occurred_at
            if isinstance(event, OrderChanged):
                batch.change_order(event.order, origin)
            else:
                batch.append(bet_id, event, origin)
            self.events += 1

    def _restore_operation(self, batch: BatchState, operation: Operation) -> None:
        stored = batch.operation(operation.id)
        if stored is None or (stored.status == "pending" and operation.status != "pending"):
            body = operation.result.encode()
            origin = Origin(operation.correlation_id, new_traceparent())
            reply = cast("Reply", parse(Topic.RESULTS, body))
            batch.add_operation(operation, QueuedReply(reply, body, origin))
            self.operations += 1
        elif operation.status not in (stored.status, "pending", "invalid"):
            self.broken_bets[operation.bet_id] = (
                f"{operation.kind} {operation.key} was answered {operation.status}, "
                f"and the store says {stored.status}"
            )


async def _restore_registered_at(connection: Connection, bet_ids: Collection[str]) -> None:
    if bet_ids:
        await connection.execute(_RESTORE_REGISTERED_AT, {"bet_ids": list(bet_ids)})
