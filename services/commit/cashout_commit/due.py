"""Finding the cashouts whose in-play delay is over."""

from datetime import timedelta

from sqlalchemy import text

from cashout_commit.batch import Committer
from cashout_commit.inbox import Inbox
from cashout_commit.precedence import Work
from cashout_store.database import Database, LockSpace, is_unlocked

# Only a filter, so that cashouts which wait for a silent feed cannot crowd out the rest.
# `rules.cashout.finish` decides, under the bet's lock.
_READY = """
    SELECT bet_id FROM bets
    WHERE due_at <= now() AND (
        due_at <= now() - CAST(:patience AS interval)
        OR NOT EXISTS (
            SELECT FROM jsonb_object_keys(pending -> 'begun') AS leg (market_id)
            JOIN market_view AS market USING (market_id)
            WHERE market.status = 'open' AND market.as_of < bets.due_at
                AND (market.delay_seconds > 0 OR pending -> 'delayed' ? market_id)
        )
    )
    ORDER BY due_at
"""
# Passing over the bets that another replica holds lets the replicas share a rush. The OFFSET
# keeps PostgreSQL from trying the lock of a bet that is not ready.
_OURS = text(f"""
    SELECT bet_id FROM ({_READY} OFFSET 0) AS ready
    WHERE {is_unlocked(LockSpace.BETS, "bet_id")} LIMIT :limit
""")


async def finish_due(
    database: Database, committer: Committer, patience: timedelta, limit: int
) -> bool:
    async with database.transaction() as connection:
        bet_ids = (await connection.scalars(_OURS, {"patience": patience, "limit": limit})).all()
    if bet_ids:
        await committer.run(Inbox(), visit=bet_ids, work=Work.DUE)
    return len(bet_ids) == limit
