"""Setting aside a bet that cannot be decided, so that the other bets go on.

Such a bet gets no offers. Its commands wait in the table `held_commands`, in order, and are tried
again until the fault is mended.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import text

from cashout_commit.rules.commands import AnyCommand, stored_command
from cashout_commit.rules.received import Received
from cashout_commit.rules.replies import Origin
from cashout_store.bulk import insert_rows
from cashout_store.database import Connection
from cashout_store.schema import commit as tables

_SET_ASIDE = text("""
    INSERT INTO set_aside_bets (bet_id, error, tried_at)
    VALUES (:bet_id, :error, CASE WHEN :retry THEN now() ELSE 'infinity' END)
    ON CONFLICT (bet_id) DO UPDATE SET error = excluded.error, tried_at = excluded.tried_at
""")
_FIND = text("SELECT bet_id FROM set_aside_bets WHERE bet_id = ANY(:bet_ids)")
_TAKE_COMMANDS = text("""
    WITH taken AS (
        DELETE FROM held_commands WHERE bet_id = :bet_id AND id = ANY(ARRAY(
            SELECT id FROM held_commands WHERE bet_id = :bet_id ORDER BY id LIMIT :limit
        ))
        RETURNING *
    )
    SELECT bet_id, kind, CAST(message AS text), correlation_id, traceparent,
        queued_at, record_id, partition
    FROM taken ORDER BY id
""")
_RELEASE = text("""
    DELETE FROM set_aside_bets
    WHERE bet_id = :bet_id AND NOT EXISTS (SELECT FROM held_commands WHERE bet_id = :bet_id)
""")


class _StoredCommand(NamedTuple):
    bet_id: str
    kind: str
    message: str
    correlation_id: str
    traceparent: str
    queued_at: datetime | None
    record_id: str | None
    partition: int | None

    @classmethod
    def of(cls, command: AnyCommand) -> "_StoredCommand":
        received, message = command.received, command.message.to_json().decode()
        stored = command.bet_id, command.kind, message, *command.origin
        return cls(*stored, received.queued_at, received.record_id, received.partition)

    def command(self) -> AnyCommand:
        received = Received(
            queued_at=self.queued_at, record_id=self.record_id, partition=self.partition
        )
        origin = Origin(self.correlation_id, self.traceparent)
        return stored_command(self.kind, self.message, origin, received)


async def add(connection: Connection, bet_id: str, error: str, *, retry: bool = True) -> None:
    """Set the bet aside. Without `retry`, commit never tries it again."""
    await connection.execute(_SET_ASIDE, {"bet_id": bet_id, "error": error, "retry": retry})


async def find(connection: Connection, bet_ids: Collection[str]) -> set[str]:
    """Return the ids of these bets that are set aside."""
    return set(await connection.scalars(_FIND, {"bet_ids": list(bet_ids)}))


async def store_commands(connection: Connection, commands: Sequence[AnyCommand]) -> None:
    await insert_rows(connection, tables.held_commands, list(map(_StoredCommand.of, commands)))


async def take_commands(connection: Connection, bet_id: str, limit: int) -> list[AnyCommand]:
    """Remove and return the bet's oldest commands. If none is left, it is no longer set aside."""
    rows = (await connection.execute(_TAKE_COMMANDS, {"bet_id": bet_id, "limit": limit})).all()
    await connection.execute(_RELEASE, {"bet_id": bet_id})
    return [_StoredCommand._make(row).command() for row in rows]
