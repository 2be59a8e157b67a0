"""Which ready timers may pay: those whose bets' earlier commands have all been decided."""

from collections.abc import Collection

from sqlalchemy import text

from cashout_commit.batch.operations import ReadyTimer
from cashout_store.database import Connection

# Adding partitions moves keys, and a Kafka client can take five minutes to notice.
_KEYS_MOVED_UNTIL = """(
    SELECT nullif(max(added_at), min(added_at)) + interval '5 minutes'
    FROM commit_offsets WHERE topic = 'commands'
)"""
# A timer waits for the partitions on which its bet's commands have come. An amendment could be on
# any partition if keys have moved, or if none has come from the sportsbook, as for an import.
MAY_PAY = f"""
    ready_at <= (SELECT max(caught_up_at) FROM commit_offsets WHERE topic = 'commands')
    AND NOT EXISTS (
        SELECT FROM commit_offsets AS behind
        WHERE topic = 'commands' AND caught_up_at < timer.ready_at AND ((
            SELECT bool_or(partition = behind.partition) OR bool_or(from_sportsbook) IS NOT TRUE
            FROM bet_partitions WHERE bet_id = timer.bet_id
        ) OR {_KEYS_MOVED_UNTIL} IS NOT NULL AND {_KEYS_MOVED_UNTIL} > (
            SELECT coalesce(placed_at, registered_at) FROM bets WHERE bet_id = timer.bet_id
        ))
    )
"""
"""An SQL condition on a row of `ready_timers AS timer`."""

# `IS TRUE` hides the index by time, so that the rows are found by their bets.
_TAKE = text(f"""
    DELETE FROM ready_timers AS timer WHERE bet_id = ANY(:bet_ids) AND ({MAY_PAY}) IS TRUE
    RETURNING bet_id, bet_version, steps
""")


async def take_ready(connection: Connection, bet_ids: Collection[str]) -> list[ReadyTimer]:
    """Remove and return the timers of these bets that may pay."""
    rows = await connection.execute(_TAKE, {"bet_ids": list(bet_ids)}) if bet_ids else ()
    return list(map(ReadyTimer._make, rows))
