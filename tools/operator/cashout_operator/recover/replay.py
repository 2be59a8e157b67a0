"""Replaying published events and results into the store, a page at a time."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from pydantic_core import from_json
from sqlalchemy import text

from cashout_commit.batch.load import load, load_operations
from cashout_commit.batch.operations import Operation, OperationId, Origin
from cashout_commit.batch.state import BatchState, Loaded
from cashout_commit.batch.write import write
from cashout_commit.outbox.messages import (
    EVIDENCE_HEADER,
    PARKED_HEADER,
    RESULT_HEADER,
    STORED_EVENT_HEADER,
)
from cashout_contracts.consumer import parse_event
from cashout_contracts.topics import Topic
from cashout_domain.events import STORED_EVENT, OrderChanged
from cashout_pricing.terms import Terms
from cashout_pricing.tokens import Keyring
from cashout_runtime.history import OPERATION_HEADER, header, is_from_commit, lost_records
from cashout_runtime.kafka.records import Record
from cashout_runtime.tracing import new_traceparent, parent_of
from cashout_store.database import MAINTENANCE_SETTINGS, Connection, Database, LockSpace, lock

_DATE_REGISTRATIONS = text("""
    UPDATE bets SET registered_at = first.occurred_at FROM bet_events AS first
    WHERE bets.bet_id = ANY(:bet_ids) AND first.bet_id = bets.bet_id AND first.version = 1
""")


class Replay:
    """Skips what the store already has, so it can be stopped and run again."""

    def __init__(self, database: Database) -> None:
        self.events = 0
        self.operations = 0
        self.gaps: dict[str, str] = {}
        """By bet: why an event could not be restored."""
        self.conflicts: dict[str, str] = {}
        """By bet: what the store holds in place of something that was published."""
        self._database = database

    async def restore(self, topic: Topic, records: Sequence[Record]) -> None:
        async with self._database.transaction(MAINTENANCE_SETTINGS) as connection:
            bet_ids = {_bet_id(record) for record in records if is_from_commit(record)}
            await lock(connection, LockSpace.BETS, bet_ids)
            if not (lost := await lost_records(connection, topic, records)):
                return
            operations = list(map(_operation, lost))
            loaded = await load(connection, {_bet_id(record) for record in lost}, [])
            stored = await load_operations(connection, [op.id for op in operations if op])
            loaded = loaded._replace(operations=stored)
            batch = unpriced_batch(loaded)

            restored: set[tuple[str, datetime]] = set()
            for record, operation in zip(lost, operations, strict=True):
                if topic is Topic.EVENTS and not self._restore_event(batch, record, restored):
                    continue
                if operation:
                    self._restore_operation(batch, operation)
            await write(connection, loaded, batch.decisions, outbox=[])
            await _date_registrations(connection, batch.decisions.bets.keys() - loaded.bets.keys())

    def _restore_event(
        self, batch: BatchState, record: Record, restored: set[tuple[str, datetime]]
    ) -> bool:
        published = parse_event(record.value)
        bet_id, version = published.bet_id, published.bet_version
        if bet_id in self.conflicts or (published.event_id, published.occurred_at) in restored:
            return False
        next_version = batch.bets[bet_id].version + 1 if bet_id in batch.bets else 1
        stored_event = header(record, STORED_EVENT_HEADER)
        if version < next_version:
            self.conflicts[bet_id] = f"the store holds another event as version {version}"
        elif version > next_version:
            self.gaps.setdefault(bet_id, f"event {next_version} is in neither the store nor Kafka")
        elif stored_event is None:
            self.gaps[bet_id] = f"event {version} is from a release that published too little"
        else:
            event = STORED_EVENT.validate_json(stored_event)
            origin = Origin(published.correlation_id, parent_of(record) or new_traceparent())
            batch.now = published.occurred_at
            if isinstance(event, OrderChanged):
                batch.change_order(event.order, origin)
            else:
                batch.append(bet_id, event, origin)
            restored.add((published.event_id, published.occurred_at))
            self.events += 1
            return True
        return False

    def _restore_operation(self, batch: BatchState, operation: Operation) -> None:
        stored = batch.operation(operation.id)
        if stored is None:
            batch.put_operation(operation)
            self.operations += 1
        elif stored.status == "pending" and operation.status != "pending":
            batch.put_operation(operation._replace(created_at=stored.created_at))
            self.operations += 1
        elif operation.status not in (stored.status, "pending", "invalid"):
            self.conflicts[operation.bet_id] = (
                f"{operation.kind} {operation.key} was answered {operation.status}, "
                f"and the store says {stored.status}"
            )


def unpriced_batch(loaded: Loaded) -> BatchState:
    """A recovery prices nothing and checks no offer, so it needs neither terms nor keys."""
    return BatchState(loaded, Terms(), Keyring(["unused"]))


def _bet_id(record: Record) -> str:
    return (record.key or b"").decode()


def _operation(record: Record) -> Operation | None:
    """The operation that an event or a result carries, if it does."""
    if not (carried := header(record, OPERATION_HEADER)):
        return None
    kind, key, input_hash = carried.split("\n")
    result = header(record, RESULT_HEADER) or (record.value or b"").decode()
    reply = from_json(result)
    published_at = datetime.fromtimestamp(record.timestamp / 1000, UTC)
    return Operation(
        *OperationId(reply["bet_id"], kind, key),
        input_hash=bytes.fromhex(input_hash),
        status=reply["status"],
        result=result,
        parked=header(record, PARKED_HEADER),
        correlation_id=reply["correlation_id"],
        created_at=published_at,
        decided_at=None if reply["status"] == "pending" else published_at,
        evidence=header(record, EVIDENCE_HEADER),
    )


async def _date_registrations(connection: Connection, bet_ids: Collection[str]) -> None:
    if bet_ids:
        await connection.execute(_DATE_REGISTRATIONS, {"bet_ids": list(bet_ids)})
